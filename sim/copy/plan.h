/* Copy plans: a copy between two strided buffers, as nested loops around one contiguous chunk. */
#ifndef SIM_COPY_PLAN_H
#define SIM_COPY_PLAN_H

#include "sim/devices/driver.h"

enum {
    COPY_MAX_DIMENSIONS = 16
};

struct strided_dimension {
    int64_t min, extent;
    int64_t stride; /* in elements */
};

struct strided_buffer {
    uint64_t base; /* the address of the element at all the mins */
    uint64_t element_size;
    size_t dimension_count;
    const struct strided_dimension *dimensions;
};

/* A loop. An idle one is (1, 0, 0). */
struct copy_slot {
    uint64_t extent;
    uint64_t from_stride, to_stride; /* in bytes */
};

/* Offsets and strides wrap, so a negative one is its two's complement. */
struct copy_plan {
    uint64_t from_base, to_base;
    uint64_t from_begin, to_begin;
    uint64_t chunk_size;
    struct copy_slot slots[COPY_MAX_DIMENSIONS]; /* innermost first */
};

/*
 * The plan that Halide's runtime makes to copy the elements that both buffers have. It is all zeros
 * if they differ in element size or dimension count, or have too many dimensions.
 */
void copy_plan_make(struct copy_plan *plan, const struct strided_buffer *to,
                    const struct strided_buffer *from);

/*
 * The same copy in fewer and longer chunks. It reorders them, so distinct elements of the
 * destination must not share bytes, except through a stride of 0, where the last one still wins.
 */
void copy_plan_improve(struct copy_plan *plan);

/* The shape's offsets count from the bases, and may wrap. Its strides are never negative. */
typedef allocsim_status copy_runner(void *context, const struct copy_shape *shape);

/* Gives `run` up to two inner loops at a time. Equal bases mean that there is nothing to copy. */
allocsim_status copy_plan_run(const struct copy_plan *plan, copy_runner *run, void *context);

#endif
