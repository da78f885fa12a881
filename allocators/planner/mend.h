/*
 * Lowering a packing where it is highest: some items near that point are freed, the rest stay where
 * they are, and the exact search packs the free ones lower. This brings the search to parts that
 * are far too large for it as a whole. A failure proves nothing.
 */
#ifndef ALLOCATORS_PLANNER_MEND_H
#define ALLOCATORS_PLANNER_MEND_H

#include "allocators/planner/model.h"

/* Tries one neighbourhood, whose items must then end at or below `target`, in bytes. */
void mend(struct part *part, uint64_t target, struct workspace *space);

#endif
