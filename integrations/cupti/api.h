/*
 * The part of CUPTI's callback API that the recorder uses, declared here so that building needs no
 * toolkit. tests/test_cuda_declarations.c holds it against the real headers where there are any.
 */
#ifndef INTEGRATIONS_CUPTI_API_H
#define INTEGRATIONS_CUPTI_API_H

#include "sim/devices/cuda/api.h"

typedef unsigned cupti_result;
typedef struct CUpti_Subscriber_st *cupti_subscriber;
typedef void cupti_callback(void *user, unsigned domain, uint32_t id, const void *data);

#define CUPTI_CONSTANTS(X)                                             \
    X(CUPTI_OK, CUPTI_SUCCESS, 0)                                      \
    X(CUPTI_TAKEN, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, 39) \
    X(DRIVER_DOMAIN, CUPTI_CB_DOMAIN_DRIVER_API, 1)                    \
    X(RESOURCE_DOMAIN, CUPTI_CB_DOMAIN_RESOURCE, 3)                    \
    X(ON_ENTRY, CUPTI_API_ENTER, 0)                                    \
    X(ON_EXIT, CUPTI_API_EXIT, 1)                                      \
    X(CONTEXT_ENDING, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, 2)

/* The driver's calls that are watched. `_ptsz` ones have a default stream for each thread. */
#define CUPTI_CALLS(X)                   \
    X(cuMemAlloc_v2, 243)                \
    X(cuMemAllocPitch_v2, 244)           \
    X(cuMemFree_v2, 245)                 \
    X(cuMemAllocManaged, 371)            \
    X(cuMemCreate, 549)                  \
    X(cuMemRelease, 550)                 \
    X(cuMemMap, 551)                     \
    X(cuMemUnmap, 552)                   \
    X(cuMemRetainAllocationHandle, 565)  \
    X(cuMemAllocAsync, 598)              \
    X(cuMemAllocAsync_ptsz, 599)         \
    X(cuMemFreeAsync, 600)               \
    X(cuMemFreeAsync_ptsz, 601)          \
    X(cuMemAllocFromPoolAsync, 611)      \
    X(cuMemAllocFromPoolAsync_ptsz, 612) \
    X(cuGraphAddMemAllocNode, 638)       \
    X(cuGraphAddNode, 712)               \
    X(cuGraphAddNode_v2, 723)

#define CUPTI_DEFINE_ID(call, id) ID_##call = (id),
enum {
    CUPTI_CONSTANTS(CU_DEFINE_CONSTANT) CUPTI_CALLS(CUPTI_DEFINE_ID)
};

/* The handles that stand for a default stream. */
#define LEGACY_STREAM 1
#define PER_THREAD_STREAM 2

struct cupti_call {
    unsigned site;
    const char *name;
    const union cupti_arguments *arguments;
    const cu_result *result; /* on exit */
    const char *kernel;
    cu_context context;
    uint32_t context_number;
    uint64_t *carried; /* from entry to exit */
    uint32_t correlation;
};

struct cupti_resource {
    cu_context context;
};

/* Read only the member that suits the call: the memory behind the others is not there. */
union cupti_arguments {
    struct {
        cu_pointer *address;
        size_t size;
        cu_stream stream; /* of cuMemAllocAsync */
    } alloc;
    struct {
        cu_pointer *address;
        size_t size;
        cu_pool pool;
        cu_stream stream;
    } pooled;
    struct {
        cu_pointer *address;
        size_t *pitch;
        size_t width, height;
    } pitched;
    struct {
        cu_pointer address;
        cu_stream stream; /* of cuMemFreeAsync */
    } free;
    struct {
        cu_handle *handle;
        size_t size;
        const cu_handle_properties *properties;
    } create;
    struct {
        cu_handle *handle;
        void *address;
    } retain;
    cu_handle released;
    struct {
        cu_pointer address;
        size_t size;
        size_t offset; /* this and the handle are cuMemMap's */
        cu_handle handle;
    } map;
    struct {
        void *others[4];
        const unsigned *type;
    } node;
    struct {
        void *others[5];
        const unsigned *type;
    } node_v2;
};

#define CUPTI_FUNCTIONS(X)                                                         \
    X(subscribe, cuptiSubscribe, cupti_subscriber *, cupti_callback *, void *)     \
    X(enable, cuptiEnableCallback, uint32_t, cupti_subscriber, unsigned, uint32_t) \
    X(result_string, cuptiGetResultString, cupti_result, const char **)

struct cupti_api {
    CUPTI_FUNCTIONS(CU_DECLARE_MEMBER)
};

#endif
