#include "sim/runtime/host.h"

#include "sim/runtime/runtime.h"

static void let_go(struct gpu *gpu, cu_stream held)
{
    runtime_lock();
    stream_destroy(gpu, held);
    runtime_unlock();
}

static uint64_t number_of(struct gpu *gpu, cu_stream stream)
{
    uint64_t number;

    runtime_lock();
    stream_number(gpu, stream, &number);
    runtime_unlock();
    return number;
}

static void stop_time(bool stopped)
{
    fences_stand_still = stopped;
}

ALLOCSIM_EXPORT extern const struct runtime_host allocsim_private_host;

const struct runtime_host allocsim_private_host = {
    .open = gpu_open,
    .close = gpu_close,
    .enter = gpu_enter,
    .locate = memory_locate,
    .accept = memory_accept,
    .stream = stream_of_trace,
    .hold = stream_hold,
    .follow = stream_follow,
    .let_go = let_go,
    .number = number_of,
    .stop_time = stop_time,
    .forget = streams_forget,
    .device_count = &runtime.device_count,
};
