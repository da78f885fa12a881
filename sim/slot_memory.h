/* The driver's memory behind a block, for those who touch its bytes. */
#ifndef SIM_SLOT_MEMORY_H
#define SIM_SLOT_MEMORY_H

#include "sim/replay.h"

/* The block's offset counts from the start of `memory`. Fails if the block is in no segment. */
allocsim_status slot_find_memory(const struct replay *replay, const struct slot *slot,
                                 const struct driver_memory **memory, struct allocsim_error *error);

#endif
