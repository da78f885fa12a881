#include "cli/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

static bool progress_shown;

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
    char line[2048];

    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);
    message_clear_progress();
    fflush(stdout);
    fprintf(stderr, "allocsim: %s\n", line);
}

void message(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void message_usage(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(EXIT_BAD_INPUT);
}

enum exit_status message_outcome(allocsim_status status, const struct allocsim_error *error)
{
    if (status == ALLOCSIM_OK)
        return EXIT_DONE;
    message("%s", error_text(error, status));
    return status == ALLOCSIM_BROKEN_RULE ? EXIT_CHECK_FAILED : EXIT_BAD_INPUT;
}

void message_progress(const char *format, ...)
{
    static uint64_t due_ns;
    uint64_t now = clock_ns();
    char line[80];
    va_list arguments;

    if (due_ns == 0)
        due_ns = isatty(STDERR_FILENO) ? now + NS_PER_SECOND / 2 : UINT64_MAX;
    if (now < due_ns)
        return;
    due_ns = now + NS_PER_SECOND / 10;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    fprintf(stderr, "\r%s\033[K", line);
    progress_shown = true;
}

void message_clear_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}
