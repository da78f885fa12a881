/* The ranges that cover one block: first fit, with free neighbours kept apart until a merge. */
#ifndef ALLOCATORS_BLOCK_RANGES_H
#define ALLOCATORS_BLOCK_RANGES_H

#include "base/pool.h"
#include "base/tree.h"

enum range_state {
    RANGE_BUSY,
    RANGE_FREE,
    RANGE_PASSED_OVER, /* free, and once found misaligned */
    RANGE_ABSORBED     /* gone, but still on the list of seams */
};

struct range {
    struct ranges *owner;
    struct range *previous, *next;
    struct range *next_seam;
    uint64_t offset, size;
    uint64_t buffer; /* or 0; a free range may keep it for an exact fit */
    enum range_state state;
    bool on_seam_list;
    struct tree_node node; /* while free; weighs its size */
    uint64_t requested;
};

struct ranges {
    struct tree free;        /* by offset */
    struct tree passed_over; /* by the offset's alignment, then by offset */
    struct range *seams;     /* at least one of any two free neighbours */
    struct range *first;
};

/* `nodes` holds ranges and knows the device. Starting and taking each need one reserved node. */
void ranges_start(struct ranges *ranges, struct pool *nodes, uint64_t size);
/* Destroys every buffer and gives back every node. */
void ranges_end(struct ranges *ranges, struct pool *nodes);

/* The free range of lowest offset that is large enough and aligned, or NULL. */
struct range *ranges_find(struct ranges *ranges, uint64_t size, uint64_t alignment);
/* Makes the first `size` bytes busy, and the rest a free range of its own. */
void range_take(struct range *range, struct pool *nodes, uint64_t size);
void range_give_back(struct range *range);
void range_drop_buffer(struct range *range, struct allocsim_device *device);
/* Joins every run of free ranges. Returns false if it is certain that nothing changed. */
bool ranges_merge(struct ranges *ranges, struct pool *nodes);

/* Returns the first broken invariant, or NULL. */
const char *ranges_check(const struct ranges *ranges, uint64_t size, uint64_t used);

#endif
