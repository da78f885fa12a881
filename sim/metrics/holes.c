#include "sim/metrics/holes.h"

#include <stdlib.h>

#include "base/size.h"

/* Where memory or a block starts or ends. Between two edges, a depth of 1 is memory left bare. */
struct edge {
    uint64_t segment;
    uint64_t offset;
    int depth_change;
};

enum layer {
    MEMORY = 1,
    BLOCK = 2
};

typedef ARRAY(struct edge) edge_array;

static allocsim_status add_range(edge_array *edges, enum layer layer, uint64_t segment,
                                 uint64_t offset, uint64_t size)
{
    TRY(ARRAY_PUSH(edges, (struct edge){segment, offset, (int)layer}));
    return ARRAY_PUSH(edges, (struct edge){segment, offset + size, -(int)layer});
}

static allocsim_status add_memory(edge_array *edges, const struct device *device)
{
    for (size_t i = 0; i < device->segments.capacity; i++) {
        const struct map_entry *entry = &device->segments.entries[i];

        if (entry->value == MAP_NONE)
            continue;

        const struct device_segment *segment = device_find_segment(device, entry->key);
        if (!segment->is_reservation)
            TRY(add_range(edges, MEMORY, segment->id, 0, segment->memory.size));
        TREE_FOR_EACH (mapping, &segment->mappings)
            TRY(add_range(edges, MEMORY, segment->id, mapping->key, mapping->weight));
    }
    return ALLOCSIM_OK;
}

static allocsim_status add_blocks(edge_array *edges, const struct replay *replay)
{
    for (uint32_t i = 0; i < replay->trace->summary.slot_count; i++) {
        const struct allocsim_block *block = &replay->slots[i].block;

        if (replay->slots[i].state != SLOT_EMPTY)
            TRY(add_range(edges, BLOCK, block->segment, block->offset, block->size));
    }
    return ALLOCSIM_OK;
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->segment != b->segment ? compare_u64(a->segment, b->segment)
                                    : compare_u64(a->offset, b->offset);
}

static struct holes sweep(const struct edge *edges, size_t count)
{
    struct holes holes = {0};
    uint64_t hole = 0;
    int64_t depth = 0;

    for (size_t i = 0; i + 1 < count; i++) {
        const struct edge *edge = &edges[i], *next = &edges[i + 1];

        depth += edge->depth_change;
        if (compare_edges(edge, next) == 0)
            continue;

        uint64_t bare = depth == MEMORY ? next->offset - edge->offset : 0;
        hole = bare ? hole + bare : 0;
        holes.bytes += bare;
        holes.largest = size_max(holes.largest, hole);
    }
    return holes;
}

allocsim_status holes_measure(const struct replay *replay, struct holes *holes, uint64_t *steps)
{
    const struct device *device = replay->config.device;
    edge_array edges = {0};
    allocsim_status status = add_memory(&edges, device);

    if (status == ALLOCSIM_OK)
        status = add_blocks(&edges, replay);
    if (status == ALLOCSIM_OK) {
        array_sort(edges.items, edges.count, sizeof *edges.items, compare_edges);
        *holes = sweep(edges.items, edges.count);
        *steps = replay->trace->summary.slot_count + device->segments.capacity +
                 edges.count * size_log2(edges.count + 1);
    }
    free(edges.items);
    return status;
}
