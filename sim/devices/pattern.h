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

struct driver;
struct driver_memory;

/* For a driver that holds data. Both wait for queued work first, and for their own. */
allocsim_status pattern_fill(struct driver *driver, const struct driver_memory *memory,
                             const struct pattern *pattern);
/* `damage` becomes the offset of the first byte that differs, or PATTERN_INTACT. */
allocsim_status pattern_inspect(struct driver *driver, const struct driver_memory *memory,
                                const struct pattern *pattern, uint64_t *damage);

#endif
