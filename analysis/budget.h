/* How much memory the allocator was allowed, as far as a snapshot's ooms show it. */
#ifndef ANALYSIS_BUDGET_H
#define ANALYSIS_BUDGET_H

#include "traces/trace.h"

enum budget_kind {
    BUDGET_UNBOUNDED,
    BUDGET_CAPACITY, /* the device refuses more; `low` and `high` are equal */
    BUDGET_LIMIT     /* PyTorch's per-process limit, known only to lie in [low, high] */
};

struct budget {
    enum budget_kind kind;
    uint64_t low, high;

    /* Of the recorded oom that it was read from, if it was. */
    const struct recorded_oom *oom;
    uint64_t reserved;
};

static inline struct budget budget_of_capacity(uint64_t capacity)
{
    return (struct budget){.kind = BUDGET_CAPACITY, .low = capacity, .high = capacity};
}

/* Unbounded if the trace has no oom. */
allocsim_status budget_from_ooms(const struct trace *trace, struct budget *budget,
                                 struct allocsim_error *error);

/* Whether its last request was refused, so that what the program would do next is unknown. */
bool trace_ends_at_oom(const struct trace *trace);

#endif
