/* The bytes of an input, unpacked if it is gz, xz, zst or zip, seen through a sliding window. */
#ifndef TRACES_SOURCE_H
#define TRACES_SOURCE_H

#include "base/size.h"

#define SOURCE_MAX_LINE (16 * MIB)

struct source {
    /* The unread part of the window. A reader moves `next` forward itself. */
    const unsigned char *next;
    const unsigned char *end;
    uint64_t line;   /* the number of the line that source_read_line gave last */
    bool line_ended; /* false if the file stops in that line */

    struct archive *archive;
    unsigned char *window;
    size_t window_size;
    uint64_t unpacked; /* bytes up to `end` */
    bool exhausted;
};

/* "-" is standard input. Close the source even if opening it fails. */
allocsim_status source_open(struct source *source, const char *path, struct allocsim_error *error);
allocsim_status source_open_memory(struct source *source, const void *bytes, size_t size,
                                   struct allocsim_error *error);
void source_close(struct source *source);

/* Brings `wanted` unread bytes into the window, or all that are left. This may move the window. */
allocsim_status source_fill(struct source *source, size_t wanted, struct allocsim_error *error);

/* A line without its ending, valid until the next call. At the end, `start` is NULL. */
allocsim_status source_read_line(struct source *source, struct text *line,
                                 struct allocsim_error *error);

static inline struct text source_unread(const struct source *source)
{
    return (struct text){(const char *)source->next, (size_t)(source->end - source->next)};
}

static inline uint64_t source_position(const struct source *source)
{
    return source->unpacked - (uint64_t)(source->end - source->next);
}

#endif
