/* Disjoint boxes, each with a value, indexed so that finding those in some place needs no scan. */
#ifndef SIM_BUFFERS_BOX_MAP_H
#define SIM_BUFFERS_BOX_MAP_H

#include "base/array.h"
#include "base/pool.h"
#include "base/random.h"
#include "traces/box.h"

/* A store with this many boxes answers ALLOCSIM_REFUSED to one more. */
#define BOX_STORE_LIMIT 2000000

struct box_entry {
    struct box box; /* never empty */
    uint64_t value;
};

typedef ARRAY(struct box_entry) box_list;

/* The nodes of any number of maps. */
struct box_store {
    struct pool nodes;
    struct random priorities;
    size_t count, peak_count;
    /* A box found counts 1, and one inserted 64. Past the most, they answer ALLOCSIM_REFUSED. */
    uint64_t effort, most_effort;
    box_list cut;
};

/* Empty once it has a store. After a failure it is fit only to be cleared. */
struct box_map {
    struct box_store *store;
    struct box_node *root;
    size_t count;
};

void box_store_init(struct box_store *store);
/* Ends all its maps too. */
void box_store_free(struct box_store *store);

/* The entry must overlap none that is there. */
allocsim_status box_map_insert(struct box_map *map, const struct box_entry *entry);
/* `box` is exactly that of an entry. */
void box_map_remove(struct box_map *map, struct box box);
void box_map_clear(struct box_map *map);

/* An entry that overlaps `box`, or NULL. It lasts until it is removed. */
const struct box_entry *box_map_find(const struct box_map *map, const struct box *box);
/* The entry that contains all of `box`, or NULL. */
const struct box_entry *box_map_covering(const struct box_map *map, const struct box *box);
/* The highest value among the entries that overlap `box`, or 0. */
uint64_t box_map_highest(const struct box_map *map, const struct box *box);
/* Replaces `found` with the entries that overlap `box`, or with all if that is NULL. */
allocsim_status box_map_collect(const struct box_map *map, const struct box *box, box_list *found);

/*
 * Widens `entry` over the neighbours along one dimension that have its value and, in the other
 * dimensions, its ranges. They leave the map. Returns whether there were any.
 */
bool box_map_absorb_along(struct box_map *map, struct box_entry *entry, int dimension);

/* As a map from elements to values, in which boxes split and join as needed. */
allocsim_status box_map_erase(struct box_map *map, const struct box *box);
allocsim_status box_map_assign(struct box_map *map, struct box_entry entry);

#endif
