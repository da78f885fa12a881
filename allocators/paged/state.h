/* Shared by the files of `paged`. paged.c explains the design. */
#ifndef ALLOCATORS_PAGED_STATE_H
#define ALLOCATORS_PAGED_STATE_H

#include "allocators/index/free_index.h"
#include "base/pool.h"
#include "base/size.h"
#include "base/tree.h"

enum {
    PAGED_GRANULE_BITS = 9,
    PAGED_GRANULE = 1 << PAGED_GRANULE_BITS
};

/* Beyond any device, and small enough that a few sizes and an address can be summed. */
#define PAGED_LARGEST (UINT64_C(1) << 56)

/* The home addresses [begin, end). */
struct stretch {
    uint64_t begin, end;
};

enum span_state {
    SPAN_GAP, /* no memory behind it */
    SPAN_HOLE,
    SPAN_LIVE,
    SPAN_DEFERRED,
    SPAN_AWAITED /* freed on another stream, whose fence has not been seen to pass */
};

/* Part of a home. A block is one span, or several chained ones that a view joins. */
struct span {
    union {
        struct block listed; /* a hole */
        struct {
            struct tree_node node; /* a gap, or the first span of a block that is not live */
            struct view *view;
        };
    };
    enum span_state state;
    bool is_waiting; /* a hole, for room in the index */
    uint64_t address, size;
    struct span *before, *after; /* NULL at the ends of the home */
    struct home *home;
    struct heap *heap; /* that has it now; all spans on one handle have the same */
    struct span *next_piece;
};

/* A reservation in which handles stay mapped from their creation to their release. */
struct home {
    struct allocsim_segment segment;
    struct heap *heap; /* that grows into its gaps */
    struct span *first;
    struct home *next;
};

/* Together they follow all work on memory that a heap has freed. 0 is none. See sharing.c. */
struct fences {
    uint64_t own, main; /* the main heap has only its own */
};

struct handle {
    struct tree_node node; /* the key is its home address */
    uint64_t size;
    uint64_t number;

    /* With several heaps: what follows the last use of an idle one. */
    struct fences fences;
    struct heap *unfenced_in; /* if it has been used since */
    struct handle *next_unfenced;
};

/* A reservation in which the handles of several stretches are mapped again, end to end. */
struct view {
    struct tree_node by_content;
    struct tree_node by_age; /* while it is idle; the key is the heap's clock at its free */
    struct heap *idle_in;
    struct allocsim_segment segment;
    uint64_t handle_count;
    size_t stretch_count;
    struct stretch stretches[];
};

/* The memory of one stream in one pool. */
struct heap {
    struct tree_node node;
    uint64_t stream, pool;
    struct home *homes;
    struct tree gaps;    /* by address */
    struct tree awaited; /* by fence */
    struct tree idle_views;
    uint64_t idle_mappings; /* their handle counts, summed */
    uint64_t shared_fence, fence_round;

    uint64_t clock;      /* counts its frees */
    uint64_t safe_clock; /* no queued work touches what was freed up to then */
    struct fences fences;
    uint64_t fence_clock;

    struct free_index holes;
    struct block *waiting_holes[INDEX_BINS];
};

struct paged {
    struct allocsim_device *device;
    double slack;
    uint64_t most_idle_mappings;

    struct tree heaps;
    struct heap *latest_heap;
    struct tree handles, views, deferred;
    struct pool span_nodes, handle_nodes, home_nodes;

    struct heap *main_heap; /* the first outside the private pools */
    bool is_shared;         /* there is a second */
    struct handle *unfenced;
    uint64_t fence_round, next_fences_at;

    uint64_t allocated, peak_allocated, reserved;
    uint64_t requests;
    uint64_t stitched_blocks, views_made, bytes_reclaimed;
    const char *refusal;
};

#define SPAN_OF(pointer) ((struct span *)(pointer))
#define HANDLE_OF(pointer) ((struct handle *)(pointer))
#define HEAP_OF(pointer) ((struct heap *)(pointer))

static inline uint64_t span_end(const struct span *span)
{
    return span->address + span->size;
}

