/* A driver that cannot make the pattern itself gets it through the host, a piece at a time. */
#include "sim/devices/pattern.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "sim/devices/driver.h"

#define PIECE_SIZE (4 * MIB)

/* Writes whole words, and returns where the byte for `offset` lies among them. */
static const unsigned char *spell(uint64_t *words, uint64_t seed, uint64_t offset, size_t size)
{
    for (size_t i = 0; i < (offset % 8 + size + 7) / 8; i++)
        words[i] = htole64(pattern_word(seed, offset / 8 + i));
    return (const unsigned char *)words + offset % 8;
}

static uint64_t first_difference(const unsigned char *a, const unsigned char *b)
{
    uint64_t i = 0;

    while (a[i] == b[i])
        i++;
    return i;
}

/* Fills if `damage` is NULL, and otherwise inspects. */
static allocsim_status through_host(struct driver *driver, const struct driver_memory *memory,
                                    const struct pattern *pattern, uint64_t *damage)
{
    size_t most = size_min(pattern->end - pattern->begin, PIECE_SIZE), word_count = most / 8 + 2;
    uint64_t *words = malloc(2 * word_count * sizeof *words);
    allocsim_status status = words ? ALLOCSIM_OK : ALLOCSIM_NO_HOST_MEMORY;

    for (uint64_t at = pattern->begin; at < pattern->end && status == ALLOCSIM_OK; at += most) {
        size_t size = size_min(pattern->end - at, most);
        const unsigned char *expected = spell(words, pattern->seed, at, size);
        unsigned char *found = (unsigned char *)(words + word_count);

        status = damage ? driver->ops->download(driver, memory, at, found, size)
                        : driver->ops->upload(driver, memory, at, expected, size);
        if (damage && status == ALLOCSIM_OK && memcmp(found, expected, size) != 0) {
            *damage = at + first_difference(found, expected);
            break;
        }
    }
    free(words);
    return status;
}

allocsim_status pattern_fill(struct driver *driver, const struct driver_memory *memory,
                             const struct pattern *pattern)
{
    return driver->ops->fill ? driver->ops->fill(driver, memory, pattern)
                             : through_host(driver, memory, pattern, NULL);
}

allocsim_status pattern_inspect(struct driver *driver, const struct driver_memory *memory,
                                const struct pattern *pattern, uint64_t *damage)
{
    *damage = PATTERN_INTACT;
    return driver->ops->inspect ? driver->ops->inspect(driver, memory, pattern, damage)
                                : through_host(driver, memory, pattern, damage);
}
