/* The figures of torch.cuda.memory_stats(). */
#ifndef ALLOCATORS_CACHING_STATISTICS_H
#define ALLOCATORS_CACHING_STATISTICS_H

#include "base/size.h"

enum size_class {
    SMALL,
    LARGE,
    SIZE_CLASSES
};

enum gauge_name {
    STAT_ALLOCATION,
    STAT_ALLOCATED_BYTES,
    STAT_ACTIVE,
    STAT_ACTIVE_BYTES,
    STAT_REQUESTED_BYTES,
    STAT_INACTIVE_SPLIT,
    STAT_INACTIVE_SPLIT_BYTES,
    STAT_SEGMENT,
    STAT_RESERVED_BYTES,
    STAT_OVERSIZE_ALLOCATIONS,
    STAT_OVERSIZE_SEGMENTS,
    STAT_COUNT
};

struct gauge {
    uint64_t current[SIZE_CLASSES], peak[SIZE_CLASSES], risen[SIZE_CLASSES];
    uint64_t joint_peak;
};

struct statistics {
    struct gauge gauges[STAT_COUNT];
    uint64_t device_allocs, device_frees, retries, ooms, flushes;
};

static inline uint64_t gauge_total(const struct statistics *statistics, enum gauge_name name)
{
    return statistics->gauges[name].current[SMALL] + statistics->gauges[name].current[LARGE];
}

static inline void gauge_raise(struct statistics *statistics, enum gauge_name name,
                               enum size_class size_class, uint64_t amount)
{
    struct gauge *gauge = &statistics->gauges[name];

    gauge->current[size_class] += amount;
    gauge->risen[size_class] += amount;
    /* Branches, since a warm run sets hardly any new peaks. */
    if (__builtin_expect(gauge->current[size_class] > gauge->peak[size_class], false))
        gauge->peak[size_class] = gauge->current[size_class];
    if (__builtin_expect(gauge_total(statistics, name) > gauge->joint_peak, false))
        gauge->joint_peak = gauge_total(statistics, name);
}

static inline void gauge_lower(struct statistics *statistics, enum gauge_name name,
                               enum size_class size_class, uint64_t amount)
{
    statistics->gauges[name].current[size_class] -= amount;
}

/* Only the net change counts as a rise. */
static inline void gauge_move(struct statistics *statistics, enum gauge_name name,
                              enum size_class size_class, uint64_t from, uint64_t to)
{
    uint64_t fall = from - size_min(from, to);

    gauge_lower(statistics, name, size_class, fall);
    gauge_raise(statistics, name, size_class, to + fall - from);
}

void statistics_visit(const struct statistics *statistics, allocsim_statistic_visitor *visit,
                      void *context);

#endif