static inline uint64_t stretch_size(struct stretch stretch)
{
    return stretch.end > stretch.begin ? stretch.end - stretch.begin : 0;
}

static inline bool is_side_heap(const struct paged *paged, const struct heap *heap)
{
    return !heap->pool && heap != paged->main_heap;
}

/* spans.c */

/* Enters a gap in its tree, or a hole in its index. */
void span_file(struct span *span);
/* The holes in the index are in the order of their size, and then their address. These may return
 * NULL. */
struct span *span_largest_hole(const struct heap *heap);
struct span *span_larger_hole(const struct span *hole);
struct span *span_smaller_hole(const struct span *hole);
static inline struct span *span_best_hole(const struct heap *heap, uint64_t size)
{
    return SPAN_OF(index_best_fit(&heap->holes, size));
}
/* Cuts a live span off the bottom of a hole. Takes a node, which must be reserved. */
struct span *span_take(struct paged *paged, struct span *hole, uint64_t size);
/* Cuts a live span out of a gap or a hole. Takes up to two nodes, which must be reserved. */
struct span *span_carve(struct paged *paged, struct span *from, struct stretch part);
/* Turns a live span into a gap or a hole, and returns what it merged into. */
struct span *span_vacate(struct paged *paged, struct span *span, enum span_state state);
/* Likewise for a chain of pieces, which become holes. Accepts NULL. */
void span_vacate_pieces(struct paged *paged, struct span *first);

/* backing.c */

struct handle *handle_at(const struct paged *paged, uint64_t address);
/* The whole handles inside a span (if there are none, end <= begin), and those that it touches. */
struct stretch handles_within(const struct paged *paged, const struct span *span);
struct stretch handles_under(const struct paged *paged, const struct span *span);

/* Where new memory for `size` contiguous bytes would go, after the hole that it extends. */
struct growth {
    struct span *gap; /* NULL if it needs a new home */
    uint64_t bytes;
};

struct growth backing_plan(const struct paged *paged, const struct heap *heap, uint64_t size,
                           bool from_boundary);
/* Adds at least the planned bytes and at most `spare` more. Sets the hole that holds them. */
allocsim_status backing_grow(struct paged *paged, struct heap *heap, struct growth growth,
                             uint64_t spare, struct span **hole);
/* Gives all idle handles back to the device. No idle view may show them. */
allocsim_status backing_shrink(struct paged *paged, struct home *home);
void backing_drop_empty_homes(struct paged *paged, struct heap *heap);
void backing_destroy(struct paged *paged, struct heap *heap);

/* views.c */

/* Finds or makes the view that joins a chain of pieces, and sets it in the first. */
allocsim_status view_acquire(struct paged *paged, struct span *first);
void view_release(struct heap *heap, struct view *view);
/* Waits until no queued work touches anything that the heap has freed, and unmaps idle views. */
void views_settle(struct paged *paged, struct heap *heap);
void views_destroy(struct paged *paged);

/* sharing.c */

/* For each new heap. While there is only one outside the private pools, no fences are kept. */
void sharing_admit(struct paged *paged, struct heap *heap);
/* The heap has freed these addresses, and some handle under them may be idle now. */
void sharing_note_idle(struct paged *paged, struct heap *heap, struct stretch stretch);
void sharing_record_fences(struct paged *paged);

struct claim {
    struct heap *heap;
    uint64_t bytes;
    bool may_wait; /* its stream, for another's work */
};

/* Each gives the heap what it can from the others: one hole of so many bytes, or several. */
allocsim_status sharing_take_hole(struct paged *paged, struct claim claim);
allocsim_status sharing_take_pieces(struct paged *paged, struct claim claim);

/* place.c */

/* When `frugal`, it takes no memory that it can do without. */
allocsim_status paged_place(struct paged *paged, struct heap *heap, uint64_t size,
                            uint64_t alignment, bool frugal, struct span **first);

/* inspect.c */

const char *paged_check(void *self);
void paged_walk(void *self, allocsim_piece_visitor *visit, void *context);
void paged_statistics(void *self, allocsim_statistic_visitor *visit, void *context);

#endif
