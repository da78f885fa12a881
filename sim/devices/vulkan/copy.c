/* Copies. One command takes a list of rows. The host's bytes pass through a staging buffer. */
#include <string.h>

#include "sim/devices/vulkan/state.h"

#define STAGING_SIZE (4 * MIB)

enum {
    ROWS_PER_COMMAND = 1024
};

static allocsim_status copy_rows(struct vulkan *vulkan, struct vulkan_memory *to,
                                 struct vulkan_memory *from, const VkBufferCopy *rows,
                                 uint32_t count)
{
    VkCommandBuffer batch;

    TRY(vulkan_bind_whole(vulkan, to));
    TRY(vulkan_bind_whole(vulkan, from));
    TRY(vulkan_next_command(vulkan, &batch));
    vulkan->api.vkCmdCopyBuffer(batch, from->whole, to->whole, count, rows);
    return ALLOCSIM_OK;
}

allocsim_status vulkan_copy(struct driver *driver, const struct driver_memory *to,
                            const struct driver_memory *from, const struct copy_shape *shape,
                            uint64_t stream)
{
    const uint64_t total = shape->count[0] * shape->count[1];
    VkBufferCopy rows[ROWS_PER_COMMAND];

    (void)stream;
    for (uint64_t row = 0; row < total;) {
        uint32_t count = 0;

        for (; count < ROWS_PER_COMMAND && row < total; count++, row++) {
            uint64_t i = row % shape->count[0], j = row / shape->count[0];

            rows[count] = (VkBufferCopy){
                shape->from_offset + i * shape->from_stride[0] + j * shape->from_stride[1],
                shape->to_offset + i * shape->to_stride[0] + j * shape->to_stride[1], shape->size};
        }
        driver->copy_calls++;
        TRY(copy_rows(vulkan_of(driver), vulkan_memory_of(to), vulkan_memory_of(from), rows,
                      count));
    }
    return ALLOCSIM_OK;
}

/* Vulkan promises a visible and coherent type. A cached one is many times faster to read. */
static uint32_t staging_type(const struct vulkan *vulkan)
{
    const VkMemoryPropertyFlags needed =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t chosen = 0;

    for (uint32_t kind = 0; kind < vulkan->kind_count; kind++) {
        VkMemoryPropertyFlags flags = vulkan->memory.memoryTypes[vulkan->kinds[kind]].propertyFlags;

        if ((flags & needed) != needed)
            continue;
        chosen = vulkan->kinds[kind];
        if (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
            break;
    }
    return chosen;
}

allocsim_status vulkan_open_staging(struct vulkan *vulkan)
{
    vulkan->staging.size = STAGING_SIZE;

    allocsim_status status = vulkan_allocate(vulkan, staging_type(vulkan), &vulkan->staging);
    if (status == ALLOCSIM_REFUSED)
        return FAIL(&vulkan->driver.error, ALLOCSIM_SYSTEM_ERROR,
                    "Vulkan has no room for a staging buffer");
    TRY(status);
    return VULKAN_CALL(vulkan, vkMapMemory, vulkan->device, vulkan->staging.memory, 0, STAGING_SIZE,
                       0, &vulkan->staged);
}

allocsim_status vulkan_upload(struct driver *driver, const struct driver_memory *to,
                              uint64_t offset, const void *bytes, size_t size)
{
    struct vulkan *vulkan = vulkan_of(driver);

    for (size_t done = 0; done < size; done += STAGING_SIZE) {
        const VkBufferCopy piece = {0, offset + done, size_min(size - done, STAGING_SIZE)};

        memcpy(vulkan->staged, (const char *)bytes + done, piece.size);
        TRY(copy_rows(vulkan, vulkan_memory_of(to), &vulkan->staging, &piece, 1));
        TRY(vulkan_synchronize(driver));
    }
    return ALLOCSIM_OK;
}

allocsim_status vulkan_download(struct driver *driver, const struct driver_memory *from,
                                uint64_t offset, void *bytes, size_t size)
{
    struct vulkan *vulkan = vulkan_of(driver);

    for (size_t done = 0; done < size; done += STAGING_SIZE) {
        const VkBufferCopy piece = {offset + done, 0, size_min(size - done, STAGING_SIZE)};

        TRY(copy_rows(vulkan, &vulkan->staging, vulkan_memory_of(from), &piece, 1));
        TRY(vulkan_synchronize(driver));
        memcpy((char *)bytes + done, vulkan->staged, piece.size);
    }
    return ALLOCSIM_OK;
}
