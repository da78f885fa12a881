/* Buffers cut along a grid of at most 64 cells of any size, so that a set of elements is a word. */
#ifndef FUZZ_MODELS_CELLS_H
#define FUZZ_MODELS_CELLS_H

#include "traces/box.h"

struct grid {
    struct box cells[64];
    unsigned count;
};

/* `box` follows the lines of the grid. */
static inline uint64_t cells_of(const struct grid *grid, const struct box *box)
{
    uint64_t cells = 0;

    for (unsigned i = 0; i < grid->count; i++)
        cells |= (uint64_t)box_contains(box, &grid->cells[i]) << i;
    return cells;
}

static inline uint64_t cells_volume(const struct grid *grid, uint64_t cells)
{
    uint64_t volume = 0;

    for (unsigned i = 0; i < grid->count; i++)
        volume += cells >> i & 1 ? box_volume(&grid->cells[i]) : 0;
    return volume;
}

#endif
