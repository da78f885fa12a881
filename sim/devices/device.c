/* The table of calls that a policy gets. Each is timed, then handed to the ledger or the driver. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "sim/devices/inside.h"
#include "sim/devices/ledger.h"

/* A visit to the device. Its time is taken off the policy's. */
struct visit {
    struct device *device;
    uint64_t start_ns;
};

static struct device *device_of(struct allocsim_device *public)
{
    return CONTAINER_OF(public, struct device, public);
}

/* It stands still while the listener works. */
static uint64_t device_clock(const struct device *device)
{
    return clock_ns() - device->listening_ns;
}

static struct visit enter(struct allocsim_device *public)
{
    struct device *device = device_of(public);

    if (device->before_call)
        device->before_call(device->before_call_context);
    return (struct visit){device, device->timed ? device_clock(device) : 0};
}

static allocsim_status leave(struct visit visit, allocsim_status status)
{
    if (visit.device->timed) {
        visit.device->totals.inside_ns += device_clock(visit.device) - visit.start_ns;
        visit.device->totals.timed_calls++;
    }
    return status;
}

static void *host_alloc(struct allocsim_device *public, size_t count, size_t size)
{
    struct device *device = device_of(public);
    uint64_t call = ++device->totals.host_allocs;
    uint64_t from = device->config.fail_host_allocs_from;

    if (call == device->config.failed_host_alloc || (from && call >= from))
        return NULL;

    void *memory = count && size ? calloc(count, size) : calloc(1, 1);
    if (memory && map_put(&device->host_blocks, (uintptr_t)memory, 0) != ALLOCSIM_OK) {
        free(memory);
        return NULL;
    }
    return memory;
}

bool device_forget_host_memory(struct device *device, void *memory)
{
    if (map_remove(&device->host_blocks, (uintptr_t)memory) != MAP_NONE)
        return true;
    if (memory)
        ledger_misuse(device, "freed host memory twice, or not from host_alloc");
    return false;
}

static void host_free(struct allocsim_device *public, void *memory)
{
    if (device_forget_host_memory(device_of(public), memory))
        free(memory);
}

static allocsim_status segment_alloc(struct allocsim_device *public, uint64_t size,
                                     uint64_t alignment, uint32_t kind,
                                     struct allocsim_segment *segment)
{
    struct visit visit = enter(public);

    return leave(visit, segments_alloc(visit.device, size, alignment, kind, segment));
}

static void segment_free(struct allocsim_device *public, uint64_t segment)
{
    struct visit visit = enter(public);

    leave(visit, segments_free(visit.device, segment));
}

static allocsim_status reserve(struct allocsim_device *public, uint64_t size,
                               struct allocsim_segment *segment)
{
    struct visit visit = enter(public);

    return leave(visit, segments_reserve(visit.device, size, segment));
}

static void unreserve(struct allocsim_device *public, uint64_t segment)
{
    struct visit visit = enter(public);

    leave(visit, segments_unreserve(visit.device, segment));
}

static allocsim_status handles_create(struct allocsim_device *public, uint64_t size, uint64_t count,
                                      struct allocsim_handles *handles)
{
    struct visit visit = enter(public);

    return leave(visit, mapping_create(visit.device, size, count, handles));
}

static void handles_release(struct allocsim_device *public, const struct allocsim_handles *runs,
                            size_t run_count)
{
    struct visit visit = enter(public);

    leave(visit, mapping_release(visit.device, runs, run_count));
}

static allocsim_status map(struct allocsim_device *public, uint64_t segment, uint64_t offset,
                           struct allocsim_handles handles)
{
    struct visit visit = enter(public);

    return leave(visit, mapping_map(visit.device, segment, offset, handles));
}

static void unmap(struct allocsim_device *public, uint64_t segment, uint64_t offset, uint64_t size)
{
    struct visit visit = enter(public);

    leave(visit, mapping_unmap(visit.device, segment, offset, size));
}

void device_program_sync(struct device *device)
{
    clocks_synchronise(&device->clocks);
    ledger_outcome(device, device->driver->ops->synchronize(device->driver));
    ledger_announce(device, (struct device_call){.kind = CALL_SYNCHRONIZE});
}

static void synchronize(struct allocsim_device *public)
{
    struct visit visit = enter(public);

    visit.device->totals.syncs++;
    device_program_sync(visit.device);
    leave(visit, ALLOCSIM_OK);
}

static uint64_t make_fence(struct device *device, uint64_t stream)
{
    ledger_outcome(device, clocks_record(&device->clocks, stream));

    uint64_t fence = device->clocks.fences_made;
    ledger_outcome(device, device->driver->ops->fence_record(device->driver, fence, stream));
    ledger_announce(
        device, (struct device_call){.kind = CALL_FENCE_RECORD, .fence = fence, .stream = stream});
    return fence;
}

