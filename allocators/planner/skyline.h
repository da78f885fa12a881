/*
 * A greedy packing from the bottom up, whose cost does not depend on how many items live at once.
 *
 * A valley of the skyline takes the best-ranked item that lies wholly inside it. If there is none,
 * it is lifted to its lower neighbour. Buffers are taken to have no gaps.
 */
#ifndef ALLOCATORS_PLANNER_SKYLINE_H
#define ALLOCATORS_PLANNER_SKYLINE_H

#include "allocators/planner/model.h"

/* Returns the height, or NO_HEIGHT on reaching `ceiling` or if the work must end. */
uint64_t skyline_pack(const struct part *part, const float *ranks, uint64_t ceiling,
                      uint64_t *bottoms, struct workspace *space);

#endif
