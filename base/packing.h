/* The offline problem: buffers with known lifetimes, each in want of an offset. */
#ifndef BASE_PACKING_H
#define BASE_PACKING_H

#include <stdlib.h>

#include "base/array.h"

/* Offsets and heights are written as signed 64-bit integers. */
#define PACKING_MAX_HEIGHT ((uint64_t)INT64_MAX)
#define PACKING_UNPINNED UINT64_MAX

/* During [lower, upper) its buffer holds only its bytes [from, to), which may be none. */
struct packing_gap {
    int64_t lower, upper;
    uint64_t from, to;
};

struct packing_buffer {
    int64_t lower, upper; /* alive during [lower, upper) */
    uint64_t size;
    uint64_t alignment; /* at least 1, and not always a power of two */
    uint64_t pin;       /* the offset that it must have, or PACKING_UNPINNED */
    /* Its gaps lie within its lifetime, in order of time, and do not overlap. */
    uint32_t first_gap, gap_count;
};

struct packing {
    ARRAY(struct packing_buffer) buffers;
    ARRAY(struct packing_gap) gaps;
};

static inline struct packing_buffer packing_buffer_of(const struct allocsim_lifetime *lifetime)
{
    return (struct packing_buffer){.lower = (int64_t)lifetime->begin,
                                   .upper = (int64_t)lifetime->end,
                                   .size = lifetime->size,
                                   .alignment = lifetime->alignment,
                                   .pin = PACKING_UNPINNED};
}

static inline uint32_t packing_period_count(const struct packing_buffer *buffer)
{
    return 2 * buffer->gap_count + 1;
}

/* What a buffer holds, in order of time: all of itself, then a gap, and so on. Any may be empty. */
static inline struct packing_gap
packing_period(const struct packing *packing, const struct packing_buffer *buffer, uint32_t period)
{
    const struct packing_gap *gaps = packing->gaps.items;
    uint32_t next = buffer->first_gap + period / 2;

    if (period % 2)
        return gaps[next];
    return (struct packing_gap){.lower = period ? gaps[next - 1].upper : buffer->lower,
                                .upper = period / 2 < buffer->gap_count ? gaps[next].lower
                                                                        : buffer->upper,
                                .to = buffer->size};
}

static inline void packing_free(struct packing *packing)
{
    free(packing->buffers.items);
    free(packing->gaps.items);
    *packing = (struct packing){0};
}

#endif
