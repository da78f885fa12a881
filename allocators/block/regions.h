/* The regions that cover one block: first fit, with free neighbours kept apart until a merge. */
#ifndef ALLOCATORS_BLOCK_REGIONS_H
#define ALLOCATORS_BLOCK_REGIONS_H

#include "base/pool.h"
#include "base/tree.h"

enum region_state {
    REGION_BUSY,
    REGION_FREED, /* and not yet indexed */
    REGION_FREE,
    REGION_PASSED_OVER, /* free, and once found misaligned */
    REGION_ABSORBED     /* gone, but still on the list of seams */
};

/* A free touches only the first cache line. */
struct region {
    struct regions *owner;
    struct region *previous, *next;
    uint64_t offset, size;
    uint64_t buffer; /* or 0; a free region may keep it for an exact fit */
    enum region_state state;
    bool on_seam_list;
    union {
        uint64_t requested; /* while busy */
        struct region *freed_before;
    };
    struct region *next_seam;
    struct tree_node node; /* while indexed; weighs its size */
};

struct regions {
    struct tree free;        /* by offset */
    struct tree passed_over; /* by the offset's alignment, then by offset */
    struct region *seams;    /* at least one of any two indexed neighbours */
    struct region *first;
    struct region *freed_last;
};

/* `nodes` holds regions and knows the device. Starting and taking each need one reserved node. */
void regions_start(struct regions *regions, struct pool *nodes, uint64_t size);
/* Destroys every buffer and gives back every node. */
void regions_end(struct regions *regions, struct pool *nodes);

/* The free region of lowest offset that is large enough and aligned, or NULL. */
struct region *regions_find(struct regions *regions, uint64_t size, uint64_t alignment);
/* Makes the first `size` bytes busy, and the rest a free region of its own. */
void region_take(struct region *region, struct pool *nodes, uint64_t size);
void region_give_back(struct region *region);
void region_drop_buffer(struct region *region, struct allocsim_device *device);
/* Joins every run of free regions. Returns false if it is certain that nothing changed. */
bool regions_merge(struct regions *regions, struct pool *nodes);

/* Returns the first broken invariant, or NULL. */
const char *regions_check(const struct regions *regions, uint64_t size, uint64_t used);

#endif
