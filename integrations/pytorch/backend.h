/*
 * What allocator.cpp needs of liballocsim-torch.so beyond library.h. It may change in any release.
 *
 * Any thread may call any of it. A GPU is PyTorch's index, and a stream is a cudaStream_t.
 */
#ifndef INTEGRATIONS_PYTORCH_BACKEND_H
#define INTEGRATIONS_PYTORCH_BACKEND_H

#include "allocsim.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BACKEND_GPUS = 128,  /* PyTorch's device index is a signed byte */
    BACKEND_GAUGES = 11, /* in the order of allocators/caching/statistics.h */
    BACKEND_POOLS = 3    /* all, small and large */
};

struct backend_gauge {
    uint64_t current, peak, allocated, freed;
};

/* The figures of torch.cuda.memory_stats(). */
struct backend_counts {
    struct backend_gauge gauges[BACKEND_GAUGES][BACKEND_POOLS];
    uint64_t device_allocs, device_frees, retries, flushes;
};

/* As PyTorch's history numbers them. */
enum backend_action {
    BACKEND_ALLOC,
    BACKEND_FREE_REQUESTED,
    BACKEND_FREE_COMPLETED,
    BACKEND_SEGMENT_ALLOC,
    BACKEND_SEGMENT_FREE,
    BACKEND_SEGMENT_MAP,
    BACKEND_SEGMENT_UNMAP
};

struct backend_event {
    enum backend_action action;
    int gpu;
    uint64_t address, size, stream;
    uint64_t block_size;
    uint64_t allocated, reserved; /* on the GPU, afterwards */
};

/* Hears what one call does, while the GPU is locked. Any call accepts NULL for it. */
struct backend_observer {
    void (*note)(const struct backend_observer *self, const struct backend_event *event);
};

/* A tensor's block, or free memory. */
struct backend_piece {
    uint64_t address, size, requested, stream;
    uint64_t segment_address, segment_size;
    int gpu;
    enum allocsim_piece_state state;
    bool is_mapped, is_small; /* its segment is a reservation, and was for a small request */
};

typedef void backend_visitor(void *context, const struct backend_piece *pieces, size_t count);

struct backend {
    /* Lets it reach the pages of the others. An allocation opens its GPU by itself. */
    void (*open)(int gpu);
    /* `size` is not 0. */
    allocsim_status (*alloc)(int gpu, size_t size, void *stream, void **address,
                             const struct backend_observer *observer, struct allocsim_error *error);
    /*
     * These three return whether the address is that of a policy's tensor. A postponed free calls
     * neither policy nor driver, as a graph's capture demands. The next alloc or trim completes it.
     */
    bool (*free)(void *address, bool postpones, const struct backend_observer *observer);
    bool (*note_use)(void *address, void *stream);
    bool (*find)(void *address, struct backend_piece *piece);
    void (*trim)(int gpu, const struct backend_observer *observer);

    /* What PyTorch's allocator holds for private pools joins the counts, and shares the limit. */
    void (*count_private)(int gpu, const struct backend_counts *counts);
    /* The share of the GPU that the limit leaves to those pools; 1 with no limit. */
    double (*private_fraction)(int gpu);
    void (*count)(int gpu, struct backend_counts *counts);
    void (*reset_totals)(int gpu);
    /* PyTorch's own sentences, which programs and `explain` read, with both allocators' figures. */
    void (*word_refusal)(int gpu, size_t size, size_t unused, struct allocsim_error *text);

    /* Visits once, while the GPU is locked, with each byte once and by ascending address. */
    allocsim_status (*walk)(int gpu, backend_visitor *visit, void *context);
    const char *(*policy_name)(void);
};

ALLOCSIM_EXPORT extern const struct backend allocsim_private_backend;

#ifdef __cplusplus
}
#endif

#endif
