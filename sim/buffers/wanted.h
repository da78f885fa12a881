/*
 * Boxes that are to become backings, with the two ways in which Celerity combines them.
 *
 * Upstream compares all pairs again after every change. Here only what has changed is looked at.
 */
#ifndef SIM_BUFFERS_WANTED_H
#define SIM_BUFFERS_WANTED_H

#include "sim/buffers/box_map.h"

struct wanted {
    struct box_map boxes;
    ARRAY(struct box) unsettled; /* of any two boxes that could be joined, one is listed */
};

/* Adds `box`, fused: while it overlaps another, both give way to their bounding box. */
allocsim_status wanted_fuse(struct wanted *wanted, struct box box);

/* Likewise, but it swallows backings too, which move to `retired`. It may not lie within one. */
allocsim_status wanted_fuse_over(struct wanted *wanted, struct box box, struct box_map *backings,
                                 box_list *retired);

/* Joins boxes that share a whole face, taking each dimension once, from the last to the first. */
allocsim_status wanted_join(struct wanted *wanted);

/* Leaves it empty, and holding no memory. */
void wanted_clear(struct wanted *wanted);

#endif
