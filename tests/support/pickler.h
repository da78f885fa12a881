/* Writes pickles for tests, in the manner of each writer that snapshots come from. */
#ifndef TESTS_SUPPORT_PICKLER_H
#define TESTS_SUPPORT_PICKLER_H

#include "base/text.h"

enum pickler_manner {
    LIKE_PYTHON_4,    /* MEMOIZE before filling, short strings */
    LIKE_PYTHON_2,    /* BINPUT before filling */
    LIKE_PYTORCH_CXX, /* BINPUT after filling, integers of eight bytes, empty batches */
    ONE_AT_A_TIME,    /* APPEND and SETITEM only */
    MANNER_COUNT
};

/*
 * `literal` is like Python's, with no quotes or commas: {size:-1 ids:[(0 1) 0.5 True None]}.
 * Equal strings and dicts are shared through the memo. The result is valid until the next call.
 */
struct text pickle_of(const char *literal, enum pickler_manner manner);

#endif
