#include "sim/buffers/residence.h"

#include <inttypes.h>

#include "sim/devices/cuda/async_pool.h"

allocsim_status residence_find(const struct replay *replay, uint32_t backing,
                               struct residence *residence, struct allocsim_error *error)
{
    /* A policy without placements answers with addresses. */
    static const struct driver_memory anywhere = {.size = UINT64_MAX};
    const struct backing *found = &replay->config.workload->lowered.backings.items[backing];
    const struct slot *slot = &replay->slots[found->slot];
    const struct device_segment *segment =
        device_find_segment(replay->config.device, slot->block.segment);
    const struct driver_memory *memory = !policy_has_placements(replay->config.policy) ? &anywhere
                                         : segment ? &segment->memory
                                                   : NULL;

    *residence = (struct residence){found, &replay->trace->buffers.declared.items[found->buffer],
                                    memory, slot->block.offset};
    if (!memory || size_saturate((wide_size)slot->block.offset + slot->requested) > memory->size)
        return FAIL(error, ALLOCSIM_BROKEN_RULE,
                    "outside-segment: a backing of buffer %" PRIu64 " lies in no segment",
                    residence->buffer->id);
    return ALLOCSIM_OK;
}
