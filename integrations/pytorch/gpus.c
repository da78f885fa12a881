#include "integrations/pytorch/gpus.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "frameworks/policies.h"
#include "sim/devices/cuda/open.h"

enum {
    SPINS = 4096,
    NAP_NS = 20000
};

struct job_gpus job_gpus;

static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_chosen;
static struct policy chosen;
static struct cu_api api;
static struct {
    bool is_set;
    double value;
} fractions[BACKEND_GPUS];

static allocsim_status choose(const char *policy, struct allocsim_error *error)
{
    const char *text = policy ? policy : getenv("ALLOCSIM_POLICY");

    if (is_chosen)
        return FAIL(error, ALLOCSIM_INVALID, "the policy %s is already in use", chosen.table.name);
    TRY(policy_parse_within(&chosen, text && *text ? text : "paged", PLUGIN_LOAD_HERE, error));
    TRY(heap_accepts(&chosen, error));
    TRY(cu_load(&api, error));
    is_chosen = true;
    return ALLOCSIM_OK;
}

allocsim_status gpus_choose(const char *policy, struct allocsim_error *error)
{
    pthread_mutex_lock(&setup_lock);

    allocsim_status status = choose(policy, error);
    pthread_mutex_unlock(&setup_lock);
    return status;
}

const char *gpus_policy_name(void)
{
    return chosen.table.name;
}

/* The holder is gone within nanoseconds, unless it is in the driver, which may wait for the GPU. */
void gpu_await_lock(struct job_gpu *gpu)
{
    for (unsigned tries = 0;
         atomic_load_explicit(&gpu->is_locked, memory_order_relaxed) ||
         atomic_exchange_explicit(&gpu->is_locked, true, memory_order_acquire);) {
        if (tries < SPINS)
            tries++;
        else
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

/*
 * A tensor may be freed by a thread that works on another GPU, or on none. Should switching fail,
 * as it does while the process exits, so does any driver call that follows, and that is reported.
 */
static void enter_context(void *context)
{
    struct job_gpu *gpu = context;

    if (gpu->has_entered_context)
        return;
    gpu->has_entered_context = true;
    gpu->callers_context = NULL;
    api.context_get(&gpu->callers_context);
    if (gpu->callers_context != gpu->context)
        api.context_set(gpu->context);
}

void gpu_leave_context(struct job_gpu *gpu)
{
    gpu->has_entered_context = false;
    if (gpu->callers_context != gpu->context)
        api.context_set(gpu->callers_context);
}

void gpu_remember(struct job_gpu *gpu, allocsim_status status)
{
    struct device *device = gpu->heap.device;

    if (device->fault == ALLOCSIM_OK && status != ALLOCSIM_OK) {
        device->fault = status;
        device->fault_text = device->driver->error;
    }
}

allocsim_status gpu_refuse_capture(struct job_gpu *gpu, cu_stream stream,
                                   struct allocsim_error *error)
{
    unsigned capture = CU_NOT_CAPTURING;

    /* The default stream cannot be captured. */
    if (!stream)
        return ALLOCSIM_OK;
    enter_context(gpu);
    TRY(cu_status(&api, api.stream_capture(stream, &capture), "stream_capture", error));
    if (capture != CU_NOT_CAPTURING)
        return FAIL(error, ALLOCSIM_UNSUPPORTED,
                    "cannot allocate while a CUDA graph is captured: replaying the graph would "
                    "overwrite other tensors");
    return ALLOCSIM_OK;
}

uint64_t gpu_limit(const struct job_gpu *gpu)
{
    return (uint64_t)(gpu->fraction * (double)gpu->heap.device->driver->total);
}

void gpu_apply_limit(struct job_gpu *gpu)
{
    uint64_t limit = gpu_limit(gpu);
    uint64_t taken = gpu->heap.private_counts.gauges[STAT_RESERVED_BYTES][0].current;

    device_set_capacity(gpu->heap.device, limit - size_min(limit, taken));
}

/* Kernels and copies may reach from any GPU in use to the tensors of any other. */
static void introduce(struct job_gpu *gpu, const struct job_gpu *peer)
{
    gpu_lock(gpu, NULL);
    enter_context(gpu);
    gpu_remember(gpu, cuda_share_pages(gpu->heap.device, peer->heap.device));
    gpu_unlock(gpu);
}

static allocsim_status open_device(struct job_gpu *gpu, int number, struct allocsim_error *error)
{
    struct device_config config = {.name = "cuda", .gpu = (uint64_t)number};
    struct driver *driver;
    struct device *device;
    int ordinal;

    TRY(cu_status(&api, api.device_get(&ordinal, number), "device_get", error));
    TRY(cu_status(&api, api.context_retain(&gpu->context, ordinal), "context_retain", error));
    TRY(cu_status(&api, api.context_set(gpu->context), "context_set", error));
    TRY(cuda_open_current(&driver, error));
    TRY(device_create(driver, &config, &device, error));

    allocsim_status status = heap_init(&gpu->heap, &chosen, device);
    if (status != ALLOCSIM_OK) {
        device_close(device);
        return status;
    }
    device->before_call = enter_context;
    device->before_call_context = gpu;
    gpu->fraction = fractions[number].is_set ? fractions[number].value : 1;
    gpu_apply_limit(gpu);
    return ALLOCSIM_OK;
}

static allocsim_status open_gpu(int number, struct allocsim_error *error)
{
    cu_context callers;

    if (!is_chosen)
        TRY(choose(NULL, error));
    TRY(cu_status(&api, api.init(0), "init", error));
    TRY(cu_status(&api, api.context_get(&callers), "context_get", error));

    struct job_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return ALLOCSIM_NO_HOST_MEMORY;

    allocsim_status status = open_device(gpu, number, error);
    api.context_set(callers);
    if (status != ALLOCSIM_OK) {
        free(gpu);
        return status;
    }
    gpu->next = job_gpus.latest;
    for (struct job_gpu *other = gpu->next; other; other = other->next) {
        introduce(other, gpu);
        introduce(gpu, other);
    }
    job_gpus.latest = gpu;
    job_gpus.by_number[number] = gpu;
    return ALLOCSIM_OK;
}

allocsim_status gpu_need(int number, struct job_gpu **gpu, struct allocsim_error *error)
{
    if ((*gpu = gpu_at(number)))
        return ALLOCSIM_OK;
    if (number < 0 || number >= BACKEND_GPUS)
        return FAIL(error, ALLOCSIM_INVALID, "there is no GPU %d", number);
    pthread_mutex_lock(&setup_lock);

    allocsim_status status = gpu_at(number) ? ALLOCSIM_OK : open_gpu(number, error);
    pthread_mutex_unlock(&setup_lock);
    *gpu = gpu_at(number);
    return status;
}

void gpu_set_fraction(int number, double fraction)
{
    if (number < 0 || number >= BACKEND_GPUS || !(fraction >= 0 && fraction <= 1))
        return;
    pthread_mutex_lock(&setup_lock);
    fractions[number].is_set = true;
    fractions[number].value = fraction;

    struct job_gpu *gpu = gpu_at(number);
    if (gpu) {
        gpu_lock(gpu, NULL);
        gpu->fraction = fraction;
        gpu_apply_limit(gpu);
        gpu_unlock(gpu);
    }
    pthread_mutex_unlock(&setup_lock);
}
