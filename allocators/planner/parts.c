/*
 * From items to independent parts.
 *
 * Items split wherever none crosses from one section to the next. One that spans a whole part can
 * change places with all that lies below it, so it goes to the bottom, and the rest may split
 * again. That frees the iterations of a training run from its weights, and so from each other.
 */
#include <string.h>

#include "allocators/planner/model.h"

enum {
    /* Each level is a pass over its items. Deeper nesting is left to the packers. */
    MAX_LEVELS = 24
};

struct splitter {
    struct model *model;
    struct workspace *space;
    uint64_t *loads;
};

uint64_t part_height(const struct part *part, const uint64_t *bottoms)
{
    uint64_t height = 0;

    for (uint32_t i = 0; i < part->count; i++)
        height = size_max(height, item_height(&part->items[i], bottoms[i], part->unit));
    return height;
}

uint32_t part_pick_highest(const struct part *part, const uint64_t *bottoms, uint64_t height,
                           struct random *random)
{
    uint32_t picked = 0, seen = 0;

    for (uint32_t i = 0; i < part->count; i++)
        if (item_height(&part->items[i], bottoms[i], part->unit) == height &&
            random_below(random, ++seen) == 0)
            picked = i;
    return picked;
}

void part_loads(const struct part *part, uint64_t *loads)
{
    memset(loads, 0, (part->sections + (size_t)1) * sizeof *loads);
    for (uint32_t i = 0; i < part->count; i++) {
        loads[part->items[i].first] += part->items[i].size;
        loads[part->items[i].end] -= part->items[i].size;
    }
    for (uint32_t section = 1; section < part->sections; section++)
        loads[section] += loads[section - 1];
}

/* The fullest section, less the most that the buffer on top of it can gain from its rounding. */
static uint64_t find_bound(const struct part *part, uint64_t *loads)
{
    uint32_t fullest = 0;
    uint64_t rounding = 0;

    part_loads(part, loads);
    for (uint32_t section = 1; section < part->sections; section++)
        if (loads[section] > loads[fullest])
            fullest = section;
    for (uint32_t i = 0; i < part->count && part->items[i].first <= fullest; i++) {
        const struct item *item = &part->items[i];
        uint64_t rounded = (item->shift + item->size) * part->unit;

        if (item->end > fullest && rounded > item->bytes)
            rounding = size_max(rounding, rounded - item->bytes);
    }
    return size_saturate((wide_size)loads[fullest] * part->unit - rounding);
}

/* The items from `start` up to the first border that none of them crosses. */
static struct part next_part(const struct model *model, uint32_t start, uint32_t stop)
{
    struct part part = {.items = &model->items[start],
                        .bottoms = &model->bottoms[start],
                        .unit = model->unit,
                        .height = NO_HEIGHT};
    uint32_t end = part.items[0].end;

    for (uint32_t i = start; i < stop && model->items[i].first < end; i++, part.count++) {
        const struct item *item = &model->items[i];
        uint32_t last = item->sibling > i ? model->items[item->sibling].end : item->end;

        end = last > end ? last : end;
        part.aligned |= item->alignment > 1;
        part.pinned |= item->pin != PACKING_UNPINNED;
        part.linked |= item->sibling != i || !item_is_whole(item, part.unit);
    }
    part.sections = end - part.items[0].first;
    return part;
}

/* Stacks the items that span the part, moves them to its front, and returns their number. */
static uint32_t stack_spanning(struct model *model, struct part *part)
{
    uint32_t first = part->items[0].first, start = (uint32_t)(part->items - model->items);
    uint32_t stacked = 0, leading = 0;

    if (part->aligned || part->pinned || part->linked)
        return 0;
    while (leading < part->count && part->items[leading].first == first)
        leading++;
    /* They are the last of the leading items. One with rounding to spare may be best on top. */
    for (; stacked < leading; stacked++) {
        const struct item *item = &part->items[leading - 1 - stacked];

        if (item->end - first < part->sections || item->size * part->unit != item->bytes)
            break;
    }
    for (uint32_t i = leading - stacked; stacked && i-- > 0;) {
        struct item item = part->items[i];

        part->items[i] = part->items[i + stacked];
        part->items[i + stacked] = item;
    }
    for (uint32_t i = 0; i < leading; i++)
        part->items[i].sibling = start + i;
    for (uint32_t i = 0; i < stacked; i++) {
        part->bottoms[i] = part->base / part->unit;
        part->base += part->items[i].bytes;
    }
    model->fixed_height = size_max(model->fixed_height, part->base);
    return stacked;
}

static void add_part(struct splitter *splitter, struct part part)
{
    struct model *model = splitter->model;
    uint32_t first = part.items[0].first, start = (uint32_t)(part.items - model->items);
    uint64_t widths = 0;

    for (uint32_t i = 0; i < part.count; i++) {
        part.items[i].first -= first;
        part.items[i].end -= first;
        part.items[i].sibling -= start;
        widths += part.items[i].end - part.items[i].first;
    }
    part.pairs = widths / part.sections * part.count;
    part.bound = find_bound(&part, splitter->loads);
    model->parts[model->part_count++] = part;
}

static void split(struct splitter *splitter, uint32_t start, uint32_t stop, uint64_t base,
                  unsigned level)
{
    while (start < stop) {
        struct part part = next_part(splitter->model, start, stop);

        part.base = base;

        uint32_t stacked = level < MAX_LEVELS ? stack_spanning(splitter->model, &part) : 0;
        if (stacked)
            split(splitter, start + stacked, start + part.count, part.base, level + 1);
        else
            add_part(splitter, part);
        splitter->space->steps += part.count;
        start += part.count;
    }
}

allocsim_status model_split(struct model *model, struct workspace *space)
{
    struct splitter splitter = {.model = model, .space = space};

    if (!TAKE(space, model->parts, model->sections))
        return ALLOCSIM_NO_HOST_MEMORY;

    const struct taken *mark = space->newest;
    if (!TAKE(space, splitter.loads, model->sections + (size_t)1))
        return ALLOCSIM_NO_HOST_MEMORY;
    split(&splitter, 0, model->count, 0, 0);
    workspace_release(space, mark);
    return ALLOCSIM_OK;
}
