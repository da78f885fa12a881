#include "allocators/caching/statistics.h"

#include <stdio.h>

static const char *const gauge_names[STAT_COUNT] = {
    [STAT_ALLOCATION] = "allocation",
    [STAT_ALLOCATED_BYTES] = "allocated_bytes",
    [STAT_ACTIVE] = "active",
    [STAT_ACTIVE_BYTES] = "active_bytes",
    [STAT_REQUESTED_BYTES] = "requested_bytes",
    [STAT_INACTIVE_SPLIT] = "inactive_split",
    [STAT_INACTIVE_SPLIT_BYTES] = "inactive_split_bytes",
    [STAT_SEGMENT] = "segment",
    [STAT_RESERVED_BYTES] = "reserved_bytes",
    [STAT_OVERSIZE_ALLOCATIONS] = "oversize_allocations",
    [STAT_OVERSIZE_SEGMENTS] = "oversize_segments",
};

void statistics_start_counting_live(struct statistics *statistics)
{
    for (enum gauge_name name = STAT_ALLOCATION; name <= STAT_ALLOCATED_BYTES; name++) {
        enum gauge_name counted = gauge_standing_for(statistics, name);

        statistics->gauges[SMALL][name] = statistics->gauges[SMALL][counted];
        statistics->gauges[LARGE][name] = statistics->gauges[LARGE][counted];
        statistics->joint_peaks[name] = statistics->joint_peaks[counted];
    }
    statistics->counts_live = true;
}

struct visitor {
    allocsim_statistic_visitor *visit;
    void *context;
};

static void visit_figures(struct visitor visitor, enum gauge_name gauge, const char *pool,
                          uint64_t current, uint64_t peak, uint64_t fallen)
{
    static const char *const figures[] = {"current", "peak", "allocated", "freed"};
    const uint64_t values[] = {current, peak, current + fallen, fallen};
    char name[64];

    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        snprintf(name, sizeof name, "%s%s.%s", gauge_names[gauge], pool, figures[i]);
        visitor.visit(visitor.context, name, values[i]);
    }
}

void statistics_visit(const struct statistics *statistics, allocsim_statistic_visitor *visit,
                      void *context)
{
    static const char *const pools[SIZE_CLASSES] = {".small_pool", ".large_pool"};
    struct visitor visitor = {visit, context};

    for (enum gauge_name name = 0; name < STAT_COUNT; name++) {
        enum gauge_name counted = gauge_standing_for(statistics, name);
        bool by_pool = name < STAT_OVERSIZE_ALLOCATIONS;

        visit_figures(visitor, name, by_pool ? ".all" : "", gauge_total(statistics, name),
                      statistics->joint_peaks[counted],
                      statistics->gauges[SMALL][counted].fallen +
                          statistics->gauges[LARGE][counted].fallen);
        for (size_t size_class = 0; by_pool && size_class < SIZE_CLASSES; size_class++) {
            const struct gauge *gauge = &statistics->gauges[size_class][counted];

            visit_figures(visitor, name, pools[size_class], gauge->current, gauge->peak,
                          gauge->fallen);
        }
    }
    visit(context, "num_device_alloc", statistics->device_allocs);
    visit(context, "num_device_free", statistics->device_frees);
    visit(context, "num_alloc_retries", statistics->retries);
    visit(context, "num_ooms", statistics->ooms);
    visit(context, "num_sync_all_streams", statistics->flushes);
}
