/*
 * Free blocks in the order that PyTorch keeps them: by size, then by rank.
 *
 * Sizes fall into 32 bins for each doubling, and a bitmap finds the next bin in use. A bin is a
 * treap, which keeps the order exact; as it seldom holds more than a block or two, the usual
 * operation takes constant time, and the worst O(log n).
 */
#ifndef ALLOCATORS_CACHING_FREE_INDEX_H
#define ALLOCATORS_CACHING_FREE_INDEX_H

#include "allocators/caching/block.h"
#include "allocators/caching/settings.h"

enum {
    INDEX_SUB_BITS = 5,
    INDEX_BINS = 1024,
    INDEX_WORD_BITS = 64
};

/* A zeroed index is empty. */
struct free_index {
    uint64_t words_in_use;
    uint64_t bins_in_use[INDEX_BINS / INDEX_WORD_BITS];
    struct block *bins[INDEX_BINS];
};

void bin_insert(struct block **bin, struct block *block);
void bin_remove(struct block **bin, const struct block *block);

/* NULL if there is none. `block` need not be in the index. */
struct block *index_after(const struct free_index *index, const struct block *block);
struct block *index_before(const struct free_index *index, const struct block *block);

static inline size_t index_bin_of(uint64_t size)
{
    uint64_t granules = size / CACHING_GRANULE;
    unsigned shift = size_log2(granules | 1U << INDEX_SUB_BITS) - INDEX_SUB_BITS;

    return size_min(((uint64_t)shift << INDEX_SUB_BITS) + (granules >> shift), INDEX_BINS - 1);
}

static inline uint64_t index_bit(size_t position)
{
    return UINT64_C(1) << position % INDEX_WORD_BITS;
}

static inline void index_insert(struct free_index *index, struct block *block)
{
    size_t bin = index_bin_of(block->size), word = bin / INDEX_WORD_BITS;

    block->bin = (uint16_t)bin;
    if (index->bins[bin]) {
        bin_insert(&index->bins[bin], block);
        return;
    }
    block->child[0] = block->child[1] = NULL;
    index->bins[bin] = block;
    index->bins_in_use[word] |= index_bit(bin);
    index->words_in_use |= index_bit(word);
}

static inline void index_remove(struct free_index *index, const struct block *block)
{
    size_t bin = block->bin, word = bin / INDEX_WORD_BITS;

    if (((uintptr_t)index->bins[bin] ^ (uintptr_t)block) | (uintptr_t)block->child[0] |
        (uintptr_t)block->child[1]) {
        bin_remove(&index->bins[bin], block);
        return;
    }
    index->bins[bin] = NULL;
    index->bins_in_use[word] &= ~index_bit(bin);
    index->words_in_use &= ~(index->bins_in_use[word] ? 0 : index_bit(word));
}

/* The first block of any later bin. */
static inline struct block *index_first_past_bin(const struct free_index *index, size_t bin)
{
    size_t word = bin / INDEX_WORD_BITS;
    uint64_t later = index->bins_in_use[word] & -(index_bit(bin) << 1);

    if (!later) {
        uint64_t words = index->words_in_use & -(index_bit(word) << 1);

        if (!words)
            return NULL;
        word = (size_t)__builtin_ctzll(words);
        later = index->bins_in_use[word];
    }

    struct block *block = index->bins[word * INDEX_WORD_BITS + (size_t)__builtin_ctzll(later)];
    while (block->child[0])
        block = block->child[0];
    return block;
}

/* The first block of at least `size` bytes, or NULL. */
static inline struct block *index_best_fit(const struct free_index *index, uint64_t size)
{
    size_t bin = index_bin_of(size);
    struct block *best = NULL;

    for (struct block *block = index->bins[bin]; block; block = block->child[block->size < size])
        best = block->size >= size ? block : best;
    return best ? best : index_first_past_bin(index, bin);
}

#endif
