/* What CUDA tells of devices, contexts and its own error codes. */
#include "sim/runtime/runtime.h"

#include <limits.h>

#define FIRST_CONTEXT 0x100

enum {
    MOST_PUSHES = 64,
    MAJOR = 9,
    MINOR = 0,
    WARP_SIZE = 32,
    TEXTURE_ALIGNMENT = 512,
    TEXTURE_PITCH_ALIGNMENT = 32
};

static _Thread_local cu_context current, pushed_aside[MOST_PUSHES];
static _Thread_local size_t pushes;

cu_context context_of(int device)
{
    return (cu_context)(uintptr_t)(FIRST_CONTEXT + device);
}

cu_context context_current(void)
{
    return current;
}

int context_device(void)
{
    if (!current)
        current = context_of(0);
    return (int)((uintptr_t)current - FIRST_CONTEXT);
}

cu_result context_set(cu_context context)
{
    if (context && (uintptr_t)context - FIRST_CONTEXT >= (uintptr_t)runtime.device_count)
        return CU_INVALID_CONTEXT;
    current = context;
    return CU_OK;
}

cu_result context_push(struct gpu *gpu, cu_context context)
{
    cu_context before = current;

    if (!context)
        return CU_INVALID_VALUE;
    if (pushes == MOST_PUSHES)
        return gpu_unsimulated(gpu, " so often without a pop");
    CU_TRY(context_set(context));
    pushed_aside[pushes++] = before;
    return CU_OK;
}

cu_result context_pop(cu_context *popped)
{
    if (!current)
        return CU_INVALID_CONTEXT;
    if (popped)
        *popped = current;
    current = pushes ? pushed_aside[--pushes] : NULL;
    return CU_OK;
}

cu_result device_check(int device)
{
    return device >= 0 && device < runtime.device_count ? CU_OK : CU_INVALID_DEVICE;
}

cu_result device_attribute(struct gpu *gpu, int *value, unsigned attribute, int device)
{
    static const struct {
        unsigned attribute;
        int value;
    } fixed[] = {
        {CU_MAX_PITCH, INT_MAX},
        {CU_WARP_SIZE, WARP_SIZE},
        {CU_TEXTURE_ALIGNMENT, TEXTURE_ALIGNMENT},
        {CU_TEXTURE_PITCH_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT},
        {CU_UNIFIED_ADDRESSING, 1},
        {CU_MAJOR, MAJOR},
        {CU_MINOR, MINOR},
        {CU_HAS_MANAGED, 0},
        {CU_HAS_FILE_HANDLES, 0},
        {CU_HAS_MAPPED_RDMA, 0},
        {CU_HAS_RDMA, 0},
        {CU_POOL_HANDLE_TYPES, 0},
        {CU_HAS_FABRIC, 0},
    };

    CU_TRY(device_check(device));
    if (attribute == CU_HAS_MAPPING || attribute == CU_HAS_POOLS) {
        *value = (gpu->device->capabilities & ALLOCSIM_CAN_MAP) != 0;
        return CU_OK;
    }
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (fixed[i].attribute == attribute) {
            *value = fixed[i].value;
            return CU_OK;
        }
    }

    struct allocsim_error which;
    error_set(&which, " for attribute %u", attribute);
    return gpu_unsimulated(gpu, which.message);
}

cu_result device_properties(struct gpu *gpu, void *properties, int device)
{
    CU_TRY(device_check(device));
    *(struct cu_device_properties *)properties =
        (struct cu_device_properties){.name = SIMULATED_GPU,
                                      .total = gpu->device->total,
                                      .warp_size = WARP_SIZE,
                                      .max_pitch = INT_MAX,
                                      .major = MAJOR,
                                      .minor = MINOR,
                                      .texture_alignment = TEXTURE_ALIGNMENT,
                                      .texture_pitch_alignment = TEXTURE_PITCH_ALIGNMENT};
    return CU_OK;
}

static const struct code {
    cu_result code;
    const char *names[2]; /* the runtime's, and the driver's */
    const char *text;
} codes[] = {
    {CU_OK, {"cudaSuccess", "CUDA_SUCCESS"}, "no error"},
    {CU_INVALID_VALUE, {"cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE"}, "invalid argument"},
    {CU_OUT_OF_MEMORY, {"cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY"}, "out of memory"},
    {CU_NO_DEVICE,
     {"cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE"},
     "the simulated GPU exists only from the adapter's create to its destroy"},
    {CU_INVALID_DEVICE,
     {"cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE"},
     "invalid device ordinal"},
    {CU_INVALID_CONTEXT,
     {"cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT"},
     "invalid device context"},
    {CU_INVALID_HANDLE,
     {"cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE"},
     "invalid resource handle"},
    {CU_NOT_READY, {"cudaErrorNotReady", "CUDA_ERROR_NOT_READY"}, "device not ready"},
    {CU_NOT_SUPPORTED,
     {"cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED"},
     "operation not supported"},
    {CU_ILLEGAL_STATE,
     {"cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE"},
     "the call comes in the wrong state"},
    {CU_NOT_IN_CAPTURE,
     {"cudaErrorStreamCaptureUnsupported", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
     "not allowed during a capture"},
    {CU_CAPTURE_SPOILT,
     {"cudaErrorStreamCaptureInvalidated", "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
     "an earlier error spoilt the capture"},
    {CU_CAPTURE_UNMATCHED,
     {"cudaErrorStreamCaptureUnmatched", "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED"},
     "the capture began on another stream"},
    {CU_CAPTURE_ISOLATED,
     {"cudaErrorStreamCaptureIsolation", "CUDA_ERROR_STREAM_CAPTURE_ISOLATION"},
     "a capture cannot wait for work outside it"},
    {CU_CAPTURED_EVENT,
     {"cudaErrorCapturedEvent", "CUDA_ERROR_CAPTURED_EVENT"},
     "the event was recorded during a capture"},
    {CU_UNKNOWN, {"cudaErrorUnknown", "CUDA_ERROR_UNKNOWN"}, "unknown error"},
};

static const struct code *find_code(cu_result code)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].code == code)
            return &codes[i];
    return NULL;
}

const char *code_name(cu_result code, bool of_driver)
{
    return find_code(code) ? find_code(code)->names[of_driver] : NULL;
}

const char *code_text(cu_result code)
{
    return find_code(code) ? find_code(code)->text : NULL;
}
