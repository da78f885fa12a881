/* Fills and inspects on the GPU, with the shader of pattern.comp. */
#include <string.h>

#include "sim/devices/vulkan/state.h"

/* Every device lets a shader see this much of a buffer at once. */
#define PIECE_SIZE (128 * MIB)

enum {
    GROUP_BYTES = 128 * 8,
    MOST_GROUPS = 8192
};

static const uint32_t code[] = {
#include "sim/devices/vulkan/pattern_code.inc"
};

struct arguments {
    uint32_t seed[2];
    uint32_t begin, end;
    uint32_t fills;
};

static allocsim_status make_layouts(struct vulkan *vulkan, struct vulkan_shader *shader)
{
    static const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
    };
    const VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = COUNT_OF(bindings),
        .pBindings = bindings};
    const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                           sizeof(struct arguments)};
    const VkPipelineLayoutCreateInfo layout = {.sType =
                                                   VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1,
                                               .pSetLayouts = &shader->set_layout,
                                               .pushConstantRangeCount = 1,
                                               .pPushConstantRanges = &constants};

    TRY(VULKAN_CALL(vulkan, vkCreateDescriptorSetLayout, vulkan->device, &set, NULL,
                    &shader->set_layout));
    return VULKAN_CALL(vulkan, vkCreatePipelineLayout, vulkan->device, &layout, NULL,
                       &shader->layout);
}

static allocsim_status make_set(struct vulkan *vulkan, struct vulkan_shader *shader)
{
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2};
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &size};

    TRY(VULKAN_CALL(vulkan, vkCreateDescriptorPool, vulkan->device, &pool, NULL, &shader->pool));

    const VkDescriptorSetAllocateInfo set = {.sType =
                                                 VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = shader->pool,
                                             .descriptorSetCount = 1,
                                             .pSetLayouts = &shader->set_layout};
    return VULKAN_CALL(vulkan, vkAllocateDescriptorSets, vulkan->device, &set, &shader->set);
}

static allocsim_status make_shader(struct vulkan *vulkan, struct vulkan_shader *shader)
{
    const VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = sizeof code,
                                             .pCode = code};

    TRY(make_layouts(vulkan, shader));
    TRY(make_set(vulkan, shader));
    TRY(VULKAN_CALL(vulkan, vkCreateShaderModule, vulkan->device, &module, NULL, &shader->module));

    const VkComputePipelineCreateInfo pipeline = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = shader->module,
                  .pName = "main"},
        .layout = shader->layout};
    return VULKAN_CALL(vulkan, vkCreateComputePipelines, vulkan->device, VK_NULL_HANDLE, 1,
                       &pipeline, NULL, &shader->pipeline);
}

void vulkan_close_shader(struct vulkan *vulkan)
{
    const struct vulkan_shader *shader = &vulkan->shader;

    vulkan->api.vkDestroyPipeline(vulkan->device, shader->pipeline, NULL);
    vulkan->api.vkDestroyShaderModule(vulkan->device, shader->module, NULL);
    vulkan->api.vkDestroyDescriptorPool(vulkan->device, shader->pool, NULL);
    vulkan->api.vkDestroyPipelineLayout(vulkan->device, shader->layout, NULL);
    vulkan->api.vkDestroyDescriptorSetLayout(vulkan->device, shader->set_layout, NULL);
    vulkan->shader = (struct vulkan_shader){0};
}

/* The result is the first word of the staging buffer. */
static allocsim_status run_piece(struct vulkan *vulkan, const struct vulkan_memory *memory,
                                 uint64_t start, struct arguments arguments)
{
    const struct vulkan_shader *shader = &vulkan->shader;
    const VkDescriptorBufferInfo buffers[] = {
        {memory->whole, start, size_min(memory->size - start, PIECE_SIZE)},
        {vulkan->staging.whole, 0, sizeof(uint32_t)},
    };
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = shader->set,
                                        .descriptorCount = COUNT_OF(buffers),
                                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                        .pBufferInfo = buffers};
    uint64_t groups = size_min((arguments.end - arguments.begin) / GROUP_BYTES + 1, MOST_GROUPS);
    VkCommandBuffer batch;

    vulkan->api.vkUpdateDescriptorSets(vulkan->device, 1, &write, 0, NULL);
    TRY(vulkan_next_command(vulkan, &batch));
    vulkan->api.vkCmdBindPipeline(batch, VK_PIPELINE_BIND_POINT_COMPUTE, shader->pipeline);
    vulkan->api.vkCmdBindDescriptorSets(batch, VK_PIPELINE_BIND_POINT_COMPUTE, shader->layout, 0, 1,
                                        &shader->set, 0, NULL);
    vulkan->api.vkCmdPushConstants(batch, shader->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   sizeof arguments, &arguments);
    vulkan->api.vkCmdDispatch(batch, (uint32_t)groups, 1, 1);
    return vulkan_synchronize(&vulkan->driver);
}

static allocsim_status prepare(struct vulkan *vulkan, struct vulkan_memory *memory)
{
    if (!vulkan->shader.pipeline) {
        vulkan_close_shader(vulkan); /* what a failed attempt left */
        TRY(make_shader(vulkan, &vulkan->shader));
    }
    TRY(vulkan_bind_whole(vulkan, &vulkan->staging));
    return vulkan_bind_whole(vulkan, memory);
}

/* Fills if `damage` is NULL. */
allocsim_status vulkan_inspect(struct driver *driver, const struct driver_memory *memory,
                               const struct pattern *pattern, uint64_t *damage)
{
    struct vulkan *vulkan = vulkan_of(driver);
    uint32_t found = UINT32_MAX;
    uint64_t start = pattern->begin / PIECE_SIZE * PIECE_SIZE;

    TRY(prepare(vulkan, vulkan_memory_of(memory)));
    memcpy(vulkan->staged, &found, sizeof found);
    for (; start < pattern->end; start += PIECE_SIZE) {
        uint64_t seed = pattern->seed + start / 8;

        TRY(run_piece(vulkan, vulkan_memory_of(memory), start,
                      (struct arguments){{(uint32_t)seed, (uint32_t)(seed >> 32)},
                                         (uint32_t)(size_max(pattern->begin, start) - start),
                                         (uint32_t)size_min(pattern->end - start, PIECE_SIZE),
                                         !damage}));
        memcpy(&found, vulkan->staged, sizeof found);
        if (found != UINT32_MAX)
            break;
    }
    if (damage)
        *damage = found == UINT32_MAX ? PATTERN_INTACT : start + found;
    return ALLOCSIM_OK;
}

allocsim_status vulkan_fill(struct driver *driver, const struct driver_memory *memory,
                            const struct pattern *pattern)
{
    return vulkan_inspect(driver, memory, pattern, NULL);
}
