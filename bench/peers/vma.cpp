// The virtual block of AMD's Vulkan Memory Allocator, with its default algorithm and strategy.
#define NDEBUG
#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_CALL_PRE __attribute__((noinline))
#include <cstdio>

#include <vk_mem_alloc.h>

#include "bench/peers/contender.h"

static void *open_block(const script *)
{
    VmaVirtualBlockCreateInfo info = {};
    VmaVirtualBlock block = nullptr;

    info.size = ARENA_SIZE;
    return vmaCreateVirtualBlock(&info, &block) == VK_SUCCESS ? block : nullptr;
}

static uint64_t play(void *self, const script *script)
{
    auto block = static_cast<VmaVirtualBlock>(self);
    auto slots = reinterpret_cast<VmaVirtualAllocation *>(script->slots);
    VmaVirtualAllocationCreateInfo info = {};
    uint64_t high_water = 0;

    info.alignment = ARENA_ALIGNMENT;
    for (const call *at = script->calls, *end = at + script->count; at < end; at++) {
        VkDeviceSize offset = 0;

        if (at->size == 0) {
            vmaVirtualFree(block, slots[at->slot]);
            continue;
        }
        info.size = at->size;
        if (vmaVirtualAllocate(block, &info, &slots[at->slot], &offset) != VK_SUCCESS)
            return 0;
        high_water = VMA_MAX(high_water, offset + at->size);
    }
    return high_water;
}

static void close_block(void *self)
{
    vmaDestroyVirtualBlock(static_cast<VmaVirtualBlock>(self));
}

const contender vma_contender = {open_block, play, close_block};
