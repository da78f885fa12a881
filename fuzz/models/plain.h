/* What the models share: arrays that are edited in the middle, and options by name. */
#ifndef FUZZ_MODELS_PLAIN_H
#define FUZZ_MODELS_PLAIN_H

#include <string.h>

#include "base/array.h"
#include "base/size.h"

/* Doubles the item at `place`, in room that has been reserved. */
#define ARRAY_DOUBLE(array, place)                                  \
    memmove((array)->items + (place) + 1, (array)->items + (place), \
            ((array)->count++ - (place)) * sizeof *(array)->items)

#define ARRAY_ERASE(array, place)                                   \
    memmove((array)->items + (place), (array)->items + (place) + 1, \
            (--(array)->count - (place)) * sizeof *(array)->items)

/* In 128 bits, so that no model has to think about wrapping. A `multiple` of 0 does nothing. */
static inline wide_size round_up(wide_size size, wide_size multiple)
{
    return multiple ? (size + multiple - 1) / multiple * multiple : size;
}

static inline uint64_t option_named(const struct allocsim_policy *policy,
                                    const struct allocsim_value *values, const char *name)
{
    for (size_t i = 0; policy->options[i].name; i++)
        if (strcmp(policy->options[i].name, name) == 0)
            return values[i].integer;
    return 0;
}

#endif
