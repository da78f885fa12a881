#include "sim/metrics/holes.h"

#include <stdlib.h>

#include "base/size.h"

static bool precedes(const struct device_range *a, const struct device_range *b)
{
    return a->segment != b->segment ? a->segment < b->segment : a->offset < b->offset;
}

static int compare_covered(const void *left, const void *right)
{
    const struct covered *a = left, *b = right;

    return precedes(&b->range, &a->range) - precedes(&a->range, &b->range);
}

/* Returns the steps that it took. */
static uint64_t sort(covered_array *array)
{
    array_sort(array->items, array->count, sizeof *array->items, compare_covered);
    return 4 * array->count * size_log2(array->count + 1);
}

/* Adds the ranges at which these bytes were mapped first. */
static allocsim_status add(covered_array *array, struct device *device, struct covered rest)
{
    while (rest.range.size) {
        struct covered part = rest;

        part.range = device_first_mapping(device, rest.range);
        TRY(ARRAY_PUSH(array, part));
        rest.range.offset += part.range.size;
        rest.range.size -= part.range.size;
    }
    return ALLOCSIM_OK;
}

static allocsim_status list_memory(covered_array *memory, struct device *device)
{
    memory->count = 0;
    MAP_FOR_EACH (entry, &device->segments) {
        const struct device_segment *segment = device_find_segment(device, entry->key);

        if (!segment->is_reservation)
            TRY(ARRAY_PUSH(memory,
                           (struct covered){.range = {segment->id, 0, segment->memory.size}}));
        TREE_FOR_EACH (mapping, &segment->mappings)
            TRY(add(memory, device,
                    (struct covered){.range = {segment->id, mapping->key, mapping->weight}}));
    }
    return ALLOCSIM_OK;
}

/* Leaves disjoint ranges that do not touch. */
static void join_memory(covered_array *memory)
{
    size_t kept = 0;

    for (size_t i = 0; i < memory->count; i++) {
        struct device_range next = memory->items[i].range;
        struct device_range *last = kept ? &memory->items[kept - 1].range : NULL;

        if (last && last->segment == next.segment && next.offset <= last->offset + last->size)
            last->size = size_max(last->size, next.offset + next.size - last->offset);
        else
            memory->items[kept++].range = next;
    }
    memory->count = kept;
}

static void forget_blocks(struct hole_meter *meter)
{
    while (meter->blocks.count)
        meter->listed[meter->blocks.items[--meter->blocks.count].slot] = 0;
}

static allocsim_status list_arrivals(struct hole_meter *meter, const struct replay *replay)
{
    meter->arrivals.count = 0;
    for (uint32_t i = 0; i < replay->trace->summary.slot_count; i++) {
        const struct slot *slot = &replay->slots[i];
        const struct allocsim_block *block = &slot->block;
        uint32_t holder = slot->state == SLOT_EMPTY ? 0 : slot->request + 1;

        if (holder && holder != meter->listed[i])
            TRY(add(
                &meter->arrivals, replay->config.device,
                (struct covered){{block->segment, block->offset, block->size}, i, slot->request}));
        meter->listed[i] = holder;
    }
    return ALLOCSIM_OK;
}

/* Drops the blocks that have gone, and merges the sorted arrivals in from the top. */
static allocsim_status update_blocks(struct hole_meter *meter)
{
    size_t stayed = 0, arrived = meter->arrivals.count;

    TRY(ARRAY_RESERVE(&meter->blocks, arrived));

    struct covered *blocks = meter->blocks.items;
    for (size_t i = 0; i < meter->blocks.count; i++) {
        blocks[stayed] = blocks[i];
        stayed += meter->listed[blocks[i].slot] == blocks[i].request + 1;
    }
    meter->blocks.count = stayed + arrived;
    while (arrived--) {
        const struct covered *arrival = &meter->arrivals.items[arrived];

        for (; stayed && precedes(&arrival->range, &blocks[stayed - 1].range); stayed--)
            blocks[stayed + arrived] = blocks[stayed - 1];
        blocks[stayed + arrived] = *arrival;
    }
    return ALLOCSIM_OK;
}

static void count_hole(struct holes *holes, uint64_t begin, uint64_t end)
{
    uint64_t size = end - size_min(begin, end);

    holes->bytes += size;
    holes->largest = size_max(holes->largest, size);
}

static struct holes sweep(const struct hole_meter *meter)
{
    struct holes holes = {0};
    size_t next = 0;

    for (size_t i = 0; i < meter->memory.count; i++) {
        const struct device_range *memory = &meter->memory.items[i].range;
        struct device_range end = {memory->segment, memory->offset + memory->size, 0};
        uint64_t at = memory->offset;

        for (; next < meter->blocks.count && precedes(&meter->blocks.items[next].range, &end);
             next++) {
            const struct device_range *block = &meter->blocks.items[next].range;

            if (block->segment != memory->segment)
                continue;
            count_hole(&holes, at, block->offset);
            at = size_max(at, block->offset + block->size);
        }
        count_hole(&holes, at, end.offset);
    }
    return holes;
}

allocsim_status holes_measure(struct hole_meter *meter, const struct replay *replay,
                              struct holes *holes, uint64_t *steps)
{
    struct device *device = replay->config.device;

    *steps = replay->trace->summary.slot_count;
    if (!meter->listed && !(meter->listed = calloc(*steps + 1, sizeof *meter->listed)))
        return ALLOCSIM_NO_HOST_MEMORY;
    if (meter->memory_changed) {
        TRY(list_memory(&meter->memory, device));
        *steps += device->segments.capacity + sort(&meter->memory);
        join_memory(&meter->memory);
        if (device->totals.page_moves)
            forget_blocks(meter); /* a page's first mapping may have gone */
        meter->memory_changed = false;
    }
    TRY(list_arrivals(meter, replay));
    *steps += sort(&meter->arrivals) + meter->blocks.count;
    TRY(update_blocks(meter));
    *holes = sweep(meter);
    return ALLOCSIM_OK;
}

void hole_meter_free(struct hole_meter *meter)
{
    free(meter->memory.items);
    free(meter->blocks.items);
    free(meter->arrivals.items);
    free(meter->listed);
}
