#include "sim/slot_memory.h"

#include <inttypes.h>

allocsim_status slot_find_memory(const struct replay *replay, const struct slot *slot,
                                 const struct driver_memory **memory, struct allocsim_error *error)
{
    static const struct driver_memory all_addresses = {.size = UINT64_MAX};
    const struct device_segment *segment =
        device_find_segment(replay->config.device, slot->block.segment);
    const struct driver_memory *found = segment ? &segment->memory : NULL;
    uint64_t offset = slot->block.offset;

    if (!policy_has_placements(replay->config.policy))
        found = &all_addresses;
    if (!found || offset > found->size || slot->requested > found->size - offset)
        return FAIL(error, ALLOCSIM_BROKEN_RULE,
                    "outside-segment: block %" PRIu64 " lies in no segment",
                    replay->trace->requests.items[slot->request].id);
    *memory = found;
    return ALLOCSIM_OK;
}
