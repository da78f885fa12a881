/* The planner with what it cannot have of its own: a clock, threads, and a check of its answer. */
#ifndef ANALYSIS_PLAN_PLAN_H
#define ANALYSIS_PLAN_PLAN_H

#include "allocators/planner/planner.h"
#include "analysis/input.h"
#include "traces/minimalloc/table.h"

struct planning {
    uint64_t capacity; /* or PLAN_MINIMISE */
    /* On clock_ns, or 0. The search ends early enough to leave time for checking and writing. */
    uint64_t deadline_ns;
    uint64_t steps;                /* for each thread, or 0 */
    size_t threads;                /* 0 for one on each core */
    const struct monitor *monitor; /* optional; cancelling settles for the best plan so far */
    bool *interrupted;             /* with a monitor: set if that happened */
};

/*
 * `offsets` has room for every buffer, and gets the lowest packing found. One that the validator
 * rejects is ALLOCSIM_BROKEN_RULE.
 */
allocsim_status planning_run(const struct planning *planning, const struct packing *packing,
                             uint64_t *offsets, struct plan_result *result,
                             struct allocsim_error *error);

const char *plan_status_name(enum plan_status status);

/* A picture of a plan: each buffer as a rectangle of offset against time. */

/* The name must end in .svg or .png, and gnuplot must be there. */
allocsim_status packing_plot_check(const char *path, struct allocsim_error *error);
allocsim_status packing_plot(const struct packing *packing, const uint64_t *offsets,
                             const struct plan_result *result, const char *path,
                             struct allocsim_error *error);

/*
 * A MiniMalloc CSV, or a row for each request of any trace; an ID that the trace uses again becomes
 * ID_2, ID_3 and so on. Pins that collide are an error. `table` starts zeroed; free it even on
 * failure.
 */
allocsim_status input_read_buffers(const struct input *input, struct answer *answer,
                                   struct buffer_table *table, struct allocsim_error *error);

struct plan_order {
    struct input input;
    const char *output, *plot; /* or NULL */
    uint64_t capacity;         /* or PLAN_MINIMISE */
    uint64_t time_limit_ns, jobs;
};

/* The check fails unless a plan fits. */
allocsim_status plan_answer(const struct plan_order *order, struct answer *answer,
                            struct allocsim_error *error);

#endif
