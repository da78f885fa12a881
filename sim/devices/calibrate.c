#include "sim/devices/calibrate.h"

#include <string.h>

#include "base/array.h"
#include "base/size.h"
#include "sim/devices/open.h"

enum {
    ROUNDS = 15,
    /* Policies hold many segments and map many handles at once, so each round does too. */
    MOST_AT_ONCE = 16,
    SHARED_SIZE = 4096
};

struct bench {
    struct device *device;
    struct allocsim_device *public;
    uint64_t mark_ns;
};

/* Microseconds for each of `calls` since the last lap. */
static double lap(struct bench *bench, uint64_t calls)
{
    uint64_t before = bench->mark_ns;

    bench->mark_ns = device_driver_ns(bench->device);
    return (double)(bench->mark_ns - before) / 1000 / (double)calls;
}

static allocsim_status time_segments(struct bench *bench, uint64_t size, uint64_t count,
                                     double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment segments[MOST_AT_ONCE] = {0};

    for (uint64_t i = 0; i < count; i++)
        TRY(ops->segment_alloc(bench->public, size, 1, 0, &segments[i]));
    times[COST_ALLOC] = lap(bench, count);
    ops->copy(bench->public, segments[0].id, 0, segments[1].id, 0, size, 0);
    ops->synchronize(bench->public);
    times[COST_COPY] = lap(bench, 1);
    for (uint64_t i = 0; i < count; i++)
        ops->segment_free(bench->public, segments[i].id);
    times[COST_FREE] = lap(bench, count);
    return ALLOCSIM_OK;
}

static allocsim_status time_handles(struct bench *bench, uint64_t size, uint64_t count,
                                    double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment range;
    struct allocsim_handles handles;

    TRY(ops->reserve(bench->public, size * count, &range));
    lap(bench, 1);
    TRY(ops->handles_create(bench->public, size, count, &handles));
    times[COST_CREATE] = lap(bench, count);
    TRY(ops->map(bench->public, range.id, 0, handles));
    times[COST_MAP] = lap(bench, count);
    ops->unmap(bench->public, range.id, 0, range.size);
    times[COST_UNMAP] = lap(bench, count);
    ops->handles_release(bench->public, &handles, 1);
    times[COST_RELEASE] = lap(bench, count);
    ops->unreserve(bench->public, range.id);
    lap(bench, 1);
    return ALLOCSIM_OK;
}

static allocsim_status time_row(struct bench *bench, uint64_t size, double *times)
{
    uint64_t count = size_max(size_min(bench->public->total / 8 / size, MOST_AT_ONCE), 2);

    TRY(time_segments(bench, size, count, times));
    return size < bench->public->page_size ? ALLOCSIM_OK : time_handles(bench, size, count, times);
}

static allocsim_status time_fixed(struct bench *bench, uint64_t size, double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment range;

    TRY(ops->reserve(bench->public, size, &range));
    times[COST_RESERVE] = lap(bench, 1);
    ops->unreserve(bench->public, range.id);
    times[COST_UNRESERVE] = lap(bench, 1);

    uint64_t fence = ops->fence_record(bench->public, 0);
    times[COST_FENCE_RECORD] = lap(bench, 1);
    ops->fence_query(bench->public, fence);
    times[COST_FENCE_QUERY] = lap(bench, 1);
    ops->synchronize(bench->public);
    times[COST_SYNCHRONIZE] = lap(bench, 1);
    return ALLOCSIM_OK;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static allocsim_status take_medians(struct bench *bench,
                                    allocsim_status (*round)(struct bench *, uint64_t, double *),
                                    uint64_t size, double *medians, size_t count)
{
    double times[ROUNDS][COST_COUNT + FIXED_COST_COUNT] = {0}, column[ROUNDS];

    for (size_t i = 0; i < ROUNDS; i++) {
        TRY(round(bench, size, times[i]));
        TRY(bench->device->fault);
    }
    for (size_t cost = 0; cost < count; cost++) {
        for (size_t i = 0; i < ROUNDS; i++)
            column[i] = times[i][cost];
        array_sort(column, ROUNDS, sizeof *column, compare_times);
        medians[cost] = column[ROUNDS / 2];
    }
    return ALLOCSIM_OK;
}

static allocsim_status add_row(struct bench *bench, struct profile *profile, uint64_t bytes)
{
    struct profile_row *row = &profile->rows[profile->row_count++];

    row->bytes = bytes;
    return take_medians(bench, time_row, bytes ? bytes : SHARED_SIZE, row->microseconds,
                        COST_COUNT);
}

static allocsim_status measure(struct bench *bench, struct profile *profile)
{
    static const uint64_t pages[] = {1, 2, 4, 10, 16, 32, 128, 512, 2048, 8192};
    const struct allocsim_device *device = bench->public;
    struct allocsim_segment keeper;

    *profile = (struct profile){.total = device->total, .page_size = device->page_size};
    memcpy(profile->name, bench->device->driver->model, sizeof profile->name);
    /* It keeps a shared page open, for the row of 0 bytes. */
    TRY(device->ops->segment_alloc(bench->public, SHARED_SIZE, 1, 0, &keeper));
    TRY(add_row(bench, profile, 0));
    for (size_t i = 0; i < COUNT_OF(pages) && pages[i] * device->page_size <= device->total / 4;
         i++)
        TRY(add_row(bench, profile, pages[i] * device->page_size));
    return take_medians(bench, time_fixed, device->total / device->page_size * device->page_size,
                        profile->fixed_microseconds, FIXED_COST_COUNT);
}

allocsim_status calibrate(const struct device_config *config, struct profile *profile,
                          struct allocsim_error *error)
{
    struct device *device;
    allocsim_status status = ALLOCSIM_UNSUPPORTED;

    TRY(device_open(config, &device, error));
    device->timed = true;
    if (device->public.capabilities & ALLOCSIM_CAN_MAP)
        status = measure(&(struct bench){.device = device, .public = &device->public}, profile);
    else
        error_set(error, "a profile needs the costs of mapping pages, and %s on %s cannot map them",
                  config->name, device->driver->model);
    if (device->fault != ALLOCSIM_OK)
        *error = device->fault_text;
    else if (status == ALLOCSIM_REFUSED)
        error_set(error, "calibrating needs half of the GPU's memory to be free");
    device_close(device);
    return status;
}
