/* Checks on what a reader makes of some bytes. */
#ifndef TESTS_SUPPORT_FORMATS_H
#define TESTS_SUPPORT_FORMATS_H

#include "tests/support/testing.h"
#include "traces/reader.h"

/*
 * The trace as text without its first line, then a "# note" for each note, with ';' for each line
 * ending. If it is refused, "error: " and the message. Valid until the next call.
 */
const char *spell_input(struct text bytes, const char *device);

#define assert_reads_as(string, expected) \
    assert_string_equal(spell_input(text_of(string), NULL), expected)
#define assert_refused(string, cause) expect_refusal(text_of(string), cause, __FILE__, __LINE__)

void expect_refusal(struct text bytes, const char *cause, const char *file, int line);

/* A file of tests/fixtures, unpacked. Valid until the next call. */
struct text fixture(const char *name);

#endif
