/* A value as people read it: with its unit, and rounded. */
#ifndef BASE_VALUE_TEXT_H
#define BASE_VALUE_TEXT_H

#include "base/value.h"

struct value_buffer {
    char text[40];
};

/* Returns the value's own text, which is not made printable, or else `buffer`'s. Null is "". */
const char *value_spell(struct value value, struct value_buffer *buffer);

static inline bool value_is_number(struct value value)
{
    return value.type > VALUE_BOOLEAN;
}

#endif
