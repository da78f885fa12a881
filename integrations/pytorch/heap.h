/*
 * One GPU's memory, served by a policy to a running program, which names blocks by address.
 *
 * It adds what PyTorch's own allocator does around a placement: a block that other streams have
 * used is held until their work is done, a policy that ignores streams gets an instance for each,
 * and all is counted. It knows nothing of threads or CUDA contexts.
 */
#ifndef INTEGRATIONS_PYTORCH_HEAP_H
#define INTEGRATIONS_PYTORCH_HEAP_H

#include "allocators/caching/statistics.h"
#include "integrations/pytorch/backend.h"
#include "integrations/pytorch/tensors.h"
#include "sim/devices/device.h"
#include "sim/replay/policy.h"

enum {
    HEAP_RECENT_SEGMENTS = 512
};

/* A stream. */
struct lane {
    struct lane *next;
    uint64_t stream;
    void *instance; /* of the policy */
    bool has_instance;
    struct use *oldest, *newest; /* of freed tensors, each waiting for its fence */
};

/* Work on a stream other than a tensor's own that touches it. */
struct use {
    struct use *next;
    struct tensor *tensor;
    struct lane *lane;
    uint64_t fence;
};

/* A segment or a handle, with the request that it was obtained for. */
struct holding {
    uint64_t address, size, stream;
    enum size_class size_class;
    bool is_reservation;
};

struct recent_segment {
    uint64_t id, address, size; /* a size of 0 marks it vacant */
};

struct heap {
    struct device *device;
    const struct policy *policy;
    const struct backend_observer *observer; /* or NULL; the caller's to set */
    struct allocsim_request request;         /* the latest */
    struct lane *lanes, *recent_lane;        /* the recent one has an instance */
    struct tensors tensors;                  /* until the program frees them */
    struct tensor *postponed;
    uint64_t unfinished; /* uses that wait, and postponed tensors */
    struct pool tensor_nodes, lane_nodes, use_nodes, holding_nodes;

    struct map segments, handles; /* to their holdings; a handle's is where it was first mapped */
    uint64_t plain_segments;
    struct recent_segment recent_segments[HEAP_RECENT_SEGMENTS]; /* by the low bits of the ID */

    struct statistics statistics;
    struct backend_counts private_counts, counts_at_reset;
    uint64_t refusals;
};

/* ---- heap.c ---- */

/* Whether a policy can serve a running program. */
allocsim_status heap_accepts(const struct policy *policy, struct allocsim_error *error);

/* Borrows the policy and the device, and becomes the device's listener. */
allocsim_status heap_init(struct heap *heap, const struct policy *policy, struct device *device);
void heap_close(struct heap *heap);

/* `size` is not 0. A refusal comes with a message, like any failure. */
allocsim_status heap_alloc(struct heap *heap, uint64_t size, uint64_t stream, uint64_t *address,
                           struct allocsim_error *error);
/* `link` is from tensors_find. After these, and heap_trim, the device may have a fault. */
allocsim_status heap_free(struct heap *heap, struct tensor **link, bool postpones);
allocsim_status heap_note_use(struct heap *heap, struct tensor *tensor, uint64_t stream);

/* Waits for the blocks that are held, and gives cached memory back to the device. */
allocsim_status heap_trim(struct heap *heap);

/* Each instance of the policy, once. NULL starts and ends the series. */
const struct lane *heap_next_instance(const struct heap *heap, const struct lane *lane);

static inline enum size_class heap_size_class(uint64_t requested)
{
    return requested > MIB ? LARGE : SMALL;
}

/* ---- holdings.c ---- */

device_listener heap_hear_device;
/* Completes the event, and passes it to the observer, which must be set. */
void heap_announce(const struct heap *heap, struct backend_event event);
/* NULL if there is none. */
const struct holding *heap_segment(const struct heap *heap, uint64_t id);

/* ---- inspect.c ---- */

void heap_count(struct heap *heap, struct backend_counts *counts);
void heap_count_private(struct heap *heap, const struct backend_counts *counts);
void heap_reset_peaks(struct heap *heap);
void heap_reset_totals(struct heap *heap);
/* `unused` is what the driver says is free. */
void heap_word_refusal(const struct heap *heap, uint64_t size, uint64_t unused, uint64_t limit,
                       struct allocsim_error *text);
struct backend_piece heap_piece_of(const struct heap *heap, const struct tensor *tensor);
allocsim_status heap_list_pieces(const struct heap *heap, backend_visitor *visit, void *context);

#endif