/* After a fault every fence counts as passed, so that no policy polls for ever. */
static bool may_use_fence(struct device *device, uint64_t fence)
{
    if (fence == 0 || fence > device->clocks.fences_made)
        ledger_misuse(device, "used fence %" PRIu64 ", which does not exist", fence);
    return device->fault == ALLOCSIM_OK;
}

static bool ask_fence(struct device *device, uint64_t fence, bool wait)
{
    struct driver *driver = device->driver;
    bool passed = true;

    if (!may_use_fence(device, fence))
        return true;
    ledger_outcome(device, wait ? driver->ops->fence_wait(driver, fence)
                                : driver->ops->fence_query(driver, fence, &passed));
    if (passed) {
        ledger_outcome(device, clocks_pass(&device->clocks, fence));
        ledger_announce(device, (struct device_call){.kind = CALL_FENCE_PASSED, .fence = fence});
    }
    return passed;
}

/* In a long job, a policy need not ask about its fences. So old ones are asked here. */
static uint64_t fence_record(struct allocsim_device *public, uint64_t stream)
{
    const uint64_t many = 1024;
    struct visit visit = enter(public);
    uint64_t fence = make_fence(visit.device, stream);

    if (visit.device->driver->real && visit.device->clocks.pending.count > many)
        ask_fence(visit.device, fence - many, false);
    leave(visit, ALLOCSIM_OK);
    return fence;
}

static bool fence_query(struct allocsim_device *public, uint64_t fence)
{
    struct visit visit = enter(public);
    bool passed = ask_fence(visit.device, fence, false);

    leave(visit, ALLOCSIM_OK);
    return passed;
}

static void fence_wait(struct allocsim_device *public, uint64_t fence)
{
    struct visit visit = enter(public);

    visit.device->totals.fence_waits++;
    ask_fence(visit.device, fence, true);
    leave(visit, ALLOCSIM_OK);
}

static void make_stream_wait(struct device *device, uint64_t stream, uint64_t fence)
{
    if (!may_use_fence(device, fence))
        return;
    ledger_outcome(device, device->driver->ops->stream_wait(device->driver, stream, fence));
    ledger_outcome(device, clocks_wait(&device->clocks, stream, fence));
    ledger_announce(
        device, (struct device_call){.kind = CALL_STREAM_WAIT, .fence = fence, .stream = stream});
}

static void stream_wait(struct allocsim_device *public, uint64_t stream, uint64_t fence)
{
    struct visit visit = enter(public);

    make_stream_wait(visit.device, stream, fence);
    leave(visit, ALLOCSIM_OK);
}

static bool stream_follows(struct allocsim_device *public, uint64_t stream, uint64_t fence)
{
    struct device *device = device_of(public);

    return !may_use_fence(device, fence) || clocks_follow(&device->clocks, stream, fence);
}

void device_program_wait(struct device *device, uint64_t stream, uint64_t on)
{
    double modelled_ns = device->driver->modelled_ns;
    uint64_t inside_ns = device->totals.inside_ns;
    struct visit visit = enter(&device->public);

    make_stream_wait(device, stream, make_fence(device, on));
    leave(visit, ALLOCSIM_OK);
    device->totals.program_ns += device->totals.inside_ns - inside_ns;
    device->driver->modelled_ns = modelled_ns;
}

static allocsim_status buffer_bind(struct allocsim_device *public, uint64_t segment,
                                   uint64_t offset, uint64_t size, uint64_t *buffer)
{
    struct visit visit = enter(public);

    return leave(visit, segments_bind(visit.device, segment, offset, size, true, buffer));
}

allocsim_status device_program_bind(struct device *device, uint64_t segment, uint64_t offset,
                                    uint64_t size, uint64_t *buffer)
{
    struct visit visit = enter(&device->public);

    return leave(visit, segments_bind(device, segment, offset, size, false, buffer));
}

static void buffer_destroy(struct allocsim_device *public, uint64_t buffer)
{
    struct visit visit = enter(public);

    leave(visit, segments_unbind(visit.device, buffer));
}

static void copy(struct allocsim_device *public, uint64_t to_segment, uint64_t to_offset,
                 uint64_t from_segment, uint64_t from_offset, uint64_t size, uint64_t stream)
{
    struct visit visit = enter(public);
    struct device *device = visit.device;
    const struct device_segment *to =
        segments_find_range(device, to_segment, to_offset, size, "copied to");
    const struct device_segment *from =
        segments_find_range(device, from_segment, from_offset, size, "copied from");
    const struct copy_shape shape = {
        .to_offset = to_offset, .from_offset = from_offset, .size = size, .count = {1, 1}};

    if (to && from && size) {
        host_view_copy(to, from, &shape);
        ledger_outcome(device, device->driver->ops->copy(device->driver, &to->memory, &from->memory,
                                                         &shape, stream));
    }
    leave(visit, ALLOCSIM_OK);
}

static void *segment_memory(struct allocsim_device *public, uint64_t segment)
{
    struct visit visit = enter(public);
    void *memory = host_view_open(visit.device, segment);

    leave(visit, ALLOCSIM_OK);
    return memory;
}

