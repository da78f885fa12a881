/* Growing arrays. A zeroed one is empty; free(array.items) releases it. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include "allocsim.h"

#define ARRAY(type)              \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        size_t capacity;         \
    }

/* Makes room for `extra` more items. These macros evaluate `array` several times. */
#define ARRAY_RESERVE(array, extra)                                                             \
    ((array)->capacity - (array)->count >= (extra)                                              \
         ? ALLOCSIM_OK                                                                          \
         : ((array)->items = array_grow((array)->items, sizeof *(array)->items, (array)->count, \
                                        extra, &(array)->capacity),                             \
            (array)->items && (array)->capacity - (array)->count >= (extra)                     \
                ? ALLOCSIM_OK                                                                   \
                : ALLOCSIM_NO_HOST_MEMORY))

/* The item is variadic so that it can be a compound literal. It must not read `array`. */
#define ARRAY_PUSH(array, ...)                                             \
    (ARRAY_RESERVE(array, 1) == ALLOCSIM_OK                                \
         ? ((array)->items[(array)->count++] = (__VA_ARGS__), ALLOCSIM_OK) \
         : ALLOCSIM_NO_HOST_MEMORY)

/* Gives back the room that the items do not need. */
#define ARRAY_SHRINK(array) \
    ((array)->items =       \
         array_shrink((array)->items, sizeof *(array)->items, (array)->count, &(array)->capacity))

void *array_shrink(void *items, size_t item_size, size_t count, size_t *capacity);

/* Returns the larger array, or on failure the old one with `capacity` unchanged. */
void *array_grow(void *items, size_t item_size, size_t count, size_t extra, size_t *capacity);

/* qsort, also for an empty array with no storage. */
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* For array_sort. */
int compare_u64_items(const void *a, const void *b);
int compare_double_items(const void *a, const void *b);

#endif
