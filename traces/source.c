#include "traces/source.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_SIZE = 128 * 1024
};

static allocsim_status archive_failure(const struct source *source, struct allocsim_error *error)
{
    const char *cause = archive_error_string(source->archive);

    return FAIL(error, ALLOCSIM_INVALID,
                "the file is cut short or damaged after byte %" PRIu64 ": %s", source->unpacked,
                cause ? cause : "cannot unpack it");
}

static allocsim_status prepare(struct source *source)
{
    *source = (struct source){
        .archive = archive_read_new(), .window = malloc(READ_SIZE), .window_size = READ_SIZE};
    source->next = source->end = source->window;
    if (!source->archive || !source->window)
        return ALLOCSIM_NO_HOST_MEMORY;

    /* Only these: with every format enabled, a run of zeros is taken for an empty tar file. */
    bool enabled = archive_read_support_filter_gzip(source->archive) == ARCHIVE_OK &&
                   archive_read_support_filter_xz(source->archive) == ARCHIVE_OK &&
                   archive_read_support_filter_zstd(source->archive) == ARCHIVE_OK &&
                   archive_read_support_format_zip(source->archive) == ARCHIVE_OK &&
                   archive_read_support_format_empty(source->archive) == ARCHIVE_OK &&
                   archive_read_support_format_raw(source->archive) == ARCHIVE_OK;
    return enabled ? ALLOCSIM_OK : ALLOCSIM_UNSUPPORTED;
}

static allocsim_status enter_first_file(struct source *source, struct allocsim_error *error)
{
    for (;;) {
        struct archive_entry *entry;
        int result = archive_read_next_header(source->archive, &entry);

        source->exhausted = result == ARCHIVE_EOF;
        if (source->exhausted)
            return ALLOCSIM_OK;
        if (result < ARCHIVE_WARN)
            return archive_failure(source, error);
        if (archive_entry_filetype(entry) == AE_IFREG)
            return ALLOCSIM_OK;
    }
}

allocsim_status source_open(struct source *source, const char *path, struct allocsim_error *error)
{
    TRY(prepare(source));
    if (archive_read_open_filename(source->archive, strcmp(path, "-") == 0 ? NULL : path,
                                   READ_SIZE) == ARCHIVE_OK)
        return enter_first_file(source, error);
    if (archive_filter_count(source->archive) > 1 || archive_errno(source->archive) <= 0)
        return archive_failure(source, error);
    return FAIL(error, ALLOCSIM_INVALID, "%s", strerror(archive_errno(source->archive)));
}

allocsim_status source_open_memory(struct source *source, const void *bytes, size_t size,
                                   struct allocsim_error *error)
{
    TRY(prepare(source));
    if (archive_read_open_memory(source->archive, size ? bytes : "", size) != ARCHIVE_OK)
        return archive_failure(source, error);
    return enter_first_file(source, error);
}

void source_close(struct source *source)
{
    archive_read_free(source->archive);
    free(source->window);
    *source = (struct source){0};
}

/* The window grows only as bytes arrive, so a length field that lies costs nothing. */
static allocsim_status make_room(struct source *source)
{
    size_t unread = source_unread(source).length;

    memmove(source->window, source->next, unread);
    source->next = source->window;
    source->end = source->window + unread;
    if (unread < source->window_size)
        return ALLOCSIM_OK;

    unsigned char *window = reallocarray(source->window, 2, source->window_size);
    if (!window)
        return ALLOCSIM_NO_HOST_MEMORY;
    source->window_size *= 2;
    source->next = source->window = window;
    source->end = window + unread;
    return ALLOCSIM_OK;
}

allocsim_status source_fill(struct source *source, size_t wanted, struct allocsim_error *error)
{
    while (source_unread(source).length < wanted && !source->exhausted) {
        TRY(make_room(source));

        size_t unread = source_unread(source).length;
        la_ssize_t got = archive_read_data(source->archive, source->window + unread,
                                           source->window_size - unread);
        if (got < 0)
            return archive_failure(source, error);
        source->end += got;
        source->unpacked += (uint64_t)got;
        source->exhausted = got == 0;
    }
    return ALLOCSIM_OK;
}

allocsim_status source_read_line(struct source *source, struct text *line,
                                 struct allocsim_error *error)
{
    source->line++;
    for (;;) {
        struct text rest = source_unread(source);

        source->line_ended = text_take_line(&rest, line);
        if (line->length > SOURCE_MAX_LINE)
            return FAIL(error, ALLOCSIM_INVALID, "longer than the limit of %s",
                        size_format(SOURCE_MAX_LINE).text);
        /* A CR at the end of the window may be half of a CRLF. */
        if (rest.length || source->exhausted) {
            source->next = (const unsigned char *)rest.start;
            if (!source->line_ended && line->length == 0)
                line->start = NULL;
            return ALLOCSIM_OK;
        }
        TRY(source_fill(source, 2 * source_unread(source).length + 1, error));
    }
}
