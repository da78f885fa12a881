/* `block`, by the rules in docs/policies.md, with lists and no index. */
#include <stdlib.h>

#include "allocators/registry.h"
#include "fuzz/models/comparison.h"
#include "fuzz/models/plain.h"

struct range {
    uint64_t offset, size;
    uint64_t buffer;
    bool busy, dedicated;
};

struct block {
    uint64_t segment, size;
    uint32_t kind;
    bool dedicated;
    ARRAY(struct range) ranges;
};

struct model {
    struct allocsim_device *device;
    uint64_t min_size, max_size, max_count, max_total, multiple;
    bool reclaims;
    ARRAY(struct block) blocks; /* oldest first */
};

static void drop_buffer(const struct model *model, struct range *range)
{
    if (range->buffer)
        model->device->ops->buffer_destroy(model->device, range->buffer);
    range->buffer = 0;
}

static uint64_t used_bytes(const struct block *block, bool *holds_dedicated)
{
    uint64_t used = 0;

    *holds_dedicated = false;
    for (size_t i = 0; i < block->ranges.count; i++) {
        const struct range *range = &block->ranges.items[i];

        used += range->busy ? range->size : 0;
        *holds_dedicated |= range->busy && range->dedicated;
    }
    return used;
}

static struct block *choose(const struct model *model, const struct allocsim_request *request)
{
    for (size_t i = model->blocks.count; i-- > 0;) {
        struct block *block = &model->blocks.items[i];
        bool holds_dedicated;
        uint64_t used = used_bytes(block, &holds_dedicated);

        if (block->kind == request->kind && block->size - used >= request->size &&
            (used == 0 || !(block->dedicated || holds_dedicated || request->dedicated)))
            return block;
    }
    return NULL;
}

static allocsim_status add_block(struct model *model, const struct allocsim_request *request,
                                 struct block **added)
{
    wide_size size = round_up(request->size, model->multiple), total = 0;
    struct allocsim_segment segment;

    for (size_t i = 0; i < model->blocks.count; i++)
        total += model->blocks.items[i].size;
    if ((model->max_total && total >= model->max_total) ||
        (model->max_count && model->blocks.count >= model->max_count) || size > UINT64_MAX)
        return ALLOCSIM_REFUSED;
    if (size < model->min_size)
        size = model->min_size;
    if (model->max_size && size > model->max_size)
        size = model->max_size;
    size =
        round_up(round_up(size, request->alignment), size_max(request->alignment, model->multiple));
    if (size > UINT64_MAX)
        return ALLOCSIM_REFUSED;
    TRY(model->device->ops->segment_alloc(model->device, (uint64_t)size, request->alignment,
                                          request->kind, &segment));
    TRY(ARRAY_PUSH(&model->blocks, (struct block){.segment = segment.id,
                                                  .size = (uint64_t)size,
                                                  .kind = request->kind,
                                                  .dedicated = request->dedicated}));
    *added = &model->blocks.items[model->blocks.count - 1];
    return ARRAY_PUSH(&(*added)->ranges, (struct range){.size = (uint64_t)size});
}

static void merge(const struct model *model, struct block *block)
{
    struct range *ranges = block->ranges.items;

    for (size_t i = block->ranges.count - 1; i > 0; i--) {
        if (ranges[i - 1].busy || ranges[i].busy)
            continue;
        drop_buffer(model, &ranges[i - 1]);
        drop_buffer(model, &ranges[i]);
        ranges[i - 1].size += ranges[i].size;
        ARRAY_ERASE(&block->ranges, i);
    }
}

static bool first_fit(const struct block *block, uint64_t size, uint64_t alignment, size_t *place)
{
    for (*place = 0; *place < block->ranges.count; ++*place) {
        const struct range *range = &block->ranges.items[*place];

        if (!range->busy && range->size >= size && range->offset % alignment == 0)
            return true;
    }
    return false;
}

static bool find_place(const struct model *model, struct block *block, uint64_t size,
                       uint64_t alignment, size_t *place)
{
    if (first_fit(block, size, alignment, place))
        return true;
    merge(model, block);
    return first_fit(block, size, alignment, place);
}

