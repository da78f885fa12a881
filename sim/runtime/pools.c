/*
 * Stream-ordered pools. CUDA does not say how they place requests, so this is only a legal one:
 * first fit in one range, which grows and shrinks at its end in CUDA's steps of 32 MiB. Memory that
 * was freed on one stream serves another once the two are ordered.
 */
#include "sim/runtime/runtime.h"

#define POOL_STEP (32 * MIB)
#define POOL_GRANULE 512

struct ordered_pool {
    struct tree_node by_name;
    struct region *region; /* from the first request on */
    struct tree ranges;
    struct tree steps; /* the mapped ones, by offset */
    uint64_t mapped, used, threshold;
    uint64_t freed_plainly;            /* CUDA goes on reporting these bytes as used */
    int reuse[CU_POOL_ADDS_WAITS + 1]; /* attributes that are kept, and change nothing */
    bool is_destroyed;                 /* and waits for its last block */
};

/* In use, or freed behind a fence. */
struct range {
    struct tree_node by_offset; /* its weight is the size */
    uint64_t requested;
    uint64_t fence, stream; /* the fence is 0 while it is in use */
};

struct step {
    struct tree_node by_offset;
    struct allocsim_handles handle;
};

static struct ordered_pool *pool_of(struct tree_node *node)
{
    return CONTAINER_OF(node, struct ordered_pool, by_name);
}

static struct range *range_of(struct tree_node *node)
{
    return CONTAINER_OF(node, struct range, by_offset);
}

static cu_result find_pool(struct gpu *gpu, cu_pool name, struct ordered_pool **pool)
{
    struct tree_node *node = tree_find(&gpu->pools, (uintptr_t)name);

    *pool = node ? pool_of(node) : NULL;
    if (*pool && !(*pool)->is_destroyed)
        return CU_OK;
    gpu_misuse(gpu, CU_INVALID_VALUE, "the pool was destroyed, or never created");
    return CU_INVALID_VALUE;
}

cu_result pool_create(struct gpu *gpu, cu_pool *made, const cu_pool_properties *properties)
{
    if (!made || !properties || properties->type != CU_PINNED)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "the type of allocation is not PINNED");
    if (properties->location.type != CU_ON_DEVICE)
        return gpu_unsimulated(gpu, " for memory of the host");
    if (!(gpu->device->capabilities & ALLOCSIM_CAN_MAP) || POOL_STEP % gpu->device->page_size)
        return gpu_unsimulated(gpu, " on a device that cannot map its pages");
    CU_TRY(device_check(properties->location.id));

    struct ordered_pool *pool = object_new(sizeof *pool);
    if (!pool)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    *pool = (struct ordered_pool){.reuse = {0, 1, 1, 1}};
    tree_insert(&gpu->pools, &pool->by_name, object_name(), 0);
    *made = (cu_pool)pool->by_name.key;
    return CU_OK;
}

cu_result pool_default(struct gpu *gpu, cu_pool *pool, int device)
{
    const cu_pool_properties properties = {.type = CU_PINNED, .location = {CU_ON_DEVICE, device}};

    CU_TRY(device_check(device));
    if (!gpu->default_pool)
        CU_TRY(pool_create(gpu, &gpu->default_pool, &properties));
    *pool = gpu->default_pool;
    return CU_OK;
}

static void drop_range(struct ordered_pool *pool, struct tree_node *node)
{
    tree_remove(&pool->ranges, node);
    object_delete(range_of(node));
}

static void drop_last_step(struct gpu *gpu, struct ordered_pool *pool, bool gives_back)
{
    struct step *step = CONTAINER_OF(tree_last(&pool->steps), struct step, by_offset);

    pool->mapped -= POOL_STEP;
    if (gives_back) {
        DEVICE_CALL(gpu, unmap, pool->region->segment, pool->mapped, POOL_STEP);
        gpu_join_run(gpu, RUN_OF_RELEASES);
        DEVICE_CALL(gpu, handles_release, &step->handle, 1);
        gpu_result(gpu, ALLOCSIM_OK);
    }
    tree_remove(&pool->steps, &step->by_offset);
    object_delete(step);
}

static void shrink(struct gpu *gpu, struct ordered_pool *pool, uint64_t kept)
{
    struct tree_node *last;

    if (pool->mapped <= kept)
        return;
    while ((last = tree_last(&pool->ranges)) && range_of(last)->fence &&
           DEVICE_CALL(gpu, fence_query, range_of(last)->fence))
        drop_range(pool, last);
    kept = size_max(kept, last ? last->key + last->weight : 0);
    while (pool->mapped && pool->mapped - POOL_STEP >= kept)
        drop_last_step(gpu, pool, true);
}

