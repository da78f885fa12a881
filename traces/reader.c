#include "traces/reader.h"

#include "traces/builder.h"
#include "traces/snapshot/snapshot.h"
#include "traces/text_format.h"

enum {
    HEAD_SIZE = 64 * 1024
};

/* In the order of asking. The text format takes whatever is left, to name the line at fault. */
static const struct reader *const readers[] = {
    &snapshot_reader,
    &text_reader,
};

static allocsim_status read_any_format(struct source *source, const struct read_options *options,
                                       struct trace *trace, struct allocsim_error *error)
{
    TRY(source_fill(source, HEAD_SIZE, error));

    struct text head = source_unread(source);
    if (text_take_prefix(&head, "\xff\xfe") || text_take_prefix(&head, "\xfe\xff"))
        return FAIL(error, ALLOCSIM_INVALID, "line 1: the file is UTF-16; save it as UTF-8");
    text_take_prefix(&head, "\xef\xbb\xbf");
    source->next = (const unsigned char *)head.start;
    if (head.length == 0)
        return FAIL(error, ALLOCSIM_INVALID, "the file is empty");

    const struct reader *const *reader = readers;
    while (!(*reader)->recognises(head))
        reader++;
    trace->format = (*reader)->format;
    TRY((*reader)->read(source, options, trace, error));
    trace->buffers.lookahead = options->lookahead;
    return trace_finish(trace, error);
}

static allocsim_status read_and_close(struct source *source, allocsim_status status,
                                      const struct read_options *options, struct trace *trace,
                                      struct allocsim_error *error)
{
    *trace = (struct trace){0};
    if (status == ALLOCSIM_OK)
        status = read_any_format(source, options, trace, error);
    if (status != ALLOCSIM_OK)
        trace_free(trace);
    source_close(source);
    return status;
}

allocsim_status trace_read(const char *path, const struct read_options *options,
                           struct trace *trace, struct allocsim_error *error)
{
    struct source source;
    allocsim_status status = source_open(&source, path, error);

    status = read_and_close(&source, status, options, trace, error);
    return error_context(error, status, "%s", path);
}

allocsim_status trace_read_memory(const void *bytes, size_t size,
                                  const struct read_options *options, struct trace *trace,
                                  struct allocsim_error *error)
{
    struct source source;
    allocsim_status status = source_open_memory(&source, bytes, size, error);

    return read_and_close(&source, status, options, trace, error);
}
