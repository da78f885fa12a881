/*
 * Makes the calls that allocators make, right and wrong, and prints each with its result. A real
 * GPU and the simulated runtime must print the same.
 *
 *     calls_program LIBCUDA LIBCUDART [GROUP]     without a group, it lists them
 *
 * Left out is what CUDA leaves undefined, such as using a destroyed event, or to chance, such as
 * whether work has finished yet, or whether the driver owns the addresses beyond a reservation.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "sim/runtime/codes.h"

#define PAGE (2 * MIB)
#define TOO_MUCH (1024 * GIB)

static void *driver, *runtime;
static const cu_handle_properties on_device = {.type = CU_PINNED, .location = {CU_ON_DEVICE, 0}};
static const cu_pool_properties pool_on_device = {.type = CU_PINNED, .location = {CU_ON_DEVICE, 0}};
static const cu_access access = {{CU_ON_DEVICE, 0}, CU_READ_WRITE};

/* Every parameter of these calls is passed in a register of its own, whatever its type. */
typedef uintptr_t any_call(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static any_call *find(const char *name)
{
    void *symbol = dlsym(strncmp(name, "cuda", 4) == 0 ? runtime : driver, name);
    any_call *function;

    if (!symbol) {
        printf("%s is missing\n", name);
        exit(1);
    }
    memcpy(&function, &symbol, sizeof function);
    return function;
}

#define WORDS(a, b, c, d, e, ...) \
    (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e)
#define INVOKE(name, ...) find(#name)(WORDS(__VA_ARGS__, 0, 0, 0, 0, 0))
#define CALL(name, ...) \
    printf("%s(%s) = %u\n", #name, #__VA_ARGS__, (cu_result)INVOKE(name, __VA_ARGS__))
#define CALL_BARE(name) printf("%s() = %u\n", #name, (cu_result)INVOKE(name, 0))
#define SHOW(value) printf("    %s is %llu\n", #value, (unsigned long long)(value))

static void devices(void)
{
    int device = -1, value = 0, least = -1, greatest = 0;
    struct {
        struct cu_device_properties start;
        char rest[1024];
    } properties = {0};
    size_t available = 0, total = 0;

    CALL(cudaGetDevice, &device);
    SHOW(device);
    CALL(cudaSetDevice, 99);
    CALL(cudaSetDevice, -1);
    CALL(cuDeviceGet, &device, 99);
    CALL(cuInit, 1);
    CALL(cudaDeviceCanAccessPeer, &value, 0, 0);
    SHOW(value);
    CALL(cudaDeviceGetAttribute, &value, CU_HAS_POOLS, 0);
    SHOW(value);
    CALL(cudaDeviceGetAttribute, &value, CU_TEXTURE_ALIGNMENT, 0);
    SHOW(value);
    CALL(cudaDeviceGetAttribute, &value, CU_HAS_POOLS, 99);
    CALL(cudaDeviceGetStreamPriorityRange, &least, &greatest);
    SHOW(least == 0 && greatest < 0);
    CALL(cudaGetDeviceProperties, &properties, 0);
    CALL(cudaMemGetInfo, &available, &total);
    SHOW(available <= total && total == properties.start.total);
    CALL(cuCtxSetCurrent, NULL);
    CALL(cuCtxGetDevice, &device);
    CALL(cudaSetDevice, 0);
    CALL(cuCtxGetDevice, &device);
}

static void errors(void)
{
    static const cu_result codes[] = {0,   1,   2,   100, 101, 201, 400, 401,
                                      600, 801, 900, 901, 903, 905, 907, 999};
    const char *name = "";
    void *pointer, *function = NULL;
    unsigned found = 9;

    CALL(cudaMalloc, &pointer, TOO_MUCH);
    CALL(cudaMalloc, &pointer, 1);
    CALL_BARE(cudaPeekAtLastError);
    CALL_BARE(cudaGetLastError);
    CALL_BARE(cudaGetLastError);
    CALL(cuMemAlloc_v2, &pointer, TOO_MUCH);
    CALL_BARE(cudaGetLastError);
    CALL(cudaMalloc, &pointer, TOO_MUCH);
    CALL(cudaSetDevice, 99);
    CALL_BARE(cudaGetLastError);
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        INVOKE(cuGetErrorName, codes[i], &name);
        printf("%u is %s and %s\n", codes[i], name, (char *)INVOKE(cudaGetErrorName, codes[i]));
    }
    puts((char *)INVOKE(cudaGetErrorString, CU_OUT_OF_MEMORY));
    CALL(cuGetErrorName, 12345, &name);
    CALL(cuGetProcAddress_v2, "cuMemCreate", &function, 12000, 0, &found);
    SHOW(function && found == 0);
    CALL(cudaGetDriverEntryPointByVersion, "cuMemAlloc", &function, 12000, 0, &found);
    SHOW(function && found == 0);
}

static void plain(void)
{
    cu_pointer small = 0, large = 0, none = 1;
    size_t before = 0, after = 0, total;

    CALL(cudaMalloc, &small, 1);
    SHOW(small % 512);
    CALL(cudaMemGetInfo, &before, &total);
    CALL(cudaMalloc, &large, 5 * MIB);
    CALL(cudaMemGetInfo, &after, &total);
    SHOW(large % PAGE);
    SHOW(before - after >= 5 * MIB);
    CALL(cudaMalloc, &none, 0);
    SHOW(none);
    CALL(cuMemAlloc_v2, &none, 0);
    CALL(cudaMalloc, NULL, 1);
    CALL(cudaMalloc, &none, SIZE_MAX);
    none = 1;
    CALL(cudaMalloc, &none, TOO_MUCH);
    SHOW(none);
    none = 1;
    CALL(cuMemAlloc_v2, &none, TOO_MUCH);
    SHOW(none);
    CALL(cudaFree, NULL);
    CALL(cuMemFree_v2, 0);
    CALL(cudaFree, large + 512);
    CALL(cudaFree, large);
    CALL(cudaFree, large);
    CALL(cuMemFree_v2, small);
    CALL(cuMemFree_v2, small);
}

static void reservations(void)
{
    cu_pointer range = 0, other;
    cu_handle handle;
    size_t page = 0;

    CALL(cuMemGetAllocationGranularity, &page, &on_device, CU_LEAST_GRANULARITY);
    SHOW(page);
    CALL(cuMemAddressReserve, &other, 0, 0, 0, 0);
    CALL(cuMemAddressReserve, &other, 1000, 0, 0, 0);
    CALL(cuMemAddressReserve, &other, PAGE, 3, 0, 0);
    CALL(cuMemAddressReserve, &other, PAGE, 0, 0, 1);
    CALL(cuMemAddressReserve, &range, 8 * PAGE, PAGE, 0, 0);
    SHOW(range % PAGE);
    CALL(cudaFree, range);
    CALL(cuMemAddressFree, range, PAGE);
    CALL(cuMemAddressFree, range + PAGE, 7 * PAGE);
    CALL(cuMemAddressFree, range, 8 * PAGE);
    CALL(cuMemAddressFree, range, 8 * PAGE);
    CALL(cuMemCreate, &handle, 0, &on_device, 0);
    CALL(cuMemCreate, &handle, 1000, &on_device, 0);
    CALL(cuMemCreate, &handle, PAGE, &on_device, 1);
    CALL(cuMemCreate, &handle, PAGE, &(cu_handle_properties){0}, 0);
    CALL(cuMemCreate, &handle, TOO_MUCH, &on_device, 0);
    CALL(cuMemRelease, 0);
}

static void mappings(void)
{
    cu_pointer range = 0;
    cu_handle one = 0, two = 0;

    CALL(cuMemAddressReserve, &range, 8 * PAGE, 0, 0, 0);
    CALL(cuMemCreate, &one, PAGE, &on_device, 0);
    CALL(cuMemCreate, &two, 2 * PAGE, &on_device, 0);
    CALL(cuMemMap, range, PAGE, PAGE, two, 0);
    CALL(cuMemMap, range + 4096, PAGE, 0, one, 0);
    CALL(cuMemMap, range, PAGE, 0, one, 1);
    CALL(cuMemMap, range, PAGE, 0, one, 0);
    CALL(cuMemMap, range, PAGE, 0, one, 0);
    CALL(cuMemMap, range + PAGE, 2 * PAGE, 0, two, 0);
    CALL(cuMemMap, range + 4 * PAGE, PAGE, 0, one, 0);
    CALL(cuMemSetAccess, range, 3 * PAGE, &access, 1);
    CALL(cuMemSetAccess, range, 4 * PAGE, &access, 1);
    CALL(cuMemSetAccess, range, 2 * PAGE, &access, 1);
    CALL(cuMemSetAccess, range, PAGE, NULL, 0);
    CALL(cuMemUnmap, range + PAGE, PAGE);
    CALL(cuMemUnmap, range + 2 * PAGE, PAGE);
    CALL(cuMemRelease, two);
    CALL(cuMemUnmap, range, 3 * PAGE);
    CALL(cuMemUnmap, range + 4 * PAGE, PAGE);
    CALL(cuMemRelease, one);
    CALL(cuMemAddressFree, range, 8 * PAGE);
}

/* Each has a range to itself, so that one that CUDA lets pass changes no other's result. */
static void odd_mappings(void)
{
    cu_pointer ranges[6] = {0};
    cu_handle one = 0, two = 0;

    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        INVOKE(cuMemAddressReserve, &ranges[i], 4 * PAGE);
    CALL(cuMemCreate, &two, 2 * PAGE, &on_device, 0);
    CALL(cuMemMap, ranges[0], PAGE, 0, two, 0);
    CALL(cuMemMap, ranges[1], 3 * PAGE, 0, two, 0);
    CALL(cuMemUnmap, ranges[2], PAGE);
    CALL(cuMemUnmap, ranges[2], 0);
    CALL(cuMemMap, ranges[3], 2 * PAGE, 0, two, 0);
    CALL(cuMemUnmap, ranges[3], 4 * PAGE);
    CALL(cuMemMap, ranges[4], 2 * PAGE, 0, two, 0);
    CALL(cuMemAddressFree, ranges[4], 4 * PAGE);
    CALL(cuMemUnmap, ranges[2] + 4096, PAGE);
    CALL(cuMemUnmap, ranges[2], 4096);
    CALL(cuMemUnmap, PAGE, PAGE);
    CALL(cuMemCreate, &one, PAGE, &on_device, 0);
    CALL(cuMemMap, ranges[5] + PAGE, PAGE, 0, one, 0);
    CALL(cuMemMap, ranges[5] + 3 * PAGE, PAGE, 0, one, 0);
    CALL(cuMemUnmap, ranges[5], 4 * PAGE);
    CALL(cuMemAddressFree, ranges[5], 4 * PAGE);
}

static void show_pool(cu_pool pool)
{
    uint64_t reserved = 1, used = 1;

    INVOKE(cudaMemPoolGetAttribute, pool, CU_POOL_RESERVED, &reserved);
    INVOKE(cudaMemPoolGetAttribute, pool, CU_POOL_USED, &used);
    SHOW(reserved);
    SHOW(used);
}

static void pools(void)
{
    cu_pointer first = 0, second = 0, none = 1;
    uint64_t everything = UINT64_MAX;
    cu_pool pool = NULL;

    CALL(cudaMemPoolCreate, &pool, &(cu_pool_properties){0});
    CALL(cudaMemPoolCreate, &pool, &pool_on_device);
    CALL(cudaMallocFromPoolAsync, &first, 1000, pool, NULL);
    show_pool(pool);
    CALL(cudaMallocFromPoolAsync, &none, 0, pool, NULL);
    SHOW(none);
    none = 1;
    CALL(cudaMallocFromPoolAsync, &none, TOO_MUCH, pool, NULL);
    SHOW(none);
    CALL(cudaFreeAsync, first, NULL);
    CALL(cudaMallocFromPoolAsync, &second, 1000, pool, NULL);
    SHOW(second == first);
    CALL(cudaFreeAsync, second, NULL);
    CALL_BARE(cudaDeviceSynchronize);
    show_pool(pool);
    CALL(cudaMemPoolSetAttribute, pool, CU_POOL_THRESHOLD, &everything);
    CALL(cudaMallocFromPoolAsync, &first, 40 * MIB, pool, NULL);
    show_pool(pool);
    CALL(cudaFree, first);
    CALL_BARE(cudaDeviceSynchronize);
    show_pool(pool);
    CALL(cudaMemPoolTrimTo, pool, 0);
    show_pool(pool);
    CALL(cudaMallocFromPoolAsync, &first, 1000, pool, NULL);
    CALL(cudaMemPoolDestroy, pool);
    CALL(cudaFreeAsync, first, NULL);
}

static void default_pool(void)
{
    cu_pointer pointer = 0;
    cu_pool pool = NULL;
    int follows = 0;

    CALL(cudaDeviceGetDefaultMemPool, &pool, 99);
    CALL(cudaDeviceGetDefaultMemPool, &pool, 0);
    CALL(cudaMemPoolGetAttribute, pool, CU_POOL_FOLLOWS_EVENTS, &follows);
    SHOW(follows);
    CALL(cudaMemPoolDestroy, pool);
    CALL(cudaFreeAsync, NULL, NULL);
    CALL(cudaMalloc, &pointer, 1000);
    CALL(cudaFreeAsync, pointer, NULL);
    CALL(cudaMallocAsync, &pointer, 1000, NULL);
    show_pool(pool);
    CALL(cudaFreeAsync, pointer + 512, NULL);
    CALL(cudaFreeAsync, pointer, NULL);
    CALL(cudaFreeAsync, pointer, NULL);
}

static void streams(void)
{
    cu_stream stream = NULL, urgent = NULL;
    cu_event event = NULL;
    unsigned flags = 9;
    int priority = 0;

    CALL(cudaStreamCreateWithFlags, &stream, 2);
    CALL(cudaStreamCreateWithFlags, &stream, CU_NON_BLOCKING);
    CALL(cudaStreamGetFlags, stream, &flags);
    SHOW(flags);
    CALL(cudaStreamGetFlags, NULL, &flags);
    SHOW(flags);
    CALL(cudaStreamCreateWithPriority, &urgent, 0, -1);
    CALL(cudaStreamGetPriority, urgent, &priority);
    SHOW(-priority);
    CALL(cudaEventCreateWithFlags, &event, 8);
    CALL(cudaEventCreateWithFlags, &event, 4);
    CALL(cudaEventCreateWithFlags, &event, CU_NO_TIMING);
    CALL(cudaEventQuery, event);
    CALL(cudaEventSynchronize, event);
    CALL(cudaStreamWaitEvent, stream, event, 0);
    CALL(cudaEventRecord, event, stream);
    CALL(cudaStreamWaitEvent, NULL, event, 0);
    CALL(cudaStreamWaitEvent, CU_THREAD_STREAM, event, 0);
    CALL(cudaStreamSynchronize, stream);
    CALL(cudaEventQuery, event);
    CALL(cudaStreamQuery, stream);
    CALL(cudaEventRecord_ptsz, event, NULL);
    CALL_BARE(cudaDeviceSynchronize);
    CALL(cudaStreamQuery, CU_LEGACY_STREAM);
    CALL(cudaEventRecord, event, stream);
    CALL(cudaStreamDestroy, stream);
    CALL(cudaEventSynchronize, event);
    CALL(cudaEventDestroy, event);
    CALL(cudaEventQuery, NULL);
    CALL(cudaEventRecord, NULL, NULL);
    CALL(cudaStreamWaitEvent, NULL, NULL, 0);
    CALL(cudaEventDestroy, NULL);
    CALL(cudaStreamDestroy, NULL);
}

static cu_stream captured, beside;

static void show_status(cu_stream stream)
{
    unsigned status = 9;

    INVOKE(cudaStreamIsCapturing, stream, &status);
    SHOW(status);
}

/* `call` within a capture of its own. */
#define IN_CAPTURE(mode, call)                          \
    do {                                                \
        printf("with mode %d: ", mode);                 \
        INVOKE(cudaStreamBeginCapture, captured, mode); \
        call;                                           \
        show_status(captured);                          \
        CALL(cudaStreamEndCapture, captured, &graph);   \
    } while (0)

static void forbidden_in_capture(void)
{
    unsigned mode = CU_CAPTURE_RELAXED;
    cu_event earlier = NULL;
    void *graph, *pointer, *kept = NULL;

    INVOKE(cudaEventCreate, &earlier);
    INVOKE(cudaEventRecord, earlier, beside);
    INVOKE(cudaMalloc, &kept, 1);
    INVOKE(cudaDeviceSynchronize, 0);
    for (int each = CU_CAPTURE_GLOBAL; each <= CU_CAPTURE_RELAXED; each += CU_CAPTURE_RELAXED) {
        IN_CAPTURE(each, CALL(cudaMalloc, &pointer, 1));
        IN_CAPTURE(each, CALL(cudaFree, kept));
        IN_CAPTURE(each, CALL(cudaEventQuery, earlier));
        IN_CAPTURE(each, CALL(cudaEventSynchronize, earlier));
        IN_CAPTURE(each, CALL(cudaStreamSynchronize, beside));
        IN_CAPTURE(each, CALL(cudaStreamSynchronize, captured));
        IN_CAPTURE(each, CALL(cudaStreamQuery, captured));
        IN_CAPTURE(each, CALL_BARE(cudaDeviceSynchronize));
        IN_CAPTURE(each, CALL(cudaStreamWaitEvent, captured, earlier, 0));
        IN_CAPTURE(each, CALL(cuMemCreate, &(cu_handle){0}, PAGE, &on_device, 0));
    }
    CALL(cudaThreadExchangeStreamCaptureMode, &mode);
    SHOW(mode);
    IN_CAPTURE(CU_CAPTURE_GLOBAL, CALL(cudaMalloc, &pointer, 1));
}

static void captures(void)
{
    cu_event event = NULL, unrecorded = NULL;
    void *graph = NULL;

    INVOKE(cudaEventCreate, &unrecorded);
    INVOKE(cudaEventCreate, &event);
    CALL(cudaStreamBeginCapture, NULL, CU_CAPTURE_GLOBAL);
    CALL(cudaStreamBeginCapture, captured, 3);
    CALL(cudaStreamEndCapture, captured, &graph);
    CALL(cudaStreamBeginCapture, captured, CU_CAPTURE_GLOBAL);
    show_status(captured);
    show_status(beside);
    CALL(cudaEventRecord, event, captured);
    CALL(cudaStreamWaitEvent, beside, event, 0);
    show_status(beside);
    CALL(cudaEventRecord, event, beside);
    CALL(cudaStreamWaitEvent, captured, event, 0);
    CALL(cudaStreamEndCapture, captured, &graph);
    show_status(beside);
    CALL(cudaGraphDestroy, graph);
    CALL(cudaEventQuery, event);
    CALL(cudaEventSynchronize, event);
    CALL(cudaStreamWaitEvent, beside, event, 0);
    IN_CAPTURE(CU_CAPTURE_GLOBAL, CALL(cudaStreamWaitEvent, captured, unrecorded, 0));
    IN_CAPTURE(CU_CAPTURE_GLOBAL, CALL(cudaStreamBeginCapture, captured, CU_CAPTURE_GLOBAL));
    IN_CAPTURE(CU_CAPTURE_RELAXED,
               (INVOKE(cudaEventRecord, event, captured), CALL(cudaEventQuery, event)));
    IN_CAPTURE(CU_CAPTURE_GLOBAL, (INVOKE(cudaEventRecord, event, captured),
                                   INVOKE(cudaStreamWaitEvent, beside, event),
                                   CALL(cudaStreamEndCapture, beside, &graph)));
}

int main(int argc, char **argv)
{
#define GROUP(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } groups[] = {GROUP(devices),
                  GROUP(errors),
                  GROUP(plain),
                  GROUP(reservations),
                  GROUP(mappings),
                  GROUP(odd_mappings),
                  GROUP(pools),
                  GROUP(default_pool),
                  GROUP(streams),
                  GROUP(captures),
                  GROUP(forbidden_in_capture)};

    if (argc < 3 || !(driver = dlopen(argv[1], RTLD_NOW)) ||
        !(runtime = dlopen(argv[2], RTLD_NOW))) {
        fprintf(stderr, "%s\n", argc < 3 ? "give two libraries" : dlerror());
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (argc == 3) {
            puts(groups[i].name);
        } else if (strcmp(argv[3], groups[i].name) == 0) {
            printf("== %s\n", groups[i].name);
            CALL(cudaStreamCreateWithFlags, &captured, CU_NON_BLOCKING);
            INVOKE(cudaStreamCreateWithFlags, &beside, CU_NON_BLOCKING);
            groups[i].run();
        }
    }
    return 0;
}
