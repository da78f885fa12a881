#include "base/interner.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static bool holds(const struct interner *interner, uint32_t number, const void *bytes,
                  size_t length)
{
    return interner_length(interner, number) == length &&
           (length == 0 || memcmp(interner_bytes(interner, number), bytes, length) == 0);
}

static allocsim_status append(struct interner *interner, uint64_t key, const void *bytes,
                              size_t length)
{
    size_t padded = (length | (sizeof(uint64_t) - 1)) + 1;

    if (interner->strings.count >= UINT32_MAX - 1)
        return ALLOCSIM_NO_HOST_MEMORY;
    TRY(ARRAY_RESERVE(&interner->bytes, padded));
    TRY(ARRAY_RESERVE(&interner->strings, 1));
    TRY(map_put(&interner->by_hash, key, interner->strings.count));

    char *copy = interner->bytes.items + interner->bytes.count;
    if (length)
        memcpy(copy, bytes, length);
    memset(copy + length, 0, padded - length);
    interner->strings.items[interner->strings.count++] =
        (struct interned){interner->bytes.count, length};
    interner->bytes.count += padded;
    return ALLOCSIM_OK;
}

allocsim_status interner_add(struct interner *interner, const void *bytes, size_t length,
                             uint32_t *number)
{
    if (interner->strings.count == 0)
        interner->seed = hash_secret_seed();

    /* Strings with one hash take consecutive keys. */
    for (uint64_t key = hash_bytes(interner->seed, bytes, length);; key++) {
        uint64_t found = map_get(&interner->by_hash, key);

        if (found == MAP_NONE) {
            *number = (uint32_t)interner->strings.count;
            return append(interner, key, bytes, length);
        }
        if (holds(interner, (uint32_t)found, bytes, length)) {
            *number = (uint32_t)found;
            return ALLOCSIM_OK;
        }
    }
}

void interner_free(struct interner *interner)
{
    free(interner->bytes.items);
    free(interner->strings.items);
    map_free(&interner->by_hash);
    *interner = (struct interner){0};
}
