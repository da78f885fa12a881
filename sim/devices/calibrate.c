/*
 * Each cost is the median of several rounds. A round visits every size, so that a busy moment on
 * the host spoils one sample of many costs rather than all the samples of one.
 */
#include "sim/devices/calibrate.h"

#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/size.h"
#include "sim/devices/open.h"

enum {
    ROUNDS = 9,
    /* Calls cost more as the driver's tables grow, so a round holds as many as a policy might. */
    MOST_AT_ONCE = 64,
    SHARED_SIZE = 4096,
    /* The driver wipes freed memory in the background, and a request may have to wait for that. */
    WIPED_BYTES_PER_NS = 200
};

#define BYTES_AT_ONCE (2 * GIB)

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

static void let_wipe(uint64_t bytes)
{
    uint64_t ns = bytes / WIPED_BYTES_PER_NS;

    nanosleep(&(struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)}, NULL);
}

/* Calls are slow for a moment after a pause. This takes that on itself. */
static allocsim_status wake(struct bench *bench, double *microseconds)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment page;

    TRY(ops->segment_alloc(bench->public, bench->public->page_size, 1, 0, &page));
    *microseconds = lap(bench, 1);
    ops->segment_free(bench->public, page.id);
    lap(bench, 1);
    return ALLOCSIM_OK;
}

static allocsim_status time_segments(struct bench *bench, uint64_t size, uint64_t count,
                                     double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment segments[MOST_AT_ONCE] = {0};

    TRY(wake(bench, &(double){0}));
    for (uint64_t i = 0; i < count; i++)
        TRY(ops->segment_alloc(bench->public, size, 1, 0, &segments[i]));
    times[COST_ALLOC] = lap(bench, count);
    ops->copy(bench->public, segments[0].id, 0, segments[1].id, 0, size, 0);
    ops->synchronize(bench->public);
    times[COST_COPY] = lap(bench, 1);
    for (uint64_t i = 0; i < count; i++)
        ops->segment_free(bench->public, segments[i].id);
    times[COST_FREE] = lap(bench, count);
    let_wipe(size * count);
    return ALLOCSIM_OK;
}

static allocsim_status time_handles(struct bench *bench, uint64_t size, uint64_t count,
                                    double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_handles handles[MOST_AT_ONCE] = {0};
    struct allocsim_segment range;

    TRY(wake(bench, &(double){0}));
    TRY(ops->reserve(bench->public, size * count, &range));
    lap(bench, 1);
    for (uint64_t i = 0; i < count; i++) {
        TRY(ops->handles_create(bench->public, size, 1, &handles[i]));
        times[COST_CREATE] += lap(bench, count);
        TRY(ops->map(bench->public, range.id, i * size, handles[i]));
        times[COST_MAP] += lap(bench, count);
    }
    ops->unmap(bench->public, range.id, 0, range.size);
    times[COST_UNMAP] = lap(bench, count);
    ops->handles_release(bench->public, handles, count);
    times[COST_RELEASE] = lap(bench, count);
    ops->unreserve(bench->public, range.id);
    lap(bench, 1);
    let_wipe(size * count);
    return ALLOCSIM_OK;
}

static allocsim_status time_row(struct bench *bench, struct profile_row *row)
{
    uint64_t size = row->bytes ? row->bytes : SHARED_SIZE;
    uint64_t room = size_min(BYTES_AT_ONCE, bench->public->total / 8);
    uint64_t count = size_max(size_min(room / size, MOST_AT_ONCE), 2);

    TRY(time_segments(bench, size, count, row->microseconds));
    return row->bytes ? time_handles(bench, size, count, row->microseconds) : ALLOCSIM_OK;
}

static allocsim_status time_fixed(struct bench *bench, double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    uint64_t page_size = bench->public->page_size;
    struct allocsim_segment range;
    double cold, warm;

    TRY(wake(bench, &cold));
    TRY(wake(bench, &warm));
    times[COST_FIRST_CALL] = cold > warm ? cold - warm : 0;
    TRY(ops->reserve(bench->public, bench->public->total / page_size * page_size, &range));
    times[COST_RESERVE] = lap(bench, 1);
    ops->unreserve(bench->public, range.id);
    times[COST_UNRESERVE] = lap(bench, 1);

    for (int i = 0; i < MOST_AT_ONCE; i++) {
        uint64_t fence = ops->fence_record(bench->public, 0);

        times[COST_FENCE_RECORD] += lap(bench, MOST_AT_ONCE);
        ops->fence_query(bench->public, fence);
        times[COST_FENCE_QUERY] += lap(bench, MOST_AT_ONCE);
        ops->synchronize(bench->public);
        times[COST_SYNCHRONIZE] += lap(bench, MOST_AT_ONCE);
    }
    return ALLOCSIM_OK;
}

static allocsim_status time_round(struct bench *bench, struct profile *round)
{
    for (size_t i = 0; i < round->row_count; i++)
        TRY(time_row(bench, &round->rows[i]));
    TRY(time_fixed(bench, round->fixed_microseconds));
    return bench->device->fault;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double times[ROUNDS])
{
    array_sort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

static void take_medians(struct profile *profile, const struct profile rounds[ROUNDS])
{
    double times[ROUNDS];

    for (size_t cost = 0; cost < FIXED_COST_COUNT; cost++) {
        for (size_t i = 0; i < ROUNDS; i++)
            times[i] = rounds[i].fixed_microseconds[cost];
        profile->fixed_microseconds[cost] = median(times);
    }
    for (size_t row = 0; row < profile->row_count; row++) {
        for (size_t cost = 0; cost < COST_COUNT; cost++) {
            for (size_t i = 0; i < ROUNDS; i++)
                times[i] = rounds[i].rows[row].microseconds[cost];
            profile->rows[row].microseconds[cost] = median(times);
        }
    }
}

static allocsim_status measure(struct bench *bench, struct profile *profile)
{
    static const uint64_t pages[] = {0, 1, 2, 4, 10, 16, 32, 128, 512, 2048, 8192};
    const struct allocsim_device *device = bench->public;
    struct profile rounds[ROUNDS];
    struct allocsim_segment keeper;

    *profile = (struct profile){.total = device->total, .page_size = device->page_size};
    memcpy(profile->name, bench->device->driver->model, sizeof profile->name);
    for (size_t i = 0; i < COUNT_OF(pages) && pages[i] * device->page_size <= device->total / 4;
         i++)
        profile->rows[profile->row_count++].bytes = pages[i] * device->page_size;
    /* It keeps a shared page open, for the row of 0 bytes. */
    TRY(device->ops->segment_alloc(bench->public, SHARED_SIZE, 1, 0, &keeper));
    for (size_t i = 0; i < ROUNDS; i++) {
        rounds[i] = *profile;
        TRY(time_round(bench, &rounds[i]));
    }
    take_medians(profile, rounds);
    return ALLOCSIM_OK;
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
