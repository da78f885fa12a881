/* Unused addresses inside a set of chunks, for the simulated driver. Gaps never span chunks. */
#ifndef SIM_DEVICES_GAPS_H
#define SIM_DEVICES_GAPS_H

#include "base/pool.h"
#include "base/tree.h"

struct extent {
    uint64_t address;
    uint64_t size;
};

struct gaps {
    struct tree gaps, chunks; /* key: address; weight: size */
    struct pool nodes;
    uint64_t granule; /* every address and size is a multiple of it */
};

void gaps_init(struct gaps *gaps, uint64_t granule);
void gaps_free(struct gaps *gaps);

/* Makes sure of the nodes for one chunk and one take, or for one give. */
allocsim_status gaps_prepare(struct gaps *gaps);

void gaps_add_chunk(struct gaps *gaps, struct extent chunk);

/* From the bottom of the lowest gap that fits, or the top of the highest. False if none does. */
bool gaps_take_lowest(struct gaps *gaps, uint64_t size, uint64_t alignment, uint64_t *address);
bool gaps_take_highest(struct gaps *gaps, uint64_t size, uint64_t alignment, uint64_t *address);
/* Exactly this extent, if it is unused. */
bool gaps_take_at(struct gaps *gaps, struct extent extent);

void gaps_give(struct gaps *gaps, struct extent extent);

/* Removes the chunk around `address` if all of it is unused. */
bool gaps_remove_idle_chunk(struct gaps *gaps, uint64_t address, struct extent *chunk);

#endif
