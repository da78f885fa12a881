/* The simulated runtime, for code of ours that loads it to run a library on. It may change. */
#ifndef SIM_RUNTIME_HOST_H
#define SIM_RUNTIME_HOST_H

#include "sim/devices/cuda/api.h"

#define RUNTIME_LIBRARY "runtime/liballocsim-cuda.so.0"
#define RUNTIME_HOST_SYMBOL "allocsim_private_host"

struct gpu;

/* runtime.h describes the functions. */
struct runtime_host {
    allocsim_status (*open)(struct allocsim_device *device, struct gpu **gpu,
                            struct allocsim_error *error);
    void (*close)(struct gpu *gpu, bool sweeps);
    void (*enter)(struct gpu *gpu);
    allocsim_status (*locate)(struct gpu *gpu, uint64_t address, struct allocsim_block *block);
    allocsim_status (*accept)(struct gpu *gpu, uint64_t address, struct allocsim_block *block);
    allocsim_status (*stream)(struct gpu *gpu, uint64_t number, bool is_own, cu_stream *stream);
    allocsim_status (*hold)(struct gpu *gpu, cu_stream *held);
    void (*follow)(struct gpu *gpu, cu_stream held, uint64_t number);
    /* Ends a held stream and its work. */
    void (*let_go)(struct gpu *gpu, cu_stream held);
    /* The number that `stream` was given. */
    uint64_t (*number)(struct gpu *gpu, cu_stream stream);
    /* Meanwhile this thread sees no event finish, but those of a held stream that has ended. */
    void (*stop_time)(bool stopped);
    /* Destroys every stream and event, after a library has lost all memory of them. */
    void (*forget)(void);
    int *device_count; /* of the GPUs that it shows, which all are the run's device */
};

#endif
