/* CUDA's names for what is simulated. Most calls of the runtime API have a twin in the driver's. */
#include <stdio.h>

#include "sim/runtime/runtime.h"

enum {
    CUDA_VERSION = 13000
};

static _Thread_local cu_result last_error;

cu_result last_error_note(cu_result result)
{
    if (result != CU_OK && result != CU_NOT_READY)
        last_error = result;
    return result;
}

void last_error_forget(void)
{
    last_error = CU_OK;
}

static cu_result take_last_error(const struct gpu *gpu, bool clears)
{
    cu_result result = gpu && gpu->sticky ? gpu->sticky : last_error;

    if (clears)
        last_error = CU_OK;
    return result;
}

static cu_result describe_capture(struct gpu *gpu, cu_stream stream, unsigned *status, uint64_t *id,
                                  bool wants_nodes)
{
    CU_TRY(capture_status(gpu, stream, status, id));
    return wants_nodes && *status == CU_CAPTURING ? gpu_unsimulated(gpu, " for a graph's nodes")
                                                  : CU_OK;
}

static cu_result select_device(int device)
{
    CU_TRY(device_check(device));
    return context_set(context_of(device));
}

static cu_result give_priorities(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return CU_OK;
}

static cu_result give_name(char *name, int size, int device)
{
    CU_TRY(device_check(device));
    snprintf(name, (size_t)size, "%s", SIMULATED_GPU);
    return CU_OK;
}

#define GIVE(place, value) (cu_result)((place) ? (*(place) = (value), CU_OK) : CU_INVALID_VALUE)
#define GIVE_FOR(device, place, value) \
    (device_check(device) == CU_OK ? GIVE(place, value) : CU_INVALID_DEVICE)

/* Whether a call needs a run to be going on. */
#define IN_RUN true
#define ALWAYS false
/* With no run there is nothing to wait for or to free, as a global's destructor may find. */
#define IF_RUNNING(work) (!gpu ? CU_OK : gpu->sticky ? gpu->sticky : (work))

