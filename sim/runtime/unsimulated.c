/*
 * Calls that are not simulated. A library must find all that it imports or looks up before it
 * runs, so these exist, and end the run with their name if they are called.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "sim/runtime/runtime.h"

static cu_result fail(const char *name)
{
    cu_result result = RUNTIME_CALL(name, false, gpu_unsimulated(gpu, ""));

    return strncmp(name, "cuda", 4) == 0 ? last_error_note(result) : result;
}

/* Those that allocators are seen to import. Any other is named when its library fails to load. */
/* clang-format off */
#define IMPORTED(X) \
    X(__cudaGetKernel) X(__cudaLaunchKernel) X(__cudaLaunchKernel_ptsz) \
    X(__cudaPopCallConfiguration) X(__cudaPushCallConfiguration) X(__cudaInitModule) \
    X(cudaLaunchKernel_ptsz) X(cudaLaunchKernelExC) \
    X(cudaFuncGetAttributes) X(cudaFuncSetAttribute) X(cudaGetSymbolAddress) \
    X(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) \
    X(cudaProfilerStart) X(cudaProfilerStop) X(cudaSetDeviceFlags) X(cudaGetDeviceFlags) \
    X(cudaDeviceGetLimit) X(cudaDeviceSetLimit) X(cudaMemAdvise_v2) X(cudaMemPrefetchAsync_v2) \
    X(cudaMemcpy2D) X(cudaMemcpy2DAsync) X(cudaMemcpyPeer) X(cudaMemcpy_ptds) \
    X(cudaMemcpyAsync_ptsz) X(cudaMemset_ptds) X(cudaMemsetAsync_ptsz) \
    X(cuCtxCreate_v2) X(cuCtxCreate_v4) X(cuCtxDestroy_v2) X(cuDevicePrimaryCtxGetState) \
    X(cuMemAllocHost_v2) X(cuMemsetD8_v2) X(cuMemsetD8Async) X(cuMemsetD32_v2) \
    X(cuGetExportTable) X(cuLaunchKernel) X(cuMemAllocManaged) X(cuMemAllocPitch_v2) \
    X(cuMemExportToShareableHandle) X(cuMemFreeHost) X(cuMemGetAddressRange_v2) X(cuMemHostAlloc) \
    X(cuMemImportFromShareableHandle) X(cuMemRetainAllocationHandle) X(cuMemcpy3DAsync_v2) \
    X(cuMemcpyDtoDAsync_v2) X(cuMemcpyDtoH_v2) X(cuMemcpyHtoD_v2) X(cuMemsetD32Async) \
    X(cuModuleGetFunction) X(cuModuleGetGlobal_v2) X(cuModuleLoadData) X(cuModuleUnload) \
    X(cuMulticastAddDevice) X(cuMulticastBindMem) X(cuMulticastCreate) X(cuPointerGetAttribute) \
    X(cuStreamWriteValue32) X(cuStreamWriteValue32_v2) X(cudaDeviceDisablePeerAccess) \
    X(cudaDeviceEnablePeerAccess) X(cudaDeviceGetPCIBusId) X(cudaDeviceReset) \
    X(cudaDeviceSetMemPool) X(cudaEventElapsedTime) X(cudaEventElapsedTime_v2) X(cudaFreeHost) \
    X(cudaGraphNodeGetDependencies) X(cudaGraphNodeGetDependencies_v2) X(cudaHostAlloc) \
    X(cudaHostGetDevicePointer) X(cudaHostRegister) X(cudaHostUnregister) \
    X(cudaIpcCloseMemHandle) X(cudaIpcGetEventHandle) X(cudaIpcGetMemHandle) \
    X(cudaIpcOpenEventHandle) X(cudaIpcOpenMemHandle) X(cudaLaunchHostFunc) X(cudaLaunchKernel) \
    X(cudaMallocHost) X(cudaMallocManaged) X(cudaMallocPitch) X(cudaMemAdvise) \
    X(cudaMemPoolSetAccess) X(cudaMemPrefetchAsync) X(cudaMemcpy) X(cudaMemcpyAsync) \
    X(cudaMemcpyPeerAsync) X(cudaMemset) X(cudaMemsetAsync) X(cudaPointerGetAttributes) \
    X(cudaStreamAddCallback) \
    X(nvmlDeviceGetGpuFabricInfoV) X(nvmlDeviceGetNvLinkRemoteDeviceType) \
    X(nvmlDeviceGetNvLinkRemotePciInfo_v2) X(nvmlSystemGetCudaDriverVersion_v2)
/* clang-format on */

#define DEFINE_IMPORTED(name)        \
    CUDA_ENTRY cu_result name(void); \
    cu_result name(void)             \
    {                                \
        return fail(#name);          \
    }
IMPORTED(DEFINE_IMPORTED)

/* What nvcc adds to each of its files runs as they are loaded, and only tells of their kernels. */
#define DEFINE_IGNORED(name)     \
    CUDA_ENTRY void *name(void); \
    void *name(void)             \
    {                            \
        return NULL;             \
    }
DEFINE_IGNORED(__cudaRegisterFatBinary)
DEFINE_IGNORED(__cudaRegisterFatBinaryEnd)
DEFINE_IGNORED(__cudaRegisterFunction)
DEFINE_IGNORED(__cudaRegisterVar)
DEFINE_IGNORED(__cudaUnregisterFatBinary)

/* Spare functions, each of which takes on the name that it is first looked up by. */
#define EIGHT(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define SPARES(X) \
    EIGHT(X, 00)  \
    EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)

static char spare_names[0100][64];

#define DEFINE_SPARE(number)              \
    static cu_result spare_##number(void) \
    {                                     \
        return fail(spare_names[number]); \
    }
#define LIST_SPARE(number) spare_##number,
SPARES(DEFINE_SPARE)

static void *take_spare(const char *symbol)
{
    static cu_result (*const spares[])(void) = {SPARES(LIST_SPARE)};
    size_t i = 0;
    void *function;

    /* The last one stands for all that come too late. */
    while (i + 1 < COUNT_OF(spares) && spare_names[i][0] && strcmp(spare_names[i], symbol) != 0)
        i++;
    snprintf(spare_names[i], sizeof spare_names[i], "%s",
             i + 1 < COUNT_OF(spares) ? symbol : "a function of the driver");
    memcpy(&function, &spares[i], sizeof function);
    return function;
}

cu_result entry_point(const char *symbol, void **function, uint64_t flags, unsigned *status)
{
    static const char *const endings[] = {"_v2_ptsz", "_ptsz", "_v2", ""};
    char name[128];
    Dl_info own;

    if (!symbol || !function)
        return CU_INVALID_VALUE;

    void *library =
        dladdr(spare_names, &own) ? dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!library)
        return CU_UNKNOWN;
    *function = NULL;
    for (size_t i = flags == CU_FOR_THREAD_STREAMS ? 0 : 2; i < COUNT_OF(endings) && !*function;
         i++) {
        snprintf(name, sizeof name, "%s%s", symbol, endings[i]);
        *function = dlsym(library, name);
    }
    if (!*function)
        *function = take_spare(symbol);
    dlclose(library);
    if (status)
        *status = 0;
    return CU_OK;
}
