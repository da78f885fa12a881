/* The stand-in's allocations, handles, mappings and pools. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "tests/stand_in/stand_in.h"

/* Small allocations fill a page from its start. It goes with the last of them. */
struct pages {
    cu_pointer address;
    uint64_t size, filled, users;
};

struct handle {
    int file;
    uint64_t size;
    uint64_t references; /* its own, and one for each mapping */
};

struct CUmemPoolHandle_st {
    uint64_t reserved, used, threshold;
};

struct pooled {
    cu_pool pool;
    uint64_t size;
};

static struct map allocations, reservations, mappings, pooled;
static struct pages *shared;

static void remember(struct map *map, uint64_t key, uint64_t value)
{
    if (map_put(map, key, value) != ALLOCSIM_OK)
        abort();
}

static uint64_t rounded(uint64_t size, uint64_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

static bool charge(uint64_t size)
{
    if (size > STAND_IN_TOTAL - stand_in.used)
        return false;
    stand_in.used += size;
    return true;
}

/* Starts at a multiple of the page. 0 if there is no room. */
static cu_pointer take_addresses(uint64_t size, int protection)
{
    char *start = mmap(NULL, size + STAND_IN_PAGE, protection,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return 0;

    uint64_t lead = -(uintptr_t)start % STAND_IN_PAGE;
    munmap(start, lead);
    munmap(start + lead + size, STAND_IN_PAGE - lead);
    return (uintptr_t)start + lead;
}

static struct pages *take_pages(uint64_t size)
{
    size = rounded(size, STAND_IN_PAGE);
    if (!charge(size))
        return NULL;

    struct pages *pages = object_new(sizeof *pages);
    *pages = (struct pages){.address = take_addresses(size, PROT_READ | PROT_WRITE), .size = size};
    return pages;
}

cu_result memory_alloc(cu_pointer *address, size_t size)
{
    bool small = size <= STAND_IN_PAGE / 2;
    uint64_t skew = small ? 0 : stand_in.skew;

    MAY_FAIL();
    DEMAND(size);
    if (size > STAND_IN_TOTAL)
        return CU_OUT_OF_MEMORY;

    bool fits = small && shared && size <= shared->size - shared->filled;
    struct pages *pages = fits ? shared : take_pages(size + skew);
    if (!pages)
        return CU_OUT_OF_MEMORY;
    if (small)
        shared = pages;
    *address = pages->address + pages->filled + skew;
    pages->filled += rounded(size, 512);
    pages->users++;
    remember(&allocations, *address, (uintptr_t)pages);
    return CU_OK;
}

cu_result memory_free(cu_pointer address)
{
    uint64_t found = map_remove(&allocations, address);
    struct pages *pages = (struct pages *)found;

    DEMAND(found != MAP_NONE);
    if (--pages->users)
        return CU_OK;
    if (pages == shared)
        shared = NULL;
    stand_in.used -= pages->size;
    munmap((void *)pages->address, pages->size);
    return object_delete(pages);
}

cu_result cuMemGetAllocationGranularity(size_t *size, const cu_handle_properties *properties,
                                        unsigned option)
{
    MAY_FAIL();
    DEMAND(properties->type == CU_PINNED && option == CU_LEAST_GRANULARITY);
    *size = STAND_IN_PAGE;
    return CU_OK;
}

cu_result cuMemAddressReserve(cu_pointer *address, size_t size, size_t alignment, cu_pointer hint,
                              unsigned long long flags)
{
    MAY_FAIL();
    DEMAND(size && size % STAND_IN_PAGE == 0 && size < GIB << 20 && !alignment && !hint && !flags);
    *address = take_addresses(size, PROT_NONE);
    if (!*address)
        return CU_OUT_OF_MEMORY;
    remember(&reservations, *address, size);
    stand_in.objects++;
    return CU_OK;
}

cu_result cuMemAddressFree(cu_pointer address, size_t size)
{
    DEMAND(map_remove(&reservations, address) == size);
    munmap((void *)address, size);
    stand_in.objects--;
    return CU_OK;
}

cu_result memory_create(cu_handle *made, size_t size, const cu_handle_properties *properties,
                        unsigned long long flags)
{
    MAY_FAIL();
    DEMAND(size && size % STAND_IN_PAGE == 0 && properties->type == CU_PINNED && !flags);
    if (!charge(size))
        return CU_OUT_OF_MEMORY;

    struct handle *handle = object_new(sizeof *handle);
    *handle = (struct handle){memfd_create("handle", MFD_CLOEXEC), size, 1};
    if (ftruncate(handle->file, (off_t)size) != 0)
        abort();
    *made = (uintptr_t)handle;
    return CU_OK;
}

static cu_result drop_reference(struct handle *handle)
{
    if (--handle->references)
        return CU_OK;
    stand_in.used -= handle->size;
    close(handle->file);
    return object_delete(handle);
}

cu_result memory_release(cu_handle handle)
{
    return drop_reference((struct handle *)handle);
}

cu_result memory_map(cu_pointer address, size_t size, size_t offset, cu_handle mapped,
                     unsigned long long flags)
{
    struct handle *handle = (struct handle *)mapped;

    MAY_FAIL();
    DEMAND(address % STAND_IN_PAGE == 0 && size == handle->size && !offset && !flags);
    DEMAND(map_get(&mappings, address) == MAP_NONE);
    DEMAND(mmap((void *)address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, handle->file, 0) !=
           MAP_FAILED);
    remember(&mappings, address, mapped);
    handle->references++;
    return CU_OK;
}

cu_result cuMemSetAccess(cu_pointer address, size_t size, const cu_access *access, size_t count)
{
    MAY_FAIL();
    DEMAND(count == 1 && access->flags == CU_READ_WRITE && map_get(&mappings, address) != MAP_NONE);
    DEMAND(mprotect((void *)address, size, PROT_READ | PROT_WRITE) == 0);
    stand_in.granted[access->location.id != 0] += size;
    return CU_OK;
}

cu_result memory_unmap(cu_pointer address, size_t size)
{
    for (cu_pointer at = address; at < address + size;) {
        uint64_t found = map_remove(&mappings, at);
        struct handle *handle = (struct handle *)found;

        DEMAND(found != MAP_NONE && handle->size <= address + size - at);
        at += handle->size;
        drop_reference(handle);
    }
    DEMAND(mmap((void *)address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED);
    return CU_OK;
}

/* A pool reserves in steps of 32 MiB, as CUDA's does, but never fragments. */
#define POOL_STEP (32 * MIB)

cu_result cuMemPoolCreate(cu_pool *pool, const cu_pool_properties *properties)
{
    MAY_FAIL();
    DEMAND(properties->type == CU_PINNED && properties->location.type == CU_ON_DEVICE);
    *pool = object_new(sizeof **pool);
    return CU_OK;
}

cu_result cuMemPoolTrimTo(cu_pool pool, size_t kept)
{
    uint64_t needed = size_min(rounded(size_max(pool->used, kept), POOL_STEP), pool->reserved);

    stand_in.used -= pool->reserved - needed;
    pool->reserved = needed;
    return CU_OK;
}

cu_result cuMemPoolDestroy(cu_pool pool)
{
    DEMAND(pool->used == 0);
    cuMemPoolTrimTo(pool, 0);
    return object_delete(pool);
}

cu_result cuMemPoolSetAttribute(cu_pool pool, unsigned attribute, void *value)
{
    MAY_FAIL();
    DEMAND(attribute == CU_POOL_THRESHOLD);
    pool->threshold = *(uint64_t *)value;
    return CU_OK;
}

cu_result cuMemPoolGetAttribute(cu_pool pool, unsigned attribute, void *value)
{
    MAY_FAIL();
    DEMAND(attribute == CU_POOL_RESERVED);
    *(uint64_t *)value = pool->reserved;
    return CU_OK;
}

cu_result memory_pool_alloc(cu_pointer *address, size_t size, cu_pool pool, cu_stream stream)
{
    MAY_FAIL();
    if (size > STAND_IN_TOTAL)
        return CU_OUT_OF_MEMORY;

    uint64_t needed = size_max(rounded(pool->used + size, POOL_STEP), pool->reserved);
    if (!charge(needed - pool->reserved))
        return CU_OUT_OF_MEMORY;
    pool->reserved = needed;
    pool->used += size;

    struct pooled *entry = object_new(sizeof *entry);
    *entry = (struct pooled){pool, size};
    *address = take_addresses(rounded(size, STAND_IN_PAGE), PROT_READ | PROT_WRITE);
    remember(&pooled, *address, (uintptr_t)entry);
    stand_in.latest_stream = stream;
    return CU_OK;
}

cu_result memory_pool_free(cu_pointer address, cu_stream stream)
{
    uint64_t found = map_remove(&pooled, address);
    struct pooled *entry = (struct pooled *)found;

    DEMAND(found != MAP_NONE);
    stand_in.latest_stream = stream;
    entry->pool->used -= entry->size;
    munmap((void *)address, rounded(entry->size, STAND_IN_PAGE));
    return object_delete(entry);
}
