/* Bytes to fill device memory with. They depend on a seed and on their place in the segment. */
#ifndef SIM_DEVICES_PATTERN_H
#define SIM_DEVICES_PATTERN_H

#include "allocsim.h"

#define PATTERN_INTACT UINT64_MAX

/* Covers the offsets [begin, end), of which there is at least one. */
struct pattern {
    uint64_t begin, end;
    uint64_t seed;
};

/* The eight bytes at offset 8 * `index`, lowest first. No two words of a pattern are equal. */
static inline uint64_t pattern_word(uint64_t seed, uint64_t index)
{
    uint64_t word = (seed + index) * UINT64_C(0x9e3779b97f4a7c15);

    return word ^ word >> 32;
}

static inline unsigned char pattern_byte(uint64_t seed, uint64_t offset)
{
    return (unsigned char)(pattern_word(seed, offset / 8) >> offset % 8 * 8);
}

#endif