static void close_pool(struct gpu *gpu, struct ordered_pool *pool, bool gives_back)
{
    while (pool->ranges.root)
        drop_range(pool, pool->ranges.root);
    while (pool->mapped)
        drop_last_step(gpu, pool, gives_back);
    if (pool->region && gives_back)
        region_close(gpu, pool->region);
    tree_remove(&gpu->pools, &pool->by_name);
    object_delete(pool);
}

static void close_if_unused(struct gpu *gpu, struct ordered_pool *pool)
{
    if (!pool->is_destroyed || pool->used)
        return;
    TREE_FOR_EACH (node, &pool->ranges)
        DEVICE_CALL(gpu, fence_wait, range_of(node)->fence);
    close_pool(gpu, pool, true);
}

cu_result pool_destroy(struct gpu *gpu, cu_pool name)
{
    struct ordered_pool *pool;

    CU_TRY(find_pool(gpu, name, &pool));
    if (name == gpu->default_pool)
        return gpu_misuse(gpu, CU_INVALID_VALUE, "the default pool cannot be destroyed");
    pool->is_destroyed = true;
    close_if_unused(gpu, pool);
    return CU_OK;
}

static bool is_about_reuse(unsigned attribute)
{
    return attribute >= CU_POOL_FOLLOWS_EVENTS && attribute <= CU_POOL_ADDS_WAITS;
}

cu_result pool_set(struct gpu *gpu, cu_pool name, unsigned attribute, const void *value)
{
    struct ordered_pool *pool;

    CU_TRY(find_pool(gpu, name, &pool));
    if (is_about_reuse(attribute))
        pool->reuse[attribute] = *(const int *)value;
    else if (attribute == CU_POOL_THRESHOLD)
        pool->threshold = *(const uint64_t *)value;
    else
        return gpu_unsimulated(gpu, " with that attribute");
    return CU_OK;
}

cu_result pool_get(struct gpu *gpu, cu_pool name, unsigned attribute, void *value)
{
    struct ordered_pool *pool;

    CU_TRY(find_pool(gpu, name, &pool));
    if (is_about_reuse(attribute))
        *(int *)value = pool->reuse[attribute];
    else if (attribute == CU_POOL_THRESHOLD)
        *(uint64_t *)value = pool->threshold;
    else if (attribute == CU_POOL_RESERVED || attribute == CU_POOL_USED)
        *(uint64_t *)value =
            attribute == CU_POOL_USED ? pool->used + pool->freed_plainly : pool->mapped;
    else
        return gpu_unsimulated(gpu, " with that attribute");
    return CU_OK;
}

cu_result pool_trim(struct gpu *gpu, cu_pool name, size_t kept)
{
    struct ordered_pool *pool;

    CU_TRY(find_pool(gpu, name, &pool));
    shrink(gpu, pool, kept);
    return CU_OK;
}

static bool may_serve(struct gpu *gpu, const struct range *range, uint64_t stream)
{
    return range->fence &&
           (range->stream == stream || DEVICE_CALL(gpu, stream_follows, stream, range->fence) ||
            DEVICE_CALL(gpu, fence_query, range->fence));
}

static uint64_t first_fit(struct gpu *gpu, const struct ordered_pool *pool, uint64_t size,
                          uint64_t stream)
{
    uint64_t offset = 0;

    for (struct tree_node *node = tree_first(&pool->ranges); node && node->key - offset < size;
         node = tree_next(node))
        if (!may_serve(gpu, range_of(node), stream))
            offset = node->key + node->weight;
    return offset;
}

static cu_result add_step(struct gpu *gpu, struct ordered_pool *pool)
{
    struct step *step = object_new(sizeof *step);

    if (!step)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    gpu_join_run(gpu, RUN_OF_CREATES);

    allocsim_status status = DEVICE_CALL(gpu, handles_create, POOL_STEP, 1, &step->handle);
    if (status == ALLOCSIM_OK) {
        gpu->inside->continue_call(gpu->device, true);
        status = DEVICE_CALL(gpu, map, pool->region->segment, pool->mapped, step->handle);
        if (status != ALLOCSIM_OK)
            DEVICE_CALL(gpu, handles_release, &step->handle, 1);
    }
    if (status == ALLOCSIM_OK) {
        tree_insert(&pool->steps, &step->by_offset, pool->mapped, 0);
        pool->mapped += POOL_STEP;
    } else {
        object_delete(step);
    }
    return gpu_result(gpu, status);
}

