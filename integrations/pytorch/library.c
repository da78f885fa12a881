#include "integrations/pytorch/library.h"

#include "integrations/pytorch/gpus.h"

static _Thread_local struct {
    allocsim_status status;
    struct allocsim_error error;
} latest;

static struct allocsim_error *fresh_error(void)
{
    latest.error.message[0] = '\0';
    return &latest.error;
}

bool allocsim_torch_choose(const char *policy)
{
    latest.status = gpus_choose(policy, fresh_error());
    return latest.status == ALLOCSIM_OK;
}

void *allocsim_torch_alloc(size_t size, int device, void *stream)
{
    struct allocsim_error *error = fresh_error();
    struct job_gpu *gpu = NULL;
    uint64_t address = 0;

    latest.status = size ? gpu_need(device, &gpu, error) : ALLOCSIM_OK;
    if (!gpu)
        return NULL;
    gpu_lock(gpu, NULL);
    latest.status = gpu_refuse_capture(gpu, stream, error);
    if (latest.status == ALLOCSIM_OK)
        latest.status = heap_alloc(&gpu->heap, size, (uintptr_t)stream, &address, error);
    gpu_unlock(gpu);
    if (latest.status == ALLOCSIM_REFUSED)
        error_context(error, latest.status, "Tried to allocate %s", size_format(size).text);
    return (void *)(uintptr_t)address;
}

void allocsim_torch_free(void *address, size_t size, int device, void *stream)
{
    (void)size, (void)device, (void)stream;
    allocsim_private_backend.free(address, false, NULL);
}

void allocsim_torch_record_stream(void *address, void *stream)
{
    allocsim_private_backend.note_use(address, stream);
}

void allocsim_torch_empty_cache(void)
{
    for (int number = 0; number < BACKEND_GPUS; number++)
        allocsim_private_backend.trim(number, NULL);
}

void allocsim_torch_set_memory_fraction(double fraction, int device)
{
    gpu_set_fraction(device, fraction);
}

void allocsim_torch_statistics(int device, allocsim_statistic_visitor *visit, void *context)
{
    struct job_gpu *gpu = gpu_at(device);

    if (!gpu)
        return;
    gpu_lock(gpu, NULL);

    const struct statistics *statistics = &gpu->heap.statistics;
    const struct device_totals *totals = &gpu->heap.device->totals;
    visit(context, "requested", gauge_total(statistics, STAT_REQUESTED_BYTES));
    visit(context, "peak_requested", statistics->joint_peaks[STAT_REQUESTED_BYTES]);
    visit(context, "reserved", gauge_total(statistics, STAT_RESERVED_BYTES));
    visit(context, "peak_reserved", statistics->joint_peaks[STAT_RESERVED_BYTES]);
    visit(context, "peak_footprint", totals->peak_footprint);
    visit(context, "failures", gpu->heap.refusals);
    visit(context, "device_allocs", totals->allocs);
    visit(context, "device_frees", totals->frees);
    visit(context, "page_moves", totals->page_moves);
    visit(context, "syncs", totals->syncs);
    gpu_unlock(gpu);
}

void allocsim_torch_reset_peaks(int device)
{
    struct job_gpu *gpu = gpu_at(device);

    if (!gpu)
        return;
    gpu_lock(gpu, NULL);
    heap_reset_peaks(&gpu->heap);
    gpu_unlock(gpu);
}

const char *allocsim_torch_error(void)
{
    return error_text(&latest.error, latest.status);
}

bool allocsim_torch_was_out_of_memory(void)
{
    return latest.status == ALLOCSIM_REFUSED;
}
