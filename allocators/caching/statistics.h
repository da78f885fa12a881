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
    uint64_t current, peak, fallen;
};

struct statistics {
    struct gauge gauges[SIZE_CLASSES][STAT_COUNT];
    uint64_t joint_peaks[STAT_COUNT];
    uint64_t device_allocs, device_frees, retries, ooms, flushes;
    /* Until a block is deferred, live and active are the same, and only the active are counted. */
    bool counts_live;
};

static inline enum gauge_name gauge_standing_for(const struct statistics *statistics,
                                                 enum gauge_name name)
{
    if (statistics->counts_live)
        return name;
    return name == STAT_ALLOCATION        ? STAT_ACTIVE
           : name == STAT_ALLOCATED_BYTES ? STAT_ACTIVE_BYTES
                                          : name;
}

static inline uint64_t gauge_total(const struct statistics *statistics, enum gauge_name name)
{
    name = gauge_standing_for(statistics, name);
    return statistics->gauges[SMALL][name].current + statistics->gauges[LARGE][name].current;
}

/* The gauges as one size class meets them. */
struct meter {
    struct gauge *own;
    const struct gauge *other;
    uint64_t *joint_peaks;
};

static inline struct meter meter_of(struct statistics *statistics, enum size_class size_class)
{
    return (struct meter){statistics->gauges[size_class], statistics->gauges[size_class ^ 1],
                          statistics->joint_peaks};
}

static inline void gauge_raise(struct meter meter, enum gauge_name name, uint64_t amount)
{
    uint64_t current = meter.own[name].current += amount;
    uint64_t total = current + meter.other[name].current;

    /* Branches, since a warm run sets hardly any new peaks. */
    if (__builtin_expect(current > meter.own[name].peak, false))
        meter.own[name].peak = current;
    if (__builtin_expect(total > meter.joint_peaks[name], false))
        meter.joint_peaks[name] = total;
}

static inline void gauge_lower(struct meter meter, enum gauge_name name, uint64_t amount)
{
    meter.own[name].current -= amount;
    meter.own[name].fallen += amount;
}

void statistics_start_counting_live(struct statistics *statistics);

void statistics_visit(const struct statistics *statistics, allocsim_statistic_visitor *visit,
                      void *context);

#endif
