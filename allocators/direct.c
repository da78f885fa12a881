/*
 * Direct: one device call for each request and each free, as cudaMalloc and cudaFree.
 *
 * It is the baseline at both ends: no policy caches less, and none spends longer in the driver.
 * Every free synchronises the device, which is what makes it safe across streams.
 */
#include "allocators/registry.h"
#include "base/pool.h"

/* Live segments form a ring, only so that destroy can find them. */
struct held {
    struct held *previous, *next;
    uint64_t segment;
};

struct direct {
    struct allocsim_device *device;
    struct pool nodes;
    struct held ring;
};

static allocsim_status direct_create(struct allocsim_device *device,
                                     const struct allocsim_value *options, void **self,
                                     struct allocsim_error *error)
{
    struct direct *direct = device->ops->host_alloc(device, 1, sizeof *direct);

    (void)options;
    (void)error;
    if (!direct)
        return ALLOCSIM_NO_HOST_MEMORY;
    direct->device = device;
    direct->ring.previous = direct->ring.next = &direct->ring;
    pool_init(&direct->nodes, sizeof(struct held), device);
    *self = direct;
    return ALLOCSIM_OK;
}

static void direct_destroy(void *self)
{
    struct direct *direct = self;
    struct allocsim_device *device = direct->device;

    for (const struct held *held = direct->ring.next; held != &direct->ring; held = held->next)
        device->ops->segment_free(device, held->segment);
    pool_free(&direct->nodes);
    device->ops->host_free(device, direct);
}

static allocsim_status direct_alloc(void *self, const struct allocsim_request *request,
                                    struct allocsim_block *block)
{
    struct direct *direct = self;
    struct allocsim_segment segment;

    TRY(pool_reserve(&direct->nodes, 1));
    TRY(direct->device->ops->segment_alloc(direct->device, request->size, request->alignment,
                                           request->kind, &segment));

    struct held *held = pool_take(&direct->nodes);
    *held = (struct held){&direct->ring, direct->ring.next, segment.id};
    held->next->previous = held->previous->next = held;
    block->segment = segment.id;
    block->size = request->size;
    block->token = (uintptr_t)held;
    return ALLOCSIM_OK;
}

static allocsim_status direct_free(void *self, const struct allocsim_block *block, uint64_t stream)
{
    struct direct *direct = self;
    struct held *held = (struct held *)block->token;

    (void)stream;
    direct->device->ops->segment_free(direct->device, held->segment);
    held->previous->next = held->next;
    held->next->previous = held->previous;
    pool_give(&direct->nodes, held);
    return ALLOCSIM_OK;
}

const struct allocsim_policy direct_policy = {
    .abi_version = ALLOCSIM_ABI_VERSION,
    .size = sizeof(struct allocsim_policy),
    .name = "direct",
    .summary = "one device call for each request",
    .traits = ALLOCSIM_NEVER_RETRIES | ALLOCSIM_HONOURS_STREAMS | ALLOCSIM_HONOURS_POOLS |
              ALLOCSIM_HONOURS_KINDS | ALLOCSIM_HONOURS_DEDICATED | ALLOCSIM_TRIMS_ALL |
              ALLOCSIM_RECOVERS,
    .create = direct_create,
    .destroy = direct_destroy,
    .alloc = direct_alloc,
    .free = direct_free,
};
