/* Planning by brute force on a grid of instants and bytes, for problems of a few small buffers. */
#ifndef FUZZ_MODELS_PACKING_H
#define FUZZ_MODELS_PACKING_H

#include "base/packing.h"

enum {
    GRID_INSTANTS = 10, /* times are from 0 up to this */
    GRID_BYTES = 63,
    GRID_BUFFERS = 8,
    GRID_TRIES = 500000 /* with more, an engine would take a rare problem for a hang */
};

/* Whether no two buffers take one cell. Those whose offset is PACKING_UNPINNED are left out. */
bool grid_is_disjoint(const struct packing *packing, const uint64_t *offsets);

/* Tries every offset of every buffer, up to GRID_TRIES. `height` is at most GRID_BYTES. */
bool grid_finds_packing(const struct packing *packing, uint64_t height);

#endif