#define DEFINE(name, after, when, work, ...)           \
    CUDA_ENTRY cu_result name(__VA_ARGS__);            \
    cu_result name(__VA_ARGS__)                        \
    {                                                  \
        return after(RUNTIME_CALL(#name, when, work)); \
    }
#define DRIVER(name, ...) DEFINE(name, , __VA_ARGS__)
#define RUNTIME(name, ...) DEFINE(name, last_error_note, __VA_ARGS__)
#define BOTH(driver, runtime, ...) DRIVER(driver, __VA_ARGS__) RUNTIME(runtime, __VA_ARGS__)

/* For one that takes a `stream`. Code built for a default stream in each thread calls NAME_ptsz. */
#define IN_THREAD(work) (stream = stream ? stream : CU_THREAD_STREAM, work)
#define ON_STREAM(driver, runtime, when, work, ...) \
    BOTH(driver, runtime, when, work, __VA_ARGS__)  \
    BOTH(driver##_ptsz, runtime##_ptsz, when, IN_THREAD(work), __VA_ARGS__)

/* Later releases add parameters at the end of some calls. Those that are not listed go unused. */
/* clang-format off */

/* Devices and contexts */
DRIVER(cuInit, IN_RUN, flags ? CU_INVALID_VALUE : CU_OK, unsigned flags)
BOTH(cuDriverGetVersion, cudaDriverGetVersion, ALWAYS, GIVE(version, CUDA_VERSION), int *version)
RUNTIME(cudaRuntimeGetVersion, ALWAYS, GIVE(version, CUDA_VERSION), int *version)
BOTH(cuDeviceGetCount, cudaGetDeviceCount, ALWAYS, GIVE(count, runtime.device_count), int *count)
DRIVER(cuDeviceGet, ALWAYS, GIVE_FOR(ordinal, device, ordinal), int *device, int ordinal)
DRIVER(cuDeviceGetName, ALWAYS, give_name(name, size, device), char *name, int size, int device)
DRIVER(cuDeviceTotalMem_v2, IN_RUN, GIVE_FOR(device, total, gpu->device->total),
       size_t *total, int device)
BOTH(cuDeviceGetAttribute, cudaDeviceGetAttribute, IN_RUN,
     device_attribute(gpu, value, attribute, device), int *value, unsigned attribute, int device)
RUNTIME(cudaGetDeviceProperties, IN_RUN, device_properties(gpu, out, device), void *out, int device)
RUNTIME(cudaGetDeviceProperties_v2, IN_RUN, device_properties(gpu, out, device),
        void *out, int device)
BOTH(cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer, ALWAYS, GIVE_FOR(peer, can, device != peer),
     int *can, int device, int peer)
RUNTIME(cudaSetDevice, ALWAYS, select_device(device), int device)
RUNTIME(cudaGetDevice, ALWAYS, GIVE(device, context_device()), int *device)
DRIVER(cuDevicePrimaryCtxRetain, ALWAYS, GIVE_FOR(device, context, context_of(device)),
       cu_context *context, int device)
DRIVER(cuDevicePrimaryCtxRelease_v2, ALWAYS, device_check(device), int device)
DRIVER(cuCtxGetCurrent, ALWAYS, GIVE(context, context_current()), cu_context *context)
DRIVER(cuCtxSetCurrent, ALWAYS, context_set(context), cu_context context)
DRIVER(cuCtxPushCurrent_v2, ALWAYS, context_push(gpu, context), cu_context context)
DRIVER(cuCtxPopCurrent_v2, ALWAYS, context_pop(context), cu_context *context)
DRIVER(cuCtxGetDevice, ALWAYS,
       context_current() ? GIVE(device, context_device()) : CU_INVALID_CONTEXT, int *device)
BOTH(cuCtxSynchronize, cudaDeviceSynchronize, ALWAYS, IF_RUNNING(streams_synchronize(gpu)), void)

/* Errors and entry points */
DRIVER(cudaGetLastError, ALWAYS, take_last_error(gpu, true), void)
DRIVER(cudaPeekAtLastError, ALWAYS, take_last_error(gpu, false), void)
DRIVER(cuGetErrorName, ALWAYS, (*text = code_name(code, true)) ? CU_OK : CU_INVALID_VALUE,
       cu_result code, const char **text)
DRIVER(cuGetErrorString, ALWAYS, (*text = code_text(code)) ? CU_OK : CU_INVALID_VALUE,
       cu_result code, const char **text)
DRIVER(cuGetProcAddress, ALWAYS, ((void)version, entry_point(symbol, function, flags, NULL)),
       const char *symbol, void **function, int version, uint64_t flags)
DRIVER(cuGetProcAddress_v2, ALWAYS,
       ((void)version, entry_point(symbol, function, flags, status)),
       const char *symbol, void **function, int version, uint64_t flags, unsigned *status)
RUNTIME(cudaGetDriverEntryPointByVersion, ALWAYS,
        ((void)version, entry_point(symbol, function, flags, status)),
        const char *symbol, void **function, unsigned version, uint64_t flags, unsigned *status)
/* CUDA 11 passes no status, so none can be written. Callers look at the function. */
RUNTIME(cudaGetDriverEntryPoint, ALWAYS, entry_point(symbol, function, flags, NULL),
        const char *symbol, void **function, uint64_t flags)

/* Plain memory */
DRIVER(cuMemAlloc_v2, IN_RUN, memory_alloc(gpu, address, size), cu_pointer *address, size_t size)
RUNTIME(cudaMalloc, IN_RUN, size ? memory_alloc(gpu, address, size) : GIVE(address, 0),
        cu_pointer *address, size_t size)
BOTH(cuMemFree_v2, cudaFree, ALWAYS, IF_RUNNING(memory_free(gpu, address)), cu_pointer address)
BOTH(cuMemGetInfo_v2, cudaMemGetInfo, IN_RUN, memory_info(gpu, available, total),
     size_t *available, size_t *total)

/* Virtual memory */
DRIVER(cuMemGetAllocationGranularity, IN_RUN, pages_granularity(gpu, size, properties, option),
       size_t *size, const cu_handle_properties *properties, unsigned option)
DRIVER(cuMemAddressReserve, IN_RUN,
       ((void)hint, pages_reserve(gpu, address, size, alignment, flags)),
       cu_pointer *address, size_t size, size_t alignment, cu_pointer hint,
       unsigned long long flags)
DRIVER(cuMemAddressFree, IN_RUN, pages_unreserve(gpu, address, size),
       cu_pointer address, size_t size)
DRIVER(cuMemCreate, IN_RUN, pages_create(gpu, made, size, properties, flags),
       cu_handle *made, size_t size, const cu_handle_properties *properties,
       unsigned long long flags)
DRIVER(cuMemRelease, IN_RUN, pages_release(gpu, handle), cu_handle handle)
DRIVER(cuMemMap, IN_RUN, pages_map(gpu, address, size, offset, handle, flags),
       cu_pointer address, size_t size, size_t offset, cu_handle handle, unsigned long long flags)
DRIVER(cuMemSetAccess, IN_RUN, pages_set_access(gpu, address, size, access, count),
       cu_pointer address, size_t size, const cu_access *access, size_t count)
DRIVER(cuMemUnmap, IN_RUN, pages_unmap(gpu, address, size), cu_pointer address, size_t size)

/* Stream-ordered memory */
BOTH(cuMemPoolCreate, cudaMemPoolCreate, IN_RUN, pool_create(gpu, made, properties),
     cu_pool *made, const cu_pool_properties *properties)
BOTH(cuMemPoolDestroy, cudaMemPoolDestroy, IN_RUN, pool_destroy(gpu, pool), cu_pool pool)
BOTH(cuDeviceGetDefaultMemPool, cudaDeviceGetDefaultMemPool, IN_RUN,
     pool_default(gpu, pool, device), cu_pool *pool, int device)
BOTH(cuDeviceGetMemPool, cudaDeviceGetMemPool, IN_RUN, pool_default(gpu, pool, device),
     cu_pool *pool, int device)
BOTH(cuMemPoolSetAttribute, cudaMemPoolSetAttribute, IN_RUN, pool_set(gpu, pool, attribute, value),
     cu_pool pool, unsigned attribute, void *value)
BOTH(cuMemPoolGetAttribute, cudaMemPoolGetAttribute, IN_RUN, pool_get(gpu, pool, attribute, value),
     cu_pool pool, unsigned attribute, void *value)
BOTH(cuMemPoolTrimTo, cudaMemPoolTrimTo, IN_RUN, pool_trim(gpu, pool, kept),
     cu_pool pool, size_t kept)
ON_STREAM(cuMemAllocAsync, cudaMallocAsync, IN_RUN, pool_alloc(gpu, address, size, NULL, stream),
          cu_pointer *address, size_t size, cu_stream stream)
ON_STREAM(cuMemAllocFromPoolAsync, cudaMallocFromPoolAsync, IN_RUN,
          pool_alloc(gpu, address, size, pool, stream),
          cu_pointer *address, size_t size, cu_pool pool, cu_stream stream)
ON_STREAM(cuMemFreeAsync, cudaFreeAsync, IN_RUN, pool_release(gpu, address, stream),
          cu_pointer address, cu_stream stream)

/* Streams */
RUNTIME(cudaStreamCreate, ALWAYS, stream_create(gpu, made, 0, 0), cu_stream *made)
BOTH(cuStreamCreate, cudaStreamCreateWithFlags, ALWAYS, stream_create(gpu, made, flags, 0),
     cu_stream *made, unsigned flags)
BOTH(cuStreamCreateWithPriority, cudaStreamCreateWithPriority, ALWAYS,
     stream_create(gpu, made, flags, priority), cu_stream *made, unsigned flags, int priority)
ON_STREAM(cuStreamGetFlags, cudaStreamGetFlags, ALWAYS, stream_describe(gpu, stream, flags, NULL),
          cu_stream stream, unsigned *flags)
ON_STREAM(cuStreamGetPriority, cudaStreamGetPriority, ALWAYS,
          stream_describe(gpu, stream, NULL, priority), cu_stream stream, int *priority)
BOTH(cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange, ALWAYS,
     give_priorities(least, greatest), int *least, int *greatest)
BOTH(cuStreamDestroy_v2, cudaStreamDestroy, ALWAYS, stream_destroy(gpu, stream), cu_stream stream)
ON_STREAM(cuStreamQuery, cudaStreamQuery, IN_RUN, stream_query(gpu, stream), cu_stream stream)
ON_STREAM(cuStreamSynchronize, cudaStreamSynchronize, ALWAYS,
          IF_RUNNING(stream_synchronize(gpu, stream)), cu_stream stream)
ON_STREAM(cuStreamWaitEvent, cudaStreamWaitEvent, IN_RUN, stream_wait(gpu, stream, event, flags),
          cu_stream stream, cu_event event, unsigned flags)
ON_STREAM(cuStreamGetId, cudaStreamGetId, ALWAYS, stream_number(gpu, stream, id),
          cu_stream stream, uint64_t *id)

/* Capture */
ON_STREAM(cuStreamBeginCapture_v2, cudaStreamBeginCapture, IN_RUN,
          capture_begin(gpu, stream, mode), cu_stream stream, unsigned mode)
ON_STREAM(cuStreamEndCapture, cudaStreamEndCapture, IN_RUN, capture_end(gpu, stream, graph),
          cu_stream stream, void **graph)
BOTH(cuGraphDestroy, cudaGraphDestroy, ALWAYS, graph ? CU_OK : CU_INVALID_VALUE, void *graph)
ON_STREAM(cuStreamIsCapturing, cudaStreamIsCapturing, ALWAYS,
          capture_status(gpu, stream, status, NULL), cu_stream stream, unsigned *status)
ON_STREAM(cuStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v2, ALWAYS,
          describe_capture(gpu, stream, status, id, graph || nodes),
          cu_stream stream, unsigned *status, uint64_t *id, void *graph, void *nodes)
/* CUDA 11 ends this call at the ID, so what later ones pass after it cannot be looked at. */
ON_STREAM(cuStreamGetCaptureInfo_v3, cudaStreamGetCaptureInfo, ALWAYS,
          capture_status(gpu, stream, status, id), cu_stream stream, unsigned *status, uint64_t *id)
BOTH(cuThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode, ALWAYS,
     capture_exchange_mode(mode), unsigned *mode)

/* Events */
RUNTIME(cudaEventCreate, ALWAYS, event_create(gpu, made, 0), cu_event *made)
BOTH(cuEventCreate, cudaEventCreateWithFlags, ALWAYS, event_create(gpu, made, flags),
     cu_event *made, unsigned flags)
BOTH(cuEventDestroy_v2, cudaEventDestroy, ALWAYS, event_destroy(gpu, event), cu_event event)
ON_STREAM(cuEventRecord, cudaEventRecord, IN_RUN, event_record(gpu, event, stream),
          cu_event event, cu_stream stream)
ON_STREAM(cuEventRecordWithFlags, cudaEventRecordWithFlags, IN_RUN,
          flags ? gpu_unsimulated(gpu, " with flags") : event_record(gpu, event, stream),
          cu_event event, cu_stream stream, unsigned flags)
BOTH(cuEventQuery, cudaEventQuery, IN_RUN, event_query(gpu, event), cu_event event)
BOTH(cuEventSynchronize, cudaEventSynchronize, IN_RUN, event_synchronize(gpu, event),
     cu_event event)

/* NVML, which PyTorch asks who else holds memory when it runs out. No one does. */
DRIVER(nvmlInit_v2, ALWAYS, CU_OK, void)
DRIVER(nvmlDeviceGetHandleByPciBusId_v2, ALWAYS, ((void)bus, GIVE(device, context_of(0))),
       const char *bus, void **device)
DRIVER(nvmlDeviceGetComputeRunningProcesses, ALWAYS, ((void)device, GIVE(count, 0)),
       void *device, unsigned *count)

/* clang-format on */

CUDA_ENTRY const char *cudaGetErrorName(cu_result code);
CUDA_ENTRY const char *cudaGetErrorString(cu_result code);

const char *cudaGetErrorName(cu_result code)
{
    return code_name(code, false) ? code_name(code, false) : "unrecognized error code";
}

const char *cudaGetErrorString(cu_result code)
{
    return code_text(code) ? code_text(code) : "unrecognized error code";
}
