/* One-line messages on standard error. Whatever they quote is made safe for a terminal. */
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include "base/error.h"
#include "cli/command.h"

PRINTF_LIKE(1) void message(const char *format, ...);

/* Prints a failure, and returns the exit status that it calls for. Success prints nothing. */
enum exit_status message_outcome(allocsim_status status, const struct allocsim_error *error);

/* Prints the message and exits with EXIT_BAD_INPUT. Only for before any work has begun. */
PRINTF_LIKE(1) _Noreturn void message_usage(const char *format, ...);

/* A status line that the next one replaces, shown only on a terminal and only for long work. */
PRINTF_LIKE(1) void message_progress(const char *format, ...);
void message_clear_progress(void);

static inline enum exit_status worse_exit(enum exit_status a, enum exit_status b)
{
    return a > b ? a : b;
}

#endif
