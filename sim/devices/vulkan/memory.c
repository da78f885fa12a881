/* Segments are device memory objects, and blocks are buffers bound to them. */
#include <stdlib.h>

#include "sim/devices/vulkan/state.h"

/* Every buffer has one usage, so by Vulkan's rules all have one alignment and one set of types. */
static allocsim_status create_buffer(struct vulkan *vulkan, uint64_t size, VkBuffer *buffer,
                                     VkMemoryRequirements *needs)
{
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };

    TRY(VULKAN_CALL(vulkan, vkCreateBuffer, vulkan->device, &info, NULL, buffer));
    vulkan->api.vkGetBufferMemoryRequirements(vulkan->device, *buffer, needs);
    return ALLOCSIM_OK;
}

static void list_kinds(struct vulkan *vulkan, uint32_t usable, VkMemoryPropertyFlags locality)
{
    /* Types with other flags need features that we do not switch on. */
    const VkMemoryPropertyFlags host_flags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                             VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                             VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

    for (uint32_t type = 0; type < vulkan->memory.memoryTypeCount; type++)
        if (usable >> type & 1 &&
            (vulkan->memory.memoryTypes[type].propertyFlags & ~host_flags) == locality)
            vulkan->kinds[vulkan->kind_count++] = type;
}

allocsim_status vulkan_survey_memory(struct vulkan *vulkan)
{
    const VkPhysicalDeviceMemoryProperties *memory = &vulkan->memory;
    struct driver *driver = &vulkan->driver;
    VkMemoryRequirements needs;
    VkBuffer probe;

    TRY(create_buffer(vulkan, 1, &probe, &needs));
    vulkan->api.vkDestroyBuffer(vulkan->device, probe, NULL);
    driver->min_alignment = size_max(driver->min_alignment, needs.alignment);
    list_kinds(vulkan, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    list_kinds(vulkan, needs.memoryTypeBits, 0);
    if (vulkan->kind_count == 0)
        return FAIL(&driver->error, ALLOCSIM_UNSUPPORTED, "%s has no plain memory for buffers",
                    driver->model);
    driver->total = memory->memoryHeaps[memory->memoryTypes[vulkan->kinds[0]].heapIndex].size;
    return ALLOCSIM_OK;
}

/* The limits are ours to keep: Vulkan leaves it undefined what a driver does past them. */
allocsim_status vulkan_allocate(struct vulkan *vulkan, uint32_t type, struct vulkan_memory *memory)
{
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = memory->size,
                                       .memoryTypeIndex = type};
    uint32_t heap = vulkan->memory.memoryTypes[type].heapIndex;
    VkDeviceMemory made;

    if (memory->size > vulkan->largest_allocation ||
        memory->size > vulkan->memory.memoryHeaps[heap].size - vulkan->heap_use[heap] ||
        vulkan->allocations >= vulkan->most_allocations)
        return ALLOCSIM_REFUSED;

    VkResult result = vulkan->api.vkAllocateMemory(vulkan->device, &info, NULL, &made);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_TOO_MANY_OBJECTS)
        return ALLOCSIM_REFUSED;
    TRY(vulkan_status(vulkan, result, "vkAllocateMemory"));
    memory->memory = made;
    memory->heap = heap;
    vulkan->heap_use[heap] += memory->size;
    vulkan->allocations++;
    return ALLOCSIM_OK;
}

void vulkan_deallocate(struct vulkan *vulkan, struct vulkan_memory *memory)
{
    if (!memory->memory)
        return;
    vulkan->api.vkDestroyBuffer(vulkan->device, memory->whole, NULL);
    vulkan->api.vkFreeMemory(vulkan->device, memory->memory, NULL);
    vulkan->heap_use[memory->heap] -= memory->size;
    vulkan->allocations--;
}

static allocsim_status discard(struct vulkan *vulkan, struct vulkan_memory *segment)
{
    struct extent addresses = segment->addresses;

    vulkan_deallocate(vulkan, segment);
    free(segment);
    return address_space_give(&vulkan->space, addresses);
}

allocsim_status vulkan_segment_alloc(struct driver *driver, uint64_t size, uint64_t alignment,
                                     uint32_t kind, uint64_t room, struct driver_memory *memory)
{
    struct vulkan *vulkan = vulkan_of(driver);
    uint64_t padded;

    /* A buffer may need its size rounded up, also one that ends where the segment does. */
    if (!size_align(size, driver->min_alignment, &padded) || padded > room)
        return ALLOCSIM_REFUSED;

    struct vulkan_memory *segment = calloc(1, sizeof *segment);
    if (!segment)
        return ALLOCSIM_NO_HOST_MEMORY;
    segment->size = padded;

    allocsim_status status =
        address_space_take(&vulkan->space, size, size_max(alignment, driver->min_alignment),
                           UINT64_MAX, &segment->addresses);
    if (status != ALLOCSIM_OK) {
        free(segment);
        return status;
    }
    status = vulkan_allocate(vulkan, vulkan->kinds[kind % vulkan->kind_count], segment);
    if (status != ALLOCSIM_OK) {
        TRY(discard(vulkan, segment));
        return status;
    }
    driver->segment_footprint += padded;
    *memory = (struct driver_memory){segment->addresses.address, size, (uintptr_t)segment};
    return ALLOCSIM_OK;
}

allocsim_status vulkan_segment_free(struct driver *driver, const struct driver_memory *memory)
{
    allocsim_status waited = vulkan_synchronize(driver);

    driver->segment_footprint -= vulkan_memory_of(memory)->size;
    TRY(discard(vulkan_of(driver), vulkan_memory_of(memory)));
    return waited;
}

static allocsim_status bind_buffer(struct vulkan *vulkan, const struct vulkan_memory *memory,
                                   uint64_t offset, uint64_t size, VkBuffer *bound)
{
    VkMemoryRequirements needs;
    VkBuffer buffer;

    TRY(create_buffer(vulkan, size, &buffer, &needs));

    allocsim_status status = ALLOCSIM_UNSUPPORTED;
    if (needs.size <= memory->size - offset)
        status =
            VULKAN_CALL(vulkan, vkBindBufferMemory, vulkan->device, buffer, memory->memory, offset);
    else
        error_set(&vulkan->driver.error, "this Vulkan driver pads buffers past their alignment");
    if (status == ALLOCSIM_OK)
        *bound = buffer;
    else
        vulkan->api.vkDestroyBuffer(vulkan->device, buffer, NULL);
    return status;
}

allocsim_status vulkan_bind_whole(struct vulkan *vulkan, struct vulkan_memory *memory)
{
    return memory->whole ? ALLOCSIM_OK
                         : bind_buffer(vulkan, memory, 0, memory->size, &memory->whole);
}

allocsim_status vulkan_bind(struct driver *driver, const struct driver_memory *memory,
                            uint64_t offset, uint64_t size, uint64_t *native)
{
    VkBuffer buffer;

    TRY(bind_buffer(vulkan_of(driver), vulkan_memory_of(memory), offset, size, &buffer));
    *native = (uint64_t)buffer;
    return ALLOCSIM_OK;
}

allocsim_status vulkan_unbind(struct driver *driver, uint64_t native)
{
    struct vulkan *vulkan = vulkan_of(driver);

    vulkan->api.vkDestroyBuffer(vulkan->device, (VkBuffer)native, NULL);
    return ALLOCSIM_OK;
}
