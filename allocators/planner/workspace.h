/* What one worker plans with: memory given back in bulk, a step count and random numbers. */
#ifndef ALLOCATORS_PLANNER_WORKSPACE_H
#define ALLOCATORS_PLANNER_WORKSPACE_H

#include "allocators/planner/planner.h"
#include "base/random.h"

struct workspace {
    const struct plan_host *host;
    struct taken *newest; /* also a mark for workspace_release */
    struct random random;
    uint64_t steps, step_limit;
    uint64_t next_poll;
    bool stopped;
    bool out_of_memory; /* stays set, so one test covers a run of TAKEs */
};

/* Points `array` at `count` zeroed items, and is false if there is no memory. */
#define TAKE(space, array, count) \
    (((array) = workspace_take(space, count, sizeof *(array))) != NULL)

void *workspace_take(struct workspace *space, size_t count, size_t size);
/* Frees all that was taken since `newest` was `mark`. */
void workspace_release(struct workspace *space, const struct taken *mark);

bool workspace_poll(struct workspace *space);

/* Whether the work must end. */
static inline bool workspace_spent(struct workspace *space)
{
    return space->steps >= space->next_poll && workspace_poll(space);
}

struct keyed {
    uint64_t key;
    uint32_t index;
};

/* A stable sort by key. `spare` is as long as `entries`. */
void workspace_sort(struct workspace *space, struct keyed *entries, struct keyed *spare,
                    size_t count);

#endif
