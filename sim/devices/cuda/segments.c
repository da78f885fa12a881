/* Segments from cuMemAlloc. Their footprint is the pages that their real addresses touch. */
#include "sim/devices/cuda/state.h"

/* What cuMemAlloc is seen to give a small request. It promises only 256, so answers are checked. */
enum {
    USUAL_ALIGNMENT = 512
};

static void leave_page(struct cuda *cuda, uint64_t page)
{
    uint64_t others = map_remove(&cuda->page_users, page) - 1;

    if (others) /* cannot fail: it takes the place of the entry just removed */
        (void)map_put(&cuda->page_users, page, others);
    else
        cuda->driver.segment_footprint -= cuda->driver.page_size;
}

static allocsim_status enter_page(struct cuda *cuda, uint64_t page)
{
    uint64_t users = map_get(&cuda->page_users, page);

    TRY(map_put(&cuda->page_users, page, users == MAP_NONE ? 1 : users + 1));
    if (users == MAP_NONE)
        cuda->driver.segment_footprint += cuda->driver.page_size;
    return ALLOCSIM_OK;
}

/* Only the first and last page of an allocation can be shared, so the others need no entry. */
struct touched {
    uint64_t first, last;
    uint64_t bytes_between;
};

static struct touched pages_touched(const struct cuda *cuda, uint64_t address, uint64_t size)
{
    uint64_t page = cuda->driver.page_size;
    uint64_t first = address / page, last = (address + size - 1) / page;

    return (struct touched){first, last, last > first ? (last - first - 1) * page : 0};
}

static allocsim_status count_in(struct cuda *cuda, uint64_t address, uint64_t size)
{
    struct touched pages = pages_touched(cuda, address, size);

    TRY(enter_page(cuda, pages.first));

    allocsim_status status = enter_page(cuda, pages.last);
    if (status == ALLOCSIM_OK)
        cuda->driver.segment_footprint += pages.bytes_between;
    else
        leave_page(cuda, pages.first);
    return status;
}

static allocsim_status give_back(struct cuda *cuda, uint64_t address)
{
    uint64_t size = map_remove(&cuda->allocation_sizes, address);
    struct touched pages = pages_touched(cuda, address, size);

    leave_page(cuda, pages.first);
    leave_page(cuda, pages.last);
    cuda->driver.segment_footprint -= pages.bytes_between;
    return CUDA_CALL(cuda, free, address);
}

static allocsim_status obtain(struct cuda *cuda, uint64_t size, uint64_t room, cu_pointer *address)
{
    const struct driver *driver = &cuda->driver;
    uint64_t footprint_before = driver->segment_footprint;

    /* A small request may fit into a page that is already paid for; only the driver knows. */
    if (size > driver->total || size > size_max(room, driver->page_size / 2))
        return ALLOCSIM_REFUSED;
    TRY(CUDA_ASK(cuda, alloc, address, size));

    allocsim_status status = map_put(&cuda->allocation_sizes, *address, size);
    if (status == ALLOCSIM_OK)
        status = count_in(cuda, *address, size);
    if (status != ALLOCSIM_OK) {
        map_remove(&cuda->allocation_sizes, *address);
        TRY(CUDA_CALL(cuda, free, *address));
        return status;
    }
    if (driver->segment_footprint - footprint_before <= room)
        return ALLOCSIM_OK;
    TRY(give_back(cuda, *address));
    return ALLOCSIM_REFUSED;
}

allocsim_status cuda_segment_alloc(struct driver *driver, uint64_t size, uint64_t alignment,
                                   uint32_t kind, uint64_t room, struct driver_memory *memory)
{
    struct cuda *cuda = cuda_of(driver);
    cu_pointer base;
    uint64_t padded;

    (void)kind;
    if (alignment <= (size > driver->page_size / 2 ? driver->page_size : USUAL_ALIGNMENT)) {
        TRY(obtain(cuda, size, room, &base));
        *memory = (struct driver_memory){base, size, base};
        if (base % alignment == 0)
            return ALLOCSIM_OK;
        TRY(give_back(cuda, base));
    }
    if (!size_add(size, alignment - 1, &padded))
        return ALLOCSIM_REFUSED;
    TRY(obtain(cuda, padded, room, &base));
    *memory = (struct driver_memory){base + (-base & (alignment - 1)), size, base};
    return ALLOCSIM_OK;
}

/* cuMemFree is seen to wait for queued work, but does not promise it. */
allocsim_status cuda_segment_free(struct driver *driver, const struct driver_memory *memory)
{
    allocsim_status waited = cuda_synchronize(driver);

    TRY(give_back(cuda_of(driver), memory->native));
    return waited;
}
