/*
 * Each round measures every cost, in a process of its own, as a run would. A shared host is seen to
 * have spells in which every call costs half as much again, so the profile is the median round.
 */
#include "sim/devices/profile.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/size.h"
#include "base/workers.h"
#include "sim/devices/device.h"

enum {
    ROUNDS = 11,
    /* Calls cost more as the driver's tables grow, so a round holds as many as a policy might. */
    MOST_AT_ONCE = 64,
    SHARED_SIZE = 4096,
    FIRST_CALL_PAGES = 32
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

/* The first request after a pause also takes back what was wiped meanwhile. This pays for that. */
static allocsim_status wake(struct bench *bench)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment page;

    TRY(ops->segment_alloc(bench->public, bench->public->page_size, 1, 0, &page));
    ops->segment_free(bench->public, page.id);
    lap(bench, 1);
    return ALLOCSIM_OK;
}

static allocsim_status time_segments(struct bench *bench, uint64_t size, uint64_t count,
                                     double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_segment segments[MOST_AT_ONCE] = {0};

    TRY(wake(bench));
    for (uint64_t i = 0; i < count; i++)
        TRY(ops->segment_alloc(bench->public, size, 1, 0, &segments[i]));
    times[COST_ALLOC] = lap(bench, count);
    /* The first copy wakes the GPU, and the second counts. */
    for (int i = 0; i < 2; i++) {
        ops->copy(bench->public, segments[0].id, 0, segments[1].id, 0, size, 0);
        ops->synchronize(bench->public);
        times[COST_COPY] = lap(bench, 1);
    }
    for (uint64_t i = 0; i < count; i++)
        ops->segment_free(bench->public, segments[i].id);
    times[COST_FREE] = lap(bench, count);
    device_let_wipe(size * count);
    return ALLOCSIM_OK;
}

