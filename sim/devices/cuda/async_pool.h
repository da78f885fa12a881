/* `cuda-async`: the CUDA driver's own pool, as a policy. It runs on the CUDA device alone. */
#ifndef SIM_DEVICES_CUDA_ASYNC_POOL_H
#define SIM_DEVICES_CUDA_ASYNC_POOL_H

#include "sim/policy.h"

extern const struct allocsim_policy cuda_async_policy;

/* False for `cuda-async`, whose blocks name no segment and have their address as their offset. */
static inline bool policy_has_placements(const struct policy *policy)
{
    return policy->table.alloc != cuda_async_policy.alloc;
}

#endif
