/* Reporting failure: a status for the program and a line for the person. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "allocsim.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the caller unless `call` succeeds. For functions that have nothing to undo. */
#define TRY(call)                            \
    do {                                     \
        allocsim_status try_status = (call); \
        if (try_status != ALLOCSIM_OK)       \
            return try_status;               \
    } while (0)

/* Sets the message and has the value `status`. A macro, so that analysers see the value. */
#define FAIL(error, status, ...) (error_set(error, __VA_ARGS__), status)

PRINTF_LIKE(2) void error_set(struct allocsim_error *error, const char *format, ...);

/* Puts "CONTEXT: " before the message of `status`, and returns `status`. Success passes through. */
PRINTF_LIKE(3)
allocsim_status error_context(struct allocsim_error *error, allocsim_status status,
                              const char *format, ...);

/* The message, or the status in words if none was set. Errors start zeroed. */
const char *error_text(const struct allocsim_error *error, allocsim_status status);

/* Appends to the message, for lists of valid names. */
PRINTF_LIKE(2) void error_append(struct allocsim_error *error, const char *format, ...);

#endif
