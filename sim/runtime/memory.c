/* Plain allocations, and the way from an address to its segment. */
#include <inttypes.h>

#include "sim/runtime/runtime.h"

/* What cudaMalloc is seen to give. It promises 256. */
enum {
    PLAIN_ALIGNMENT = 512
};

struct region *region_at(const struct gpu *gpu, uint64_t address)
{
    struct tree_node *below = tree_at_or_below(&gpu->regions, address);

    return below && address - below->key < below->weight
               ? CONTAINER_OF(below, struct region, by_address)
               : NULL;
}

cu_result region_open(struct gpu *gpu, uint64_t size, enum region_kind kind, struct region **region)
{
    struct allocsim_segment segment;

    *region = object_new(sizeof **region);
    if (!*region)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    gpu->run = RUN_OF_NONE;
    gpu->refused_bytes = 0;

    allocsim_status status =
        kind == REGION_PLAIN ? DEVICE_CALL(gpu, segment_alloc, size, PLAIN_ALIGNMENT, 0, &segment)
                             : DEVICE_CALL(gpu, reserve, size, &segment);
    if (status != ALLOCSIM_OK) {
        object_delete(*region);
        return gpu_result(gpu, status);
    }
    (*region)->segment = segment.id;
    (*region)->kind = kind;
    tree_insert(&gpu->regions, &(*region)->by_address, segment.address, size);
    return CU_OK;
}

static void forget(struct gpu *gpu, struct region *region)
{
    tree_remove(&gpu->regions, &region->by_address);
    object_delete(region);
}

void region_close(struct gpu *gpu, struct region *region)
{
    gpu->run = RUN_OF_NONE;
    if (region->kind == REGION_PLAIN) {
        DEVICE_CALL(gpu, segment_free, region->segment);
        streams_note_idle(gpu);
    } else {
        DEVICE_CALL(gpu, unreserve, region->segment);
    }
    forget(gpu, region);
}

allocsim_status memory_locate(struct gpu *gpu, uint64_t address, struct allocsim_block *block)
{
    runtime_lock();

    const struct region *region = region_at(gpu, address);
    if (region) {
        block->segment = region->segment;
        block->offset = address - region->by_address.key;
    } else {
        struct allocsim_error text;

        error_set(&text, "%#" PRIx64 " lies in no memory that it holds from CUDA in this run",
                  address);
        gpu->inside->fail(gpu->device, ALLOCSIM_BROKEN_RULE, "outside-segment", text.message);
    }
    runtime_unlock();
    return region ? ALLOCSIM_OK : ALLOCSIM_BROKEN_RULE;
}

allocsim_status memory_accept(struct gpu *gpu, uint64_t address, struct allocsim_block *block)
{
    const char *rule = NULL;
    struct allocsim_error text;

    TRY(memory_locate(gpu, address, block));
    runtime_lock();

    const struct region *region = region_at(gpu, address);
    if (pages_are_closed(gpu, address, block->size)) {
        rule = "unmapped";
        error_set(&text, "cuMemSetAccess has not let the GPU read and write all of its pages");
    } else if (region && region->kind == REGION_OF_POOL &&
               !pool_holds(gpu, region, block->offset, block->size)) {
        rule = "outside-segment";
        error_set(&text, "its %" PRIu64 " bytes lie in no live allocation of a stream-ordered pool",
                  block->size);
    }
    if (rule)
        gpu->inside->fail(gpu->device, ALLOCSIM_BROKEN_RULE, rule, text.message);
    runtime_unlock();
    return rule ? ALLOCSIM_BROKEN_RULE : ALLOCSIM_OK;
}

cu_result memory_alloc(struct gpu *gpu, cu_pointer *address, size_t size)
{
    struct region *region;

    if (!address || size == 0)
        return CU_INVALID_VALUE;
    *address = 0;
    CU_TRY(capture_check(gpu, UNSAFE_IN_CAPTURE));
    CU_TRY(region_open(gpu, size, REGION_PLAIN, &region));
    *address = region->by_address.key;
    return CU_OK;
}

cu_result memory_free(struct gpu *gpu, cu_pointer address)
{
    struct region *region = region_at(gpu, address);

    if (address == 0)
        return CU_OK;
    CU_TRY(capture_check(gpu, UNSAFE_IN_CAPTURE));
    if (region && region->kind == REGION_OF_POOL)
        return pool_release_plainly(gpu, address);
    if (!region || region->kind != REGION_PLAIN || region->by_address.key != address)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "%#llx %s", address,
                          region ? "is not the start of an allocation"
                                 : "was freed already, or never allocated");
    region_close(gpu, region);
    return CU_OK;
}

cu_result memory_info(struct gpu *gpu, size_t *available, size_t *total)
{
    uint64_t all = gpu->device->total;

    if (available)
        *available = all - size_min(all, gpu->inside->holdings(gpu->device).footprint);
    if (total)
        *total = all;
    return CU_OK;
}

void memory_close(struct gpu *gpu, bool sweeps)
{
    while (gpu->regions.root)
        (sweeps ? region_close
                : forget)(gpu, CONTAINER_OF(gpu->regions.root, struct region, by_address));
}
