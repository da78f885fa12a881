/* The process's GPUs: for each a heap, a lock and a CUDA context. All of it lasts until exit. */
#ifndef INTEGRATIONS_PYTORCH_GPUS_H
#define INTEGRATIONS_PYTORCH_GPUS_H

#include <stdatomic.h>

#include "integrations/pytorch/heap.h"
#include "sim/devices/cuda/api.h"

struct job_gpu {
    atomic_bool is_locked;
    bool has_entered_context; /* since it was locked */
    cu_context context, callers_context;
    struct job_gpu *next; /* that was opened before it */
    double fraction;
    struct heap heap;
};

extern struct job_gpus {
    struct job_gpu *_Atomic by_number[BACKEND_GPUS];
    struct job_gpu *_Atomic latest;
} job_gpus;

/* As allocsim_torch_choose. */
allocsim_status gpus_choose(const char *policy, struct allocsim_error *error);
const char *gpus_policy_name(void);

/* NULL if it has not been opened. */
static inline struct job_gpu *gpu_at(int number)
{
    return number >= 0 && number < BACKEND_GPUS ? job_gpus.by_number[number] : NULL;
}

/* Opens it, if need be. */
allocsim_status gpu_need(int number, struct job_gpu **gpu, struct allocsim_error *error);

/* It need not be open: that would cost a context on a GPU that the job may never use. */
void gpu_set_fraction(int number, double fraction);

/* The rest is for a GPU that is locked. */

/* The bytes that the fraction allows. */
uint64_t gpu_limit(const struct job_gpu *gpu);
/* Gives the device what the fraction leaves beside the private pools. */
void gpu_apply_limit(struct job_gpu *gpu);
/* For a call that has no way to report its failure. Later allocations fail with the first. */
void gpu_remember(struct job_gpu *gpu, allocsim_status status);
allocsim_status gpu_refuse_capture(struct job_gpu *gpu, cu_stream stream,
                                   struct allocsim_error *error);

void gpu_await_lock(struct job_gpu *gpu);
void gpu_leave_context(struct job_gpu *gpu);

/* A mutex would cost as much as a policy does: it needs a second atomic operation to unlock. */
static inline void gpu_lock(struct job_gpu *gpu, const struct backend_observer *observer)
{
    if (__builtin_expect(atomic_exchange_explicit(&gpu->is_locked, true, memory_order_acquire), 0))
        gpu_await_lock(gpu);
    gpu->heap.observer = observer;
}

static inline void gpu_unlock(struct job_gpu *gpu)
{
    if (__builtin_expect(gpu->has_entered_context, false))
        gpu_leave_context(gpu);
    atomic_store_explicit(&gpu->is_locked, false, memory_order_release);
}

#endif