static allocsim_status time_handles(struct bench *bench, uint64_t size, uint64_t count,
                                    double *times)
{
    const struct allocsim_device_ops *ops = bench->public->ops;
    struct allocsim_handles handles[MOST_AT_ONCE] = {0};
    struct allocsim_segment range;

    TRY(wake(bench));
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
    device_let_wipe(size * count);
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
    struct allocsim_segment keeper, range;

    /* It stays, and keeps a shared page open for the row of 0 bytes. */
    TRY(ops->segment_alloc(bench->public, SHARED_SIZE, 1, 0, &keeper));
    TRY(wake(bench));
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

/* Takes and frees memory until the wiping has fallen as far behind as it can, and sets the pace. */
static allocsim_status time_wiping(struct bench *bench, double *microseconds_per_gib)
{
    enum {
        PARTS = 64,
        CALLS = 2 * PARTS
    };
    const struct allocsim_device_ops *ops = bench->public->ops;
    uint64_t page_size = bench->public->page_size;
    uint64_t size = (bench->public->total / PARTS / page_size + 1) * page_size;

    for (int call = 0; call < 2 * CALLS; call++) {
        struct allocsim_segment segment;

        if (call == CALLS)
            lap(bench, 1);
        TRY(ops->segment_alloc(bench->public, size, 1, 0, &segment));
        ops->segment_free(bench->public, segment.id);
    }
    *microseconds_per_gib = lap(bench, CALLS) * (double)GIB / (double)size;
    device_let_wipe(bench->public->total);
    return ALLOCSIM_OK;
}

/* The pace of wiping is the card's own and takes long to find, so only the last round has it. */
static allocsim_status time_round(struct bench *bench, bool is_last, struct profile *round)
{
    static const uint64_t pages[] = {0, 1, 2, 4, 10, 16, 32, 128, 512, 2048, 8192, 16384};
    struct allocsim_device *device = bench->public;
    double *fixed = round->fixed_microseconds;
    uint64_t first_size = size_min(FIRST_CALL_PAGES * device->page_size, device->total / 8);
    struct allocsim_segment first;

    round->total = device->total;
    round->page_size = device->page_size;
    memcpy(round->name, bench->device->driver->model, sizeof round->name);
    TRY(device->ops->segment_alloc(device, first_size, 1, 0, &first));
    fixed[COST_FIRST_CALL] = lap(bench, 1);
    TRY(time_fixed(bench, fixed));
    for (size_t i = 0; i < COUNT_OF(pages) && pages[i] * device->page_size <= device->total / 4;
         i++) {
        round->rows[i].bytes = pages[i] * device->page_size;
        TRY(time_row(bench, &round->rows[round->row_count++]));
    }
    fixed[COST_FIRST_CALL] =
        fmax(0, fixed[COST_FIRST_CALL] - profile_cost_ns(round, COST_ALLOC, first_size) / 1000);
    if (is_last)
        TRY(time_wiping(bench, &fixed[COST_WIPE_GIB]));
    return bench->device->fault;
}

struct calibration {
    const struct device_config *config;
    struct profile rounds[ROUNDS];
};

static allocsim_status run_round(void *context, struct job *job)
{
    const struct device_config *config = ((struct calibration *)context)->config;
    allocsim_status status = ALLOCSIM_UNSUPPORTED;
    struct device *device;

    TRY(device_open(config, &device, &job->error));
    device->timed = true;
    if (device->public.capabilities & ALLOCSIM_CAN_MAP)
        status = time_round(&(struct bench){.device = device, .public = &device->public},
                            job->number == ROUNDS - 1, job->result);
    else
        error_set(&job->error,
                  "a profile needs the costs of mapping pages, and %s on %s cannot map them",
                  config->name, device->driver->model);
    if (device->fault != ALLOCSIM_OK)
        job->error = device->fault_text;
    else if (status == ALLOCSIM_REFUSED)
        error_set(&job->error, "calibrating needs half of the GPU's memory to be free");
    device_close(device);
    return status;
}

static allocsim_status keep_round(void *context, const struct job *job,
                                  struct allocsim_error *error)
{
    ((struct calibration *)context)->rounds[job->number] = *(const struct profile *)job->result;
    *error = job->error;
    /* No policy has run, so a crash here is the driver's. */
    return job->status == ALLOCSIM_BROKEN_RULE ? ALLOCSIM_SYSTEM_ERROR : job->status;
}

static double median(double times[ROUNDS])
{
    array_sort(times, ROUNDS, sizeof *times, compare_double_items);
    return times[ROUNDS / 2];
}

static void combine(const struct profile rounds[ROUNDS], struct profile *profile)
{
    double times[ROUNDS];

    *profile = rounds[0];
    for (size_t cost = 0; cost < FIXED_COST_COUNT; cost++) {
        for (size_t i = 0; i < ROUNDS; i++)
            times[i] = rounds[i].fixed_microseconds[cost];
        profile->fixed_microseconds[cost] = median(times);
    }
    profile->fixed_microseconds[COST_WIPE_GIB] =
        rounds[ROUNDS - 1].fixed_microseconds[COST_WIPE_GIB];
    for (size_t row = 0; row < profile->row_count; row++) {
        for (size_t cost = 0; cost < COST_COUNT; cost++) {
            for (size_t i = 0; i < ROUNDS; i++)
                times[i] = rounds[i].rows[row].microseconds[cost];
            profile->rows[row].microseconds[cost] = median(times);
        }
    }
}

allocsim_status calibrate(const struct device_config *config, struct profile *profile,
                          struct allocsim_error *error)
{
    struct calibration calibration = {.config = config};
    const struct workers one_at_a_time = {.job_count = ROUNDS,
                                          .parallel = 1,
                                          .result_size = sizeof *profile,
                                          .context = &calibration,
                                          .work = run_round,
                                          .done = keep_round};

    TRY(workers_run(&one_at_a_time, error));
    combine(calibration.rounds, profile);
    return ALLOCSIM_OK;
}
