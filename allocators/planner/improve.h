/* Which method a part gets in which round, and with what aim. */
#ifndef ALLOCATORS_PLANNER_IMPROVE_H
#define ALLOCATORS_PLANNER_IMPROVE_H

#include "allocators/planner/model.h"

struct round {
    /* The worker's own copy, with its own `bottoms`. A round lowers its height or lifts its bound.
     */
    struct part part;
    uint64_t goal;  /* a height that is good enough */
    bool only_goal; /* one above it is of no use */
};

void improve(struct round *round, struct workspace *space);

#endif
