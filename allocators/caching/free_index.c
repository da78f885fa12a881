#include "allocators/caching/free_index.h"

static bool comes_before(const struct block *a, const struct block *b)
{
    if (a->size != b->size)
        return a->size < b->size;
    /* Ranks repeat only if a recording gives two segments one address. */
    return a->rank != b->rank ? a->rank < b->rank : (uintptr_t)a->segment < (uintptr_t)b->segment;
}

static uint64_t priority_of(const struct block *block)
{
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15);
}

void bin_insert(struct block **bin, struct block *block)
{
    uint64_t priority = priority_of(block);

    while (*bin && priority_of(*bin) > priority)
        bin = &(*bin)->child[comes_before(*bin, block)];

    /* Unzip what hangs here into the blocks before the new one and those after. */
    struct block *rest = *bin, **before = &block->child[0], **after = &block->child[1];
    while (rest) {
        if (comes_before(rest, block)) {
            *before = rest;
            before = &rest->child[1];
            rest = *before;
        } else {
            *after = rest;
            after = &rest->child[0];
            rest = *after;
        }
    }
    *before = *after = NULL;
    *bin = block;
}

void bin_remove(struct block **bin, const struct block *block)
{
    struct block *before = block->child[0], *after = block->child[1];

    while (*bin != block)
        bin = &(*bin)->child[comes_before(*bin, block)];
    while (before && after) {
        if (priority_of(before) > priority_of(after)) {
            *bin = before;
            bin = &before->child[1];
            before = *bin;
        } else {
            *bin = after;
            bin = &after->child[0];
            after = *bin;
        }
    }
    *bin = before ? before : after;
}

struct block *index_after(const struct free_index *index, const struct block *block)
{
    size_t bin = index_bin_of(block->size);
    struct block *best = NULL;

    for (struct block *other = index->bins[bin]; other;) {
        bool later = comes_before(block, other);

        best = later ? other : best;
        other = other->child[!later];
    }
    return best ? best : index_first_past_bin(index, bin);
}

struct block *index_before(const struct free_index *index, const struct block *block)
{
    struct block *best = NULL;

    for (size_t bin = index_bin_of(block->size) + 1; !best && bin-- > 0;) {
        for (struct block *other = index->bins[bin]; other;) {
            bool earlier = comes_before(other, block);

            best = earlier ? other : best;
            other = other->child[earlier];
        }
    }
    return best;
}
