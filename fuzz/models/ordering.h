/* The order of work on backings, found by looking back over all that came before. */
#ifndef FUZZ_MODELS_ORDERING_H
#define FUZZ_MODELS_ORDERING_H

#include "fuzz/models/cells.h"
#include "sim/buffers/lowered.h"

/*
 * Fails unless each operation starts exactly when its dependencies allow and, whatever has been
 * collapsed, no earlier than the end of every operation that it conflicts with.
 */
allocsim_status model_check_ordering(const struct trace_buffers *buffers,
                                     const struct lowered *lowered, const struct grid *grid,
                                     const uint32_t *starts, struct allocsim_error *error);

#endif
