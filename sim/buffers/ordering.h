/* When each operation on the backings could start, if only its dependencies held it back. */
#ifndef SIM_BUFFERS_ORDERING_H
#define SIM_BUFFERS_ORDERING_H

#include "sim/buffers/lowered.h"

/* `starts` is NULL, or gets the earliest start of each operation. */
allocsim_status ordering_find(const struct trace_buffers *buffers, const struct lowered *lowered,
                              struct ordering *ordering, uint32_t *starts);

#endif