static void fail(struct allocsim_device *public, allocsim_status status, const char *rule,
                 const char *message)
{
    struct device *device = device_of(public);

    if (device->fault != ALLOCSIM_OK)
        return;
    device->fault = status;
    error_set(&device->fault_text, "%s", message);
    for (enum rule each = RULE_NONE + 1; rule && each < RULE_COUNT; each++)
        if (strcmp(rule_name(each), rule) == 0)
            rule_report(&device->broken_rule, &device->fault_text, each, "%s", message);
}

static void grant_addresses(struct allocsim_device *public)
{
    device_of(public)->config.grants_addresses = true;
}

static void continue_call(struct allocsim_device *public, bool continues)
{
    device_of(public)->continues_call = continues;
}

static void take_back_run(struct allocsim_device *public)
{
    struct device *device = device_of(public);

    device->totals.peak_reserved = device->before_run.peak_reserved;
    device->totals.peak_footprint = device->before_run.peak_footprint;
    device->totals.allocs = device->before_run.allocs;
    device->totals.frees = device->before_run.frees;
}

static void program_wait(struct allocsim_device *public, uint64_t stream, uint64_t on)
{
    device_program_wait(device_of(public), stream, on);
}

static struct device_holdings holdings(struct allocsim_device *public)
{
    const struct device_totals *totals = &device_of(public)->totals;

    return (struct device_holdings){totals->reserved, totals->footprint, totals->peak_reserved};
}

static const struct device_inside device_ops = {
    .ops =
        {
            .abi_version = ALLOCSIM_ABI_VERSION,
            .size = sizeof(struct allocsim_device_ops),
            .host_alloc = host_alloc,
            .host_free = host_free,
            .segment_alloc = segment_alloc,
            .segment_free = segment_free,
            .reserve = reserve,
            .unreserve = unreserve,
            .handles_create = handles_create,
            .handles_release = handles_release,
            .map = map,
            .unmap = unmap,
            .synchronize = synchronize,
            .fence_record = fence_record,
            .fence_query = fence_query,
            .fence_wait = fence_wait,
            .buffer_bind = buffer_bind,
            .buffer_destroy = buffer_destroy,
            .copy = copy,
            .stream_wait = stream_wait,
            .stream_follows = stream_follows,
            .segment_memory = segment_memory,
        },
    .stamp = DEVICE_INSIDE_STAMP,
    .fail = fail,
    .grant_addresses = grant_addresses,
    .continue_call = continue_call,
    .take_back_run = take_back_run,
    .program_wait = program_wait,
    .holdings = holdings,
};

allocsim_status device_create(struct driver *driver, const struct device_config *config,
                              struct device **device, struct allocsim_error *error)
{
    /* Leaves room to sum any two footprints. */
    const uint64_t largest_limit = UINT64_C(1) << 56;
    const uint32_t usual_granule = 1024;
    uint64_t total = config->has_capacity ? config->capacity : driver->total;

    *device = malloc(sizeof **device);
    if (!*device) {
        driver->ops->close(driver);
        return FAIL(error, ALLOCSIM_NO_HOST_MEMORY, "out of host memory");
    }
    **device = (struct device){
        .public = {&device_ops.ops, size_min(total, largest_limit), driver->page_size,
                   driver->capabilities,
                   config->granule ? (uint32_t)config->granule : usual_granule},
        .config = *config,
        .driver = driver,
        .limit = config->has_capacity ? size_min(total, largest_limit) : largest_limit,
    };
    clocks_init(&(*device)->clocks);
    driver->clocks = &(*device)->clocks;
    segments_init(*device);
    mapping_init(*device);
    return ALLOCSIM_OK;
}

allocsim_status device_outcome(const struct device *device, allocsim_status answer,
                               struct allocsim_error *error)
{
    if (device->fault == ALLOCSIM_OK)
        return answer;
    *error = device->fault_text;
    return device->fault;
}

void device_set_capacity(struct device *device, uint64_t capacity)
{
    device->limit = device->public.total = capacity;
}

void device_start_counting(struct device *device)
{
    device->totals.allocs = device->totals.inside_ns = device->totals.timed_calls = 0;
    device->totals.program_ns = 0;
    device->driver->modelled_ns = 0;
}

void device_close(struct device *device)
{
    if (!device)
        return;
    device->listener = NULL;
    device_program_sync(device);
    mapping_close(device);
    segments_close(device);
    MAP_FOR_EACH (entry, &device->host_blocks)
        free((void *)(uintptr_t)entry->key);
    map_free(&device->host_blocks);
    device->driver->ops->close(device->driver);
    clocks_free(&device->clocks);
    free(device);
}

uint64_t device_driver_ns(const struct device *device)
{
    const double most = 0x1p63;
    double modelled = device->driver->modelled_ns;

    if (device->driver->real)
        return device->totals.inside_ns - device->totals.program_ns;
    return (uint64_t)(modelled < most ? modelled + 0.5 : most);
}
