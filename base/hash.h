/* Fast, non-cryptographic hashing. Stored run keys depend on it, so it never changes. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include "base/size.h"

/* Folds `word` into `state`. */
static inline uint64_t hash_word(uint64_t state, uint64_t word)
{
    wide_size product =
        (wide_size)(state ^ word ^ UINT64_C(0x2d358dccaa6c78a5)) * UINT64_C(0x9e3779b97f4a7c15);

    return (state << 23 | state >> 41) + ((uint64_t)product ^ (uint64_t)(product >> 64));
}

uint64_t hash_bytes(uint64_t state, const void *bytes, size_t length);

/* A seed that a file's author cannot know, so that chosen keys do not collide in a table. */
uint64_t hash_secret_seed(void);

#endif
