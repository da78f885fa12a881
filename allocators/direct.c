/*
 * Direct: one device call for each request and each free, as cudaMalloc and cudaFree.
 *
 * It is the baseline at both ends: no policy caches less, and none spends longer in the driver.
 * Every free synchronises the device, which is what makes it safe across streams.
 */
#include "allocators/registry.h"
#include "base/pool.h"

#define NO_SEGMENT UINT64_MAX

/* Only so that destroy can find the live segments. */
struct held {
    struct held *made_before, *next_idle;
    uint64_t segment;
};

struct direct {
    struct allocsim_device *device;
    struct pool nodes;
    struct held *made_last, *idle;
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
    pool_init(&direct->nodes, sizeof(struct held), device);
    *self = direct;
    return ALLOCSIM_OK;
}

static void direct_destroy(void *self)
{
    struct direct *direct = self;
    struct allocsim_device *device = direct->device;

    for (const struct held *held = direct->made_last; held; held = held->made_before)
        if (held->segment != NO_SEGMENT)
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

    struct held *held = direct->idle;
    if (held) {
        direct->idle = held->next_idle;
    } else {
        held = pool_take(&direct->nodes);
        held->made_before = direct->made_last;
        direct->made_last = held;
    }
    held->segment = segment.id;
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
    __builtin_prefetch(held, 1); /* it arrives while the driver works */
    direct->device->ops->segment_free(direct->device, block->segment);
    held->segment = NO_SEGMENT;
    held->next_idle = direct->idle;
    direct->idle = held;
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
