#include "allocators/planner/skyline.h"

#include "allocators/planner/first_fit.h"
#include "allocators/planner/ranks.h"

#define NO_ITEM UINT32_MAX

/* Of the unplaced items under a node of the tree. */
struct summary {
    uint32_t least_end;
    uint32_t best_rank;
};

static const struct summary nothing = {UINT32_MAX, 0};

struct run {
    uint32_t first, end;
    uint64_t height;
};

struct skyline {
    const struct part *part;
    struct workspace *space;
    uint64_t *bottoms;
    struct occupancy pins;

    struct summary *tree; /* binary, over the items in their order of first section */
    uint32_t leaves;
    uint32_t *starting; /* for each section, the first item that starts there or later */

    /*
     * Valleys do not affect each other, so the leftmost will do and no heap is needed. The runs
     * before it, which descend, are runs[0, left); it and the rest are runs[right, sections).
     */
    struct run *runs;
    uint32_t left, right;
};

struct query {
    uint32_t end;
    uint32_t rank, item; /* the best so far */
    uint32_t steps;
};

static struct summary combine(const struct summary pair[2])
{
    return (struct summary){
        pair[0].least_end < pair[1].least_end ? pair[0].least_end : pair[1].least_end,
        pair[0].best_rank > pair[1].best_rank ? pair[0].best_rank : pair[1].best_rank};
}

/* Where the last of the items linked to this one ends. */
static uint32_t buffer_end(const struct part *part, uint32_t index)
{
    while (part->items[index].sibling > index)
        index = part->items[index].sibling;
    return part->items[index].end;
}

static void index_items(struct skyline *skyline, const float *ranks)
{
    const struct part *part = skyline->part;

    for (uint32_t i = 0; i < skyline->leaves; i++) {
        bool wanted =
            i < part->count && !part->items[i].follows && part->items[i].pin == PACKING_UNPINNED;

        skyline->tree[skyline->leaves + i] =
            wanted ? (struct summary){buffer_end(part, i), rank_bits(ranks[i])} : nothing;
    }
    for (size_t node = skyline->leaves - 1; node; node--)
        skyline->tree[node] = combine(&skyline->tree[2 * node]);
    for (uint32_t section = 0, i = 0; section <= part->sections; section++) {
        while (i < part->count && part->items[i].first < section)
            i++;
        skyline->starting[section] = i;
    }
    skyline->space->steps += 4 * (uint64_t)part->count;
}

static void remove_item(struct skyline *skyline, uint32_t index)
{
    size_t node = skyline->leaves + index;

    skyline->tree[node] = nothing;
    for (node /= 2; node; node /= 2) {
        struct summary now = combine(&skyline->tree[2 * node]);

        if (now.least_end == skyline->tree[node].least_end &&
            now.best_rank == skyline->tree[node].best_rank)
            break;
        skyline->tree[node] = now;
    }
}

static void look_under(const struct skyline *skyline, uint32_t node, struct query *query)
{
    const struct summary *tree = skyline->tree;

    while (tree[node].least_end <= query->end && tree[node].best_rank > query->rank) {
        query->steps += 2;
        if (node >= skyline->leaves) {
            query->rank = tree[node].best_rank;
            query->item = node - skyline->leaves;
            return;
        }
        node *= 2;
        node += tree[node + 1].best_rank > tree[node].best_rank;
        look_under(skyline, node, query);
        node ^= 1;
    }
}

static uint32_t best_inside(struct skyline *skyline, struct run valley)
{
    struct query query = {.end = valley.end, .item = NO_ITEM};
    uint32_t low = skyline->leaves + skyline->starting[valley.first];
    uint32_t high = skyline->leaves + skyline->starting[valley.end];

    for (; low < high; low /= 2, high /= 2, query.steps += 2) {
        if (low % 2)
            look_under(skyline, low++, &query);
        if (high % 2)
            look_under(skyline, --high, &query);
    }
    skyline->space->steps += query.steps + 8;
    return query.item;
}

/* Puts a run in front of those to the right. */
static void push_run(struct skyline *skyline, struct run run)
{
    if (run.first == run.end)
        return;
    if (skyline->right < skyline->part->sections &&
        skyline->runs[skyline->right].height == run.height)
        skyline->runs[skyline->right].first = run.first;
    else
        skyline->runs[--skyline->right] = run;
}

static struct run take_valley(struct skyline *skyline)
{
    struct run *runs = skyline->runs;

    while (skyline->left && runs[skyline->left - 1].height <= runs[skyline->right].height)
        push_run(skyline, runs[--skyline->left]);
    while (skyline->right + 1 < skyline->part->sections &&
           runs[skyline->right + 1].height < runs[skyline->right].height)
        runs[skyline->left++] = runs[skyline->right++];
    return runs[skyline->right++];
}

/* Returns the height that the buffer reaches. */
static uint64_t place(struct skyline *skyline, uint32_t lead, struct run valley)
{
    const struct part *part = skyline->part;
    const struct item *item = &part->items[lead];
    uint64_t offset = item_align(item, valley.height + item->shift) - item->shift;
    struct run covered = {.first = item->first};
    uint32_t index = lead;

    if (part->pinned)
        offset = occupancy_lowest_offset(&skyline->pins, lead, offset);
    do {
        item = &part->items[index];
        skyline->bottoms[index] = offset + item->shift;
        covered.end = item->end;
        covered.height = size_max(covered.height, offset + item->shift + item->size);
        index = item->sibling;
    } while (index != lead);
    remove_item(skyline, lead);
    push_run(skyline, (struct run){covered.end, valley.end, valley.height});
    push_run(skyline, covered);
    push_run(skyline, (struct run){valley.first, covered.first, valley.height});
    return covered.height > MAX_UNITS ? NO_HEIGHT
                                      : item_height(item, offset + item->shift, part->unit);
}

static uint64_t fill(struct skyline *skyline, uint64_t ceiling)
{
    const struct part *part = skyline->part;

    push_run(skyline, (struct run){0, part->sections, 0});
    while (skyline->tree[1].best_rank) {
        struct run valley = take_valley(skyline);
        uint32_t index = best_inside(skyline, valley);

        if (index == NO_ITEM) {
            valley.height = size_min(
                skyline->left ? skyline->runs[skyline->left - 1].height : NO_HEIGHT,
                skyline->right < part->sections ? skyline->runs[skyline->right].height : NO_HEIGHT);
            push_run(skyline, valley);
        } else if (place(skyline, index, valley) >= ceiling || workspace_spent(skyline->space)) {
            return NO_HEIGHT;
        }
    }
    return part_height(part, skyline->bottoms);
}

uint64_t skyline_pack(const struct part *part, const float *ranks, uint64_t ceiling,
                      uint64_t *bottoms, struct workspace *space)
{
    const struct taken *mark = space->newest;
    struct skyline skyline = {.part = part,
                              .space = space,
                              .bottoms = bottoms,
                              .leaves = 2U << size_log2(part->count),
                              .right = part->sections};
    uint64_t height = NO_HEIGHT;

    if (TAKE(space, skyline.tree, 2 * (size_t)skyline.leaves) &&
        TAKE(space, skyline.starting, part->sections + (size_t)1) &&
        TAKE(space, skyline.runs, part->sections) &&
        (!part->pinned || occupancy_open(&skyline.pins, part, bottoms, space))) {
        index_items(&skyline, ranks);
        height = fill(&skyline, ceiling);
    }
    workspace_release(space, mark);
    return height;
}
