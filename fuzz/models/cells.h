/* Buffers cut along a grid of at most 64 cells of any size, so that a set of elements is a word. */
#ifndef FUZZ_MODELS_CELLS_H
#define FUZZ_MODELS_CELLS_H

#include "traces/box.h"

enum {
    GRID_MOST_SLABS = 32
};

/* A slab is the cells between two neighbouring cuts of one dimension. */
struct grid {
    uint64_t cuts[BOX_DIMENSIONS][GRID_MOST_SLABS + 1];
    uint64_t slabs[BOX_DIMENSIONS][GRID_MOST_SLABS];
    uint64_t volumes[64];
};

/* `box` follows the lines of the grid. */
static inline uint64_t cells_of(const struct grid *grid, const struct box *box)
{
    uint64_t cells = UINT64_MAX;

    for (int d = 0; d < BOX_DIMENSIONS; d++) {
        uint64_t within = 0;

        for (unsigned i = 0; grid->cuts[d][i] < box->end[d]; i++)
            within |= grid->cuts[d][i] >= box->begin[d] ? grid->slabs[d][i] : 0;
        cells &= within;
    }
    return cells;
}

static inline uint64_t cells_volume(const struct grid *grid, uint64_t cells)
{
    uint64_t volume = 0;

    for (; cells; cells &= cells - 1)
        volume += grid->volumes[__builtin_ctzll(cells)];
    return volume;
}

#endif
