/* CUDA's constants that only the simulated runtime needs, in the manner of CU_CONSTANTS. */
#ifndef SIM_RUNTIME_CODES_H
#define SIM_RUNTIME_CODES_H

#include "sim/devices/cuda/api.h"

#define RUNTIME_CONSTANTS(X)                                                                     \
    X(CU_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE, 101)                                         \
    X(CU_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT, 201)                                       \
    X(CU_INVALID_HANDLE, CUDA_ERROR_INVALID_HANDLE, 400)                                         \
    X(CU_ILLEGAL_STATE, CUDA_ERROR_ILLEGAL_STATE, 401)                                           \
    X(CU_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED, 801)                                           \
    X(CU_NOT_IN_CAPTURE, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                             \
    X(CU_CAPTURE_SPOILT, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                             \
    X(CU_CAPTURE_UNMATCHED, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)                            \
    X(CU_CAPTURE_ISOLATED, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)                             \
    X(CU_CAPTURED_EVENT, CUDA_ERROR_CAPTURED_EVENT, 907)                                         \
    X(CU_UNKNOWN, CUDA_ERROR_UNKNOWN, 999)                                                       \
    X(CU_TEXTURE_ALIGNMENT, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 14)                           \
    X(CU_TEXTURE_PITCH_ALIGNMENT, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 51)               \
    X(CU_WARP_SIZE, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                           \
    X(CU_UNIFIED_ADDRESSING, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41)                         \
    X(CU_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                \
    X(CU_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                \
    X(CU_HAS_MANAGED, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 83)                                    \
    X(CU_HAS_FILE_HANDLES, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103) \
    X(CU_HAS_RDMA, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 116)                           \
    X(CU_POOL_HANDLE_TYPES, CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, 119)             \
    X(CU_HAS_FABRIC, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, 128)                      \
    X(CU_POOL_FOLLOWS_EVENTS, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, 1)                \
    X(CU_POOL_IS_OPPORTUNIST, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, 2)                      \
    X(CU_POOL_ADDS_WAITS, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 3)                  \
    X(CU_POOL_USED, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, 7)                                         \
    X(CU_FOR_THREAD_STREAMS, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, 2)                   \
    X(CU_CAPTURING, CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                                          \
    X(CU_CAPTURING_IN_VAIN, CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)                             \
    X(CU_CAPTURE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL, 0)                                       \
    X(CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)

enum {
    RUNTIME_CONSTANTS(CU_DEFINE_CONSTANT)
};

#define CU_LEGACY_STREAM ((cu_stream)1)
#define CU_THREAD_STREAM ((cu_stream)2)

/* The start of cudaDeviceProp, which CUDA 11, 12 and 13 share, padded to the least of the three. */
struct cu_device_properties {
    char name[256];
    char identifiers[32];
    size_t total;
    char of_blocks[12];
    int warp_size;
    size_t max_pitch;
    char of_kernels[40];
    int major, minor;
    size_t texture_alignment, texture_pitch_alignment;
    char rest[344];
};

#endif
