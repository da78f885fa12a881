/*
 * What `offset` and `blob` share: the lifetime manager of Arm Compute Library.
 *
 * A slot is a place that objects use one after another. Each object takes the slot that was freed
 * last, whatever its size. Whenever nothing is live, the slots so far form a group and are laid out
 * in blobs, which all groups share. Each blob is one device allocation, held to the end.
 */
#ifndef ALLOCATORS_SLOTS_SLOT_POOL_H
#define ALLOCATORS_SLOTS_SLOT_POOL_H

#include "base/error.h"

struct pool_slot {
    uint64_t size, alignment; /* the largest among its members */
    uint64_t members;
    size_t group, rank; /* where its group starts in `laid_out`, and its place in stack order */
    size_t blob;
    uint64_t offset;
    uint64_t live_size; /* during the replay */
};

struct blob {
    uint64_t size, alignment, owners;
    uint64_t segment;
    bool held;
};

/*
 * Gives each slot of a group its blob and offset, and raises the blobs to suit; there are at least
 * `count` of them. The slots arrive in stack order and must leave in address order. Returns false
 * if a sum does not fit in 64 bits.
 */
typedef bool slot_layout(struct pool_slot **slots, size_t count, struct blob *blobs);

allocsim_status slot_pool_create(struct allocsim_device *device, slot_layout *layout, void **self);

/* The rest of a policy's table. */
#define SLOT_POOL_FUNCTIONS                                                             \
    .destroy = slot_pool_destroy, .plan = slot_pool_plan, .alloc = slot_pool_alloc,     \
    .free = slot_pool_free, .walk = slot_pool_walk, .statistics = slot_pool_statistics, \
    .why_refused = slot_pool_why_refused

void slot_pool_destroy(void *self);
allocsim_status slot_pool_plan(void *self, const struct allocsim_lifetime *lifetimes, size_t count,
                               struct allocsim_error *error);
allocsim_status slot_pool_alloc(void *self, const struct allocsim_request *request,
                                struct allocsim_block *block);
allocsim_status slot_pool_free(void *self, const struct allocsim_block *block, uint64_t stream);
void slot_pool_walk(void *self, allocsim_piece_visitor *visit, void *context);
void slot_pool_statistics(void *self, allocsim_statistic_visitor *visit, void *context);
const char *slot_pool_why_refused(void *self);

#endif
