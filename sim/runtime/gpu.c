/* Which GPU a call is for, and what becomes of a call that fails. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/races.h"
#include "sim/runtime/runtime.h"

struct runtime runtime = {.device_count = 1};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const char *current_call;
static uint64_t gpus_made, names_made;

/* A thread that the allocator started itself has entered none, and gets the latest. */
static _Thread_local struct gpu *entered;
static struct gpu *latest;

_Thread_local jmp_buf *way_out;
static bool call_is_unsimulated;

/* CUDA promises no order between threads, so this lock must hide no race of an allocator's. */
void runtime_lock(void)
{
    races_ignore();
    pthread_mutex_lock(&lock);
}

void runtime_unlock(void)
{
    pthread_mutex_unlock(&lock);
    races_heed();
}

allocsim_status gpu_open(struct allocsim_device *device, struct gpu **gpu,
                         struct allocsim_error *error)
{
    const struct device_inside *inside = device_inside(device);

    if (!inside)
        return FAIL(error, ALLOCSIM_UNSUPPORTED,
                    "it is linked with the liballocsim-cuda of another release of allocsim");
    *gpu = malloc(sizeof **gpu);
    if (!*gpu)
        return ALLOCSIM_NO_HOST_MEMORY;
    /* No allocator expects to be refused addresses, and each would end there before all else. */
    inside->grant_addresses(device);
    runtime_lock();
    **gpu = (struct gpu){.device = device, .inside = inside, .serial = ++gpus_made};
    runtime_unlock();
    gpu_enter(*gpu);
    return ALLOCSIM_OK;
}

void gpu_close(struct gpu *gpu, bool sweeps)
{
    runtime_lock();
    gpu->device->ops->synchronize(gpu->device);
    pools_close(gpu, sweeps);
    pages_close(gpu, sweeps);
    memory_close(gpu, sweeps);
    captures_close(gpu);
    streams_close(gpu);
    if (entered == gpu)
        entered = NULL;
    if (latest == gpu)
        latest = NULL;
    runtime_unlock();
    free(gpu);
}

void gpu_enter(struct gpu *gpu)
{
    static _Thread_local uint64_t serial_before;

    /* An error that an earlier run left unread is none of this one's. */
    if (serial_before != gpu->serial)
        last_error_forget();
    serial_before = gpu->serial;
    runtime_lock();
    entered = latest = gpu;
    gpu->visits++;
    gpu->is_idle = false;
    gpu->polls = gpu->refused_bytes = 0;
    gpu->run = RUN_OF_NONE;
    runtime_unlock();
}

cu_result call_begin(const char *name, bool needs_gpu, struct gpu **gpu)
{
    runtime_lock();
    current_call = name;
    *gpu = NULL;
    if (runtime.intercept)
        CU_TRY(runtime.intercept(name));
    *gpu = entered ? entered : latest;
    if (!needs_gpu)
        return CU_OK;
    if (!gpus_made && !runtime.early_call)
        runtime.early_call = name;
    return *gpu ? (*gpu)->sticky : CU_NO_DEVICE;
}

cu_result call_end(cu_result result)
{
    bool leaves = call_is_unsimulated && way_out;

    if (entered && result == CU_OUT_OF_MEMORY)
        entered->has_refused = true;
    call_is_unsimulated = false;
    runtime_unlock();
    if (leaves)
        longjmp(*way_out, 1);
    return result;
}

cu_result gpu_misuse(struct gpu *gpu, cu_result result, const char *format, ...)
{
    struct allocsim_error text;
    va_list arguments;

    if (!gpu || gpu->tolerates_misuse)
        return result;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    error_context(&text, ALLOCSIM_BROKEN_RULE, "%s", current_call);
    gpu->inside->fail(gpu->device, ALLOCSIM_BROKEN_RULE, "device-misuse", text.message);
    return result;
}

cu_result gpu_unsimulated(struct gpu *gpu, const char *what)
{
    struct allocsim_error text;

    error_set(&text, "it calls %s%s, which the simulated CUDA runtime lacks", current_call, what);
    call_is_unsimulated = gpu && !gpu->tolerates_misuse;
    if (call_is_unsimulated)
        gpu->inside->fail(gpu->device, ALLOCSIM_UNSUPPORTED, NULL, text.message);
    return CU_NOT_SUPPORTED;
}

cu_result gpu_result(struct gpu *gpu, allocsim_status status)
{
    if (gpu)
        gpu->inside->continue_call(gpu->device, false);
    if (status == ALLOCSIM_OK)
        return CU_OK;
    if (!gpu)
        return CU_OUT_OF_MEMORY;
    gpu->run = RUN_OF_NONE;
    if (status == ALLOCSIM_REFUSED)
        return CU_OUT_OF_MEMORY;
    gpu->inside->fail(gpu->device, status, NULL, error_text(&(struct allocsim_error){""}, status));
    return gpu->sticky = CU_UNKNOWN;
}

void gpu_join_run(struct gpu *gpu, enum call_run run)
{
    gpu->inside->continue_call(gpu->device, gpu->run == run);
    if (gpu->run != run)
        gpu->bytes_in_run = 0;
    gpu->run = run;
}

void *object_new(size_t size)
{
    void *object = calloc(1, size);

    runtime.objects += object != NULL;
    return object;
}

void object_delete(void *object)
{
    runtime.objects--;
    free(object);
}

/* Aligned like the pointers that real ones are: PyTorch keeps a tag in the low bits. */
uint64_t object_name(void)
{
    return ++names_made << 8;
}
