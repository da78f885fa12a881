/* A box of elements: a half-open range in each of three dimensions. The last one varies fastest. */
#ifndef TRACES_BOX_H
#define TRACES_BOX_H

#include "base/size.h"

enum {
    BOX_DIMENSIONS = 3
};

/* A buffer with fewer dimensions has 0:1 in the last ones. */
struct box {
    uint64_t begin[BOX_DIMENSIONS], end[BOX_DIMENSIONS];
};

static inline uint64_t box_extent(const struct box *box, int dimension)
{
    return box->end[dimension] - box->begin[dimension];
}

/* It cannot overflow for a box within a buffer. */
static inline uint64_t box_volume(const struct box *box)
{
    return box_extent(box, 0) * box_extent(box, 1) * box_extent(box, 2);
}

/* Neither box is empty. */
static inline bool box_overlaps(const struct box *a, const struct box *b)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++)
        if (a->begin[d] >= b->end[d] || b->begin[d] >= a->end[d])
            return false;
    return true;
}

static inline bool box_contains(const struct box *outer, const struct box *inner)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++)
        if (inner->begin[d] < outer->begin[d] || inner->end[d] > outer->end[d])
            return false;
    return true;
}

/* Makes `box` the bounding box of both. */
static inline void box_widen(struct box *box, const struct box *other)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++) {
        box->begin[d] = size_min(box->begin[d], other->begin[d]);
        box->end[d] = size_max(box->end[d], other->end[d]);
    }
}

/* Makes `box` the intersection of both, which overlap. */
static inline void box_clip(struct box *box, const struct box *other)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++) {
        box->begin[d] = size_max(box->begin[d], other->begin[d]);
        box->end[d] = size_min(box->end[d], other->end[d]);
    }
}

/* How many elements of `box` come before the one at `place`, in row-major order. */
static inline uint64_t box_index_of(const struct box *box, const uint64_t place[BOX_DIMENSIONS])
{
    uint64_t index = 0;

    for (int d = 0; d < BOX_DIMENSIONS; d++)
        index = index * box_extent(box, d) + place[d] - box->begin[d];
    return index;
}

#endif
