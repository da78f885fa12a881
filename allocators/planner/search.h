/*
 * The exact search: is there a packing of a part within a given height?
 *
 * It fills the skyline from below. At each node it takes the most constrained section of any
 * valley, and either places a candidate on it or bans that candidate from that height. Only
 * packings that have sunk as far as they can are considered, which loses nothing.
 *
 * Every dead end comes with the stretch of sections that explains it, and the search jumps back
 * over the steps that did not touch that stretch. So distant regions are not retried for each
 * other's faults, and a part that falls in two needs no special handling.
 */
#ifndef ALLOCATORS_PLANNER_SEARCH_H
#define ALLOCATORS_PLANNER_SEARCH_H

#include "allocators/planner/model.h"

enum search_outcome {
    SEARCH_FOUND,
    SEARCH_NONE_EXISTS, /* a proof */
    SEARCH_GAVE_UP,
};

struct attempt {
    uint64_t height; /* in bytes */
    const float *ranks;
    uint64_t patience; /* it gives up after this many dead ends with no new record of depth */
    /* Never creep up unit by unit, as a proof may have to when a gap holds only upper bytes. */
    bool leaps;
    uint64_t *bottoms; /* gets the packing, if one is found */
};

struct search;

/* Whether the search's tables for this part are of a reasonable size. */
bool search_suits(const struct part *part);
/* It lives in `space`. Returns NULL if there is no room for it, or the work must end. */
struct search *search_open(const struct part *part, struct workspace *space);
enum search_outcome search_run(struct search *search, const struct attempt *attempt);

#endif