static allocsim_status take(struct model *model, struct block *block, size_t place, uint64_t size)
{
    struct allocsim_device *device = model->device;

    TRY(ARRAY_RESERVE(&block->ranges, 1));

    struct range *range = &block->ranges.items[place];
    if (range->size > size)
        drop_buffer(model, range);
    if (device->capabilities & ALLOCSIM_CAN_BIND && !range->buffer)
        TRY(device->ops->buffer_bind(device, block->segment, range->offset, size, &range->buffer));
    if (range->size > size) {
        ARRAY_DOUBLE(&block->ranges, place);
        range[1] = (struct range){.offset = range->offset + size, .size = range->size - size};
    }
    range->size = size;
    range->busy = true;
    return ALLOCSIM_OK;
}

static allocsim_status model_alloc(void *self, const struct allocsim_request *request,
                                   struct allocsim_block *answer)
{
    struct model *model = self;
    struct block *block = choose(model, request);
    uint64_t size = (uint64_t)round_up(request->size, request->alignment);
    size_t place;

    if (size < request->size)
        return ALLOCSIM_REFUSED;
    if (!block)
        TRY(add_block(model, request, &block));
    if (!find_place(model, block, size, request->alignment, &place)) {
        TRY(add_block(model, request, &block));
        if (!find_place(model, block, size, request->alignment, &place))
            return ALLOCSIM_REFUSED;
    }
    TRY(take(model, block, place, size));
    block->ranges.items[place].dedicated = request->dedicated;
    *answer = (struct allocsim_block){
        .segment = block->segment, .offset = block->ranges.items[place].offset, .size = size};
    return ALLOCSIM_OK;
}

static allocsim_status model_free(void *self, const struct allocsim_block *freed, uint64_t stream)
{
    struct model *model = self;
    struct block *block = model->blocks.items;

    (void)stream;
    while (block->segment != freed->segment)
        block++;

    struct range *range = block->ranges.items;
    while (range->offset != freed->offset)
        range++;
    range->busy = false;
    if (model->reclaims)
        drop_buffer(model, range);
    return ALLOCSIM_OK;
}

static void remove_block(struct model *model, size_t place)
{
    struct block *block = &model->blocks.items[place];

    for (size_t i = 0; i < block->ranges.count; i++)
        drop_buffer(model, &block->ranges.items[i]);
    model->device->ops->segment_free(model->device, block->segment);
    free(block->ranges.items);
    ARRAY_ERASE(&model->blocks, place);
}

static allocsim_status model_trim(void *self)
{
    struct model *model = self;
    bool ignored;

    for (size_t i = model->blocks.count; i-- > 0;) {
        merge(model, &model->blocks.items[i]);
        if (used_bytes(&model->blocks.items[i], &ignored) == 0)
            remove_block(model, i);
    }
    return ALLOCSIM_OK;
}

static allocsim_status model_create(struct allocsim_device *device,
                                    const struct allocsim_value *options, void **self,
                                    struct allocsim_error *error)
{
    struct model *model = *self = malloc(sizeof *model);

    (void)error;
    if (!model)
        return ALLOCSIM_NO_HOST_MEMORY;
    *model = (struct model){
        .device = device,
        .min_size = option_named(&block_policy, options, "min_block_size"),
        .max_size = option_named(&block_policy, options, "max_block_size"),
        .max_count = option_named(&block_policy, options, "max_block_count"),
        .max_total = option_named(&block_policy, options, "max_pool_size"),
        .multiple = option_named(&block_policy, options, "nearest_multiple"),
        .reclaims = option_named(&block_policy, options, "on_free"),
    };
    return ALLOCSIM_OK;
}

static void model_destroy(void *self)
{
    struct model *model = self;

    while (model->blocks.count)
        remove_block(model, model->blocks.count - 1);
    free(model->blocks.items);
    free(model);
}

const struct allocsim_policy block_model = {
    .name = "block model",
    .create = model_create,
    .destroy = model_destroy,
    .alloc = model_alloc,
    .free = model_free,
    .trim = model_trim,
};
