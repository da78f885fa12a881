/* A hash map from any 64-bit key to a value other than MAP_NONE. A zeroed map is empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "allocsim.h"

#define MAP_NONE UINT64_MAX

struct map_entry {
    uint64_t key;
    uint64_t value; /* MAP_NONE in a vacant entry */
};

/* The order of the entries differs from run to run: no result may depend on it. */
struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
    uint64_t seed;
};

/* The map must not change meanwhile. */
#define MAP_FOR_EACH(entry, map)                                         \
    for (const struct map_entry *(entry) = map_next(map, NULL); (entry); \
         (entry) = map_next(map, entry))

/* The entry in use after `entry`, or the first for NULL. NULL past the last. */
const struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

uint64_t map_get(const struct map *map, uint64_t key);
allocsim_status map_put(struct map *map, uint64_t key, uint64_t value);
/* Returns the value that the key had. */
uint64_t map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

#endif
