/* One round of work on a part: which method it gets, and with what aim. */
#ifndef ALLOCATORS_PLANNER_IMPROVE_H
#define ALLOCATORS_PLANNER_IMPROVE_H

#include "allocators/planner/model.h"

struct round {
    /* The worker's copy, with its own `bottoms`. A round lowers its height or lifts its bound. */
    struct part part;
    uint64_t goal;  /* a height that is good enough */
    bool only_goal; /* one above it is of no use */

    enum method method; /* the one that it used */
    uint64_t steps;
};

/* The first round of a part always gives it a packing, unless that would be far too high. */
void improve(struct round *round, struct workspace *space);

/* Adds what a round found to the shared part, which other rounds may have changed meanwhile. */
void improve_record(const struct round *round, struct part *part);

#endif
