/* `cuda-async`: the CUDA driver's own pool, as a policy. It runs on the CUDA device alone. */
#ifndef SIM_DEVICES_CUDA_ASYNC_POOL_H
#define SIM_DEVICES_CUDA_ASYNC_POOL_H

#include "allocsim.h"

extern const struct allocsim_policy cuda_async_policy;

#endif
