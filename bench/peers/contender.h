/* A sub-allocator in the race of bench/peers/arena.c. */
#ifndef BENCH_PEERS_CONTENDER_H
#define BENCH_PEERS_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ARENA_SIZE (UINT64_C(1) << 40)
#define ARENA_ALIGNMENT UINT64_C(512)

struct call {
    uint64_t size; /* a multiple of the alignment; 0 frees */
    size_t slot;
};

/* It ends with every block freed, so it can be played again. */
struct script {
    const struct call *calls;
    size_t count;
    void **slots;
    size_t slot_count;
};

/* Each has its own loop, so that the calls are direct. The allocator itself is not inlined. */
struct contender {
    /* NULL on failure. */
    void *(*open)(const struct script *script);
    /* Returns the high-water mark, or 0 if a request was refused. */
    uint64_t (*play)(void *self, const struct script *script);
    void (*close)(void *self);
};

/* Its address is NULL if VMA was not there to be built. */
__attribute__((weak)) extern const struct contender vma_contender;

#ifdef __cplusplus
}
#endif

#endif