static cu_result grow(struct gpu *gpu, struct ordered_pool *pool, uint64_t end)
{
    uint64_t before = pool->mapped, room = (gpu->device->total / POOL_STEP + 1) * POOL_STEP;
    cu_result result = CU_OK;

    if (end > room)
        return CU_OUT_OF_MEMORY;
    if (!pool->region)
        CU_TRY(region_open(gpu, room, REGION_OF_POOL, &pool->region));
    while (result == CU_OK && pool->mapped < end)
        result = add_step(gpu, pool);
    while (result != CU_OK && pool->mapped > before)
        drop_last_step(gpu, pool, true);
    return result;
}

/* What is left of a freed range stays behind its fence. */
static void clear_ranges(struct ordered_pool *pool, uint64_t offset, uint64_t end)
{
    for (struct tree_node *node;
         (node = tree_at_or_above(&pool->ranges, offset)) && node->key < end;) {
        uint64_t range_end = node->key + node->weight;

        if (range_end <= end) {
            drop_range(pool, node);
        } else {
            node->key = end;
            tree_set_weight(node, range_end - end);
        }
    }
}

cu_result pool_alloc(struct gpu *gpu, cu_pointer *address, size_t size, cu_pool name,
                     cu_stream stream)
{
    struct ordered_pool *pool;
    uint64_t number, rounded;

    if (!address)
        return CU_INVALID_VALUE;
    if (!name)
        CU_TRY(pool_default(gpu, &name, 0));
    CU_TRY(find_pool(gpu, name, &pool));
    CU_TRY(stream_number(gpu, stream, &number));
    *address = 0;
    if (size == 0)
        return CU_OK;
    if (!size_align(size, POOL_GRANULE, &rounded) || rounded > gpu->device->total)
        return CU_OUT_OF_MEMORY;

    uint64_t offset = first_fit(gpu, pool, rounded, number);
    CU_TRY(grow(gpu, pool, offset + rounded));

    struct range *range = object_new(sizeof *range);
    if (!range)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    clear_ranges(pool, offset, offset + rounded);
    tree_insert(&pool->ranges, &range->by_offset, offset, rounded);
    pool->used += range->requested = size;
    *address = pool->region->by_address.key + offset;
    return CU_OK;
}

static cu_result release(struct gpu *gpu, cu_pointer address, uint64_t number, bool is_plain)
{
    const struct region *region = region_at(gpu, address);

    TREE_FOR_EACH (each, &gpu->pools) {
        struct ordered_pool *pool = pool_of(each);
        struct tree_node *node = tree_find(&pool->ranges, address - region->by_address.key);

        if (pool->region != region || !node || range_of(node)->fence)
            continue;
        range_of(node)->fence = DEVICE_CALL(gpu, fence_record, number);
        range_of(node)->stream = number;
        pool->used -= range_of(node)->requested;
        pool->freed_plainly += is_plain ? range_of(node)->requested : 0;
        close_if_unused(gpu, pool);
        return CU_OK;
    }
    return gpu_misuse(gpu, CU_INVALID_VALUE, "%#llx was freed already, or never allocated",
                      address);
}

cu_result pool_release(struct gpu *gpu, cu_pointer address, cu_stream stream)
{
    const struct region *region = region_at(gpu, address);
    uint64_t number;

    CU_TRY(stream_number(gpu, stream, &number));
    return region && region->kind == REGION_OF_POOL ? release(gpu, address, number, false)
                                                    : memory_free(gpu, address);
}

cu_result pool_release_plainly(struct gpu *gpu, cu_pointer address)
{
    CU_TRY(release(gpu, address, 0, true));
    return streams_synchronize(gpu);
}

bool pool_holds(const struct gpu *gpu, const struct region *region, uint64_t offset, uint64_t size)
{
    TREE_FOR_EACH (each, &gpu->pools) {
        struct tree_node *node = tree_at_or_below(&pool_of(each)->ranges, offset);

        if (pool_of(each)->region == region && node && !range_of(node)->fence)
            return size <= range_of(node)->requested &&
                   offset - node->key <= range_of(node)->requested - size;
    }
    return false;
}

cu_result pools_settle(struct gpu *gpu)
{
    TREE_FOR_EACH (node, &gpu->pools)
        shrink(gpu, pool_of(node), pool_of(node)->threshold);
    return CU_OK;
}

void pools_close(struct gpu *gpu, bool sweeps)
{
    while (gpu->pools.root) {
        struct ordered_pool *pool = pool_of(gpu->pools.root);

        close_pool(gpu, pool,
                   sweeps || ((cu_pool)pool->by_name.key == gpu->default_pool && !pool->used));
    }
}
