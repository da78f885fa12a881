/* The planner with what it cannot have of its own: a clock, threads, and a check of its answer. */
#ifndef SIM_PLANNING_H
#define SIM_PLANNING_H

#include <stdatomic.h>

#include "allocators/planner/planner.h"

struct planning {
    uint64_t capacity; /* or PLAN_MINIMISE */
    /* On clock_ns, or 0. The search ends early enough to leave time for checking and writing. */
    uint64_t deadline_ns;
    uint64_t steps;                                     /* for each thread, or 0 */
    size_t threads;                                     /* 0 for one on each core */
    const atomic_bool *interrupted;                     /* optional; a signal handler may set it */
    void (*progress)(const struct plan_result *so_far); /* optional; in the calling thread */
};

/*
 * `offsets` has room for every buffer, and gets the lowest packing found. One that the validator
 * rejects is ALLOCSIM_BROKEN_RULE.
 */
allocsim_status planning_run(const struct planning *planning, const struct packing *packing,
                             uint64_t *offsets, struct plan_result *result,
                             struct allocsim_error *error);

/* The C library's memory, and nothing else. */
extern const struct plan_host planning_plain_host;

const char *plan_status_name(enum plan_status status);

#endif
