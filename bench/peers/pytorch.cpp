// PyTorch's own allocator as a contender. bench/caching-vs-pytorch builds it where PyTorch is.
#include <exception>

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include "bench/peers/contender.h"

namespace
{

void *open_allocator(const script *)
{
    try {
        c10::cuda::CUDACachingAllocator::init(c10::cuda::device_count_ensure_non_zero());
        c10::cuda::set_device(0);
        return c10::cuda::CUDACachingAllocator::get();
    } catch (const std::exception &) {
        return nullptr;
    }
}

uint64_t play(void *self, const script *script)
{
    auto *allocator = static_cast<c10::cuda::CUDACachingAllocator::CUDAAllocator *>(self);

    try {
        for (const call *at = script->calls, *end = at + script->count; at < end; at++) {
            if (at->size)
                script->slots[at->slot] = allocator->raw_alloc(at->size);
            else
                allocator->raw_delete(script->slots[at->slot]);
        }
        return static_cast<uint64_t>(allocator->getDeviceStats(0).reserved_bytes[0].current);
    } catch (const std::exception &) {
        return 0;
    }
}

void close_allocator(void *)
{
    c10::cuda::CUDACachingAllocator::emptyCache();
}

} // namespace

extern "C" const contender pytorch_contender = {open_allocator, play, close_allocator};
