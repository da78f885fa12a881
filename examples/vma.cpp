/*
 * An adapter for someone else's allocator: Vulkan Memory Allocator's virtual block, in one arena.
 *
 *     allocsim fuzz examples/vma.cpp -- -I"$CONDA_PREFIX/include"
 *
 * The header is in conda-forge's vulkan-memory-allocator and in some systems' packages. It includes
 * Vulkan's headers, but the virtual block needs neither the loader nor a GPU.
 */
#include <allocsim.h>

#include <new>

#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#pragma GCC diagnostic ignored "-Wnullability-completeness"
#if __has_include(<vk_mem_alloc.h>)
#include <vk_mem_alloc.h>
#elif __has_include(<vma/vk_mem_alloc.h>)
#include <vma/vk_mem_alloc.h>
#else
#error "vk_mem_alloc.h was not found: name its folder with -I"
#endif

namespace
{

enum Option {
    ARENA,
    ALGORITHM,
    STRATEGY
};

const allocsim_option options[] = {
    {"arena", ALLOCSIM_OPTION_SIZE, "1GiB", "1000|64KiB|1MiB|64MiB|64GiB", "the size of the block"},
    {"algorithm", ALLOCSIM_OPTION_CHOICE, "tlsf", "tlsf|linear", "how VMA manages the block"},
    {"strategy", ALLOCSIM_OPTION_CHOICE, "default", "default|memory|time|offset",
     "what a search keeps low"},
    {},
};

const VmaVirtualAllocationCreateFlags strategies[] = {
    0,
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT,
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT,
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT,
};

struct Adapter {
    allocsim_device *device;
    VmaVirtualAllocationCreateFlags strategy;
    allocsim_segment arena;
    VmaVirtualBlock block;
    uint64_t live_blocks, live_bytes;
};

void destroy(void *self)
{
    auto *adapter = static_cast<Adapter *>(self);

    if (adapter->block) {
        vmaClearVirtualBlock(adapter->block);
        vmaDestroyVirtualBlock(adapter->block);
    }
    if (adapter->arena.size)
        adapter->device->ops->segment_free(adapter->device, adapter->arena.id);
    delete adapter;
}

allocsim_status create(allocsim_device *device, const allocsim_value *values, void **self,
                       allocsim_error *)
{
    auto *adapter = new (std::nothrow) Adapter{};
    VmaVirtualBlockCreateInfo info{};

    if (!adapter)
        return ALLOCSIM_NO_HOST_MEMORY;
    adapter->device = device;
    adapter->strategy = strategies[values[STRATEGY].integer];
    info.size = values[ARENA].integer;
    info.flags = values[ALGORITHM].integer ? VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT : 0;

    allocsim_status status = device->ops->segment_alloc(device, info.size, 1, 0, &adapter->arena);
    if (status == ALLOCSIM_OK && vmaCreateVirtualBlock(&info, &adapter->block) != VK_SUCCESS)
        status = ALLOCSIM_NO_HOST_MEMORY;
    if (status == ALLOCSIM_OK)
        *self = adapter;
    else
        destroy(adapter);
    return status;
}

allocsim_status take(void *self, const allocsim_request *request, allocsim_block *block)
{
    auto *adapter = static_cast<Adapter *>(self);
    VmaVirtualAllocationCreateInfo info{};
    VmaVirtualAllocation allocation;
    VkDeviceSize offset;

    info.size = request->size;
    info.alignment = request->alignment;
    info.flags = adapter->strategy;
    info.pUserData = adapter; // the linear algorithm counts only allocations that have some
    if (vmaVirtualAllocate(adapter->block, &info, &allocation, &offset) != VK_SUCCESS)
        return ALLOCSIM_REFUSED;
    block->segment = adapter->arena.id;
    block->offset = offset;
    block->size = request->size;
    block->token = reinterpret_cast<uintptr_t>(allocation);
    adapter->live_blocks++;
    adapter->live_bytes += block->size;
    return ALLOCSIM_OK;
}

allocsim_status give_back(void *self, const allocsim_block *block, uint64_t)
{
    auto *adapter = static_cast<Adapter *>(self);

    vmaVirtualFree(adapter->block, reinterpret_cast<VmaVirtualAllocation>(block->token));
    adapter->live_blocks--;
    adapter->live_bytes -= block->size;
    return ALLOCSIM_OK;
}

const char *check(void *self)
{
    const auto *adapter = static_cast<Adapter *>(self);
    VmaStatistics statistics;

    vmaGetVirtualBlockStatistics(adapter->block, &statistics);
    if (statistics.allocationCount != adapter->live_blocks ||
        statistics.allocationBytes != adapter->live_bytes)
        return "VMA's statistics are not the sum of its allocations";
    return nullptr;
}

constexpr allocsim_policy describe()
{
    allocsim_policy policy{};

    policy.abi_version = ALLOCSIM_ABI_VERSION;
    policy.size = sizeof policy;
    policy.name = "vma";
    policy.summary = "Vulkan Memory Allocator's virtual block";
    policy.options = options;
    policy.traits = ALLOCSIM_ALIGNS_OFFSETS | ALLOCSIM_RECOVERS;
    policy.create = create;
    policy.destroy = destroy;
    policy.alloc = take;
    policy.free = give_back;
    policy.check = check;
    return policy;
}

} // namespace

const allocsim_policy allocsim_plugin = describe();
