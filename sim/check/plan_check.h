/* The validator of plans, in O(n log n). It shares no code with the planner. */
#ifndef SIM_CHECK_PLAN_CHECK_H
#define SIM_CHECK_PLAN_CHECK_H

#include "base/packing.h"

struct plan_verdict {
    /* NULL for a valid plan. Otherwise it says what `buffer` does, such as "is misaligned". */
    const char *fault;
    size_t buffer;
    size_t other;    /* of two that overlap, the earlier; else the same */
    uint64_t height; /* of a valid plan */
};

/* Without `offsets`, it checks the pinned buffers alone. Fails only for want of memory. */
allocsim_status plan_check(const struct packing *packing, const uint64_t *offsets,
                           struct plan_verdict *verdict);

#endif
