/*
 * Two things keep every operation at O(log n), amortised. A merge visits only the seams, where a
 * range became free beside a free one. And a range that a search finds misaligned moves to a tree
 * ordered by alignment, so that no later search steps over it again.
 */
#include "allocators/block/ranges.h"

#include "base/size.h"

static struct range *range_of(struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct range, node) : NULL;
}

static bool is_free(const struct range *range)
{
    return range && (range->state == RANGE_FREE || range->state == RANGE_PASSED_OVER);
}

static struct tree *tree_of(const struct range *range)
{
    return range->state == RANGE_FREE ? &range->owner->free : &range->owner->passed_over;
}

/* Offsets with z trailing zeros get the keys in [2^(63-z), 2^(64-z)), in their own order. */
static uint64_t alignment_key(uint64_t offset)
{
    return (offset >> 1 | UINT64_C(1) << 63) >> __builtin_ctzll(offset);
}

static void note_seam(struct range *range)
{
    if (range->on_seam_list || !(is_free(range->previous) || is_free(range->next)))
        return;
    range->on_seam_list = true;
    range->next_seam = range->owner->seams;
    range->owner->seams = range;
}

void range_give_back(struct range *range)
{
    range->state = RANGE_FREE;
    tree_insert(&range->owner->free, &range->node, range->offset, range->size);
    note_seam(range);
}

void range_drop_buffer(struct range *range, struct allocsim_device *device)
{
    if (range->buffer)
        device->ops->buffer_destroy(device, range->buffer);
    range->buffer = 0;
}

void ranges_start(struct ranges *ranges, struct pool *nodes, uint64_t size)
{
    *ranges = (struct ranges){.first = pool_take(nodes)};
    *ranges->first = (struct range){.owner = ranges, .size = size};
    range_give_back(ranges->first);
}

void ranges_end(struct ranges *ranges, struct pool *nodes)
{
    for (struct range *range = ranges->first, *next; range; range = next) {
        next = range->next;
        range_drop_buffer(range, nodes->device);
        pool_give(nodes, range);
    }
}

static struct range *first_aligned(struct ranges *ranges, uint64_t size, uint64_t alignment)
{
    for (;;) {
        struct range *range = range_of(tree_first_weighing(&ranges->free, size));

        if (!range || !(range->node.key & (alignment - 1)))
            return range;
        tree_remove(&ranges->free, &range->node);
        range->state = RANGE_PASSED_OVER;
        tree_insert(&ranges->passed_over, &range->node, alignment_key(range->offset), range->size);
    }
}

struct range *ranges_find(struct ranges *ranges, uint64_t size, uint64_t alignment)
{
    struct range *best = first_aligned(ranges, size, alignment);
    struct range *range =
        ranges->passed_over.root ? range_of(tree_first_weighing(&ranges->passed_over, size)) : NULL;

    /* The first fit of each alignment, from the largest down to the one asked for. */
    while (range && !(range->offset & (alignment - 1))) {
        uint64_t last_key_alike = UINT64_MAX >> __builtin_ctzll(range->offset);

        if (!best || range->offset < best->offset)
            best = range;
        range = range_of(
            tree_next_weighing(tree_at_or_below(&ranges->passed_over, last_key_alike), size));
    }
    return best;
}

void range_take(struct range *range, struct pool *nodes, uint64_t size)
{
    tree_remove(tree_of(range), &range->node);
    range->state = RANGE_BUSY;
    if (range->size == size)
        return;

    struct range *rest = pool_take(nodes);
    *rest = (struct range){.owner = range->owner,
                           .previous = range,
                           .next = range->next,
                           .offset = range->offset + size,
                           .size = range->size - size};
    if (rest->next)
        rest->next->previous = rest;
    range->next = rest;
    range->size = size;
    range_give_back(rest);
}

static void absorb_next(struct range *range, struct pool *nodes)
{
    struct range *gone = range->next;

    tree_remove(tree_of(gone), &gone->node);
    range_drop_buffer(gone, nodes->device);
    range->size += gone->size;
    range->next = gone->next;
    if (range->next)
        range->next->previous = range;
    if (gone->on_seam_list)
        gone->state = RANGE_ABSORBED;
    else
        pool_give(nodes, gone);
}

static void merge_run_around(struct range *range, struct pool *nodes)
{
    while (is_free(range->previous))
        range = range->previous;
    if (!is_free(range->next))
        return;
    range_drop_buffer(range, nodes->device);
    while (is_free(range->next))
        absorb_next(range, nodes);
    tree_set_weight(&range->node, range->size);
}

bool ranges_merge(struct ranges *ranges, struct pool *nodes)
{
    bool had_seams = ranges->seams;

    while (ranges->seams) {
        struct range *range = ranges->seams;

        ranges->seams = range->next_seam;
        range->on_seam_list = false;
        if (range->state == RANGE_ABSORBED)
            pool_give(nodes, range);
        else if (is_free(range))
            merge_run_around(range, nodes);
    }
    return had_seams;
}

static bool is_indexed(const struct range *range)
{
    uint64_t key = range->state == RANGE_FREE ? range->offset : alignment_key(range->offset);

    return tree_find(tree_of(range), key) == &range->node && range->node.weight == range->size;
}

const char *ranges_check(const struct ranges *ranges, uint64_t size, uint64_t used)
{
    const struct range *previous = NULL;
    uint64_t end = 0, busy = 0;

    for (const struct range *range = ranges->first; range; previous = range, range = range->next) {
        if (range->owner != ranges || range->previous != previous || range->offset != end)
            return "neighbouring ranges do not meet";
        if (range->size == 0 || range->size > size - end)
            return "a range is empty or overruns its block";
        if (is_free(range) && !is_indexed(range))
            return "a free range is missing from the index";
        if (is_free(range) && is_free(previous) && !range->on_seam_list && !previous->on_seam_list)
            return "a merge would miss two free neighbours";
        end += range->size;
        busy += is_free(range) ? 0 : range->size;
    }
    if (end != size)
        return "the ranges stop short of the block's end";
    return busy == used ? NULL : "a block's used bytes are not the sum of its busy ranges";
}
