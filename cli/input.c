#include "cli/input.h"

#include <inttypes.h>

#include "cli/message.h"

void input_add_flags(struct flags *flags, struct read_options *options)
{
    FLAG(flags, .name = "trace-device", .value_name = "N", .text = &options->device,
         .help = "the GPU, or 'cpu', to take from a file with several (default: the busiest)");
    FLAG(flags, .name = "max-unpacked", .value_name = "SIZE", .size = &options->watch.max_unpacked,
         .help = "refuse a file that unpacks to more (default: 128MiB + 500 times its size)");
    FLAG(flags, .name = "lookahead", .value_name = "MODE", .choice = &options->lookahead,
         .choices = lookahead_names,
         .help = "for virtual buffers: none, auto (the default) or infinite");
}

static void show_progress(uint64_t done, uint64_t total)
{
    if (total)
        message_progress("read %s of %s", size_format(done).text, size_format(total).text);
    else
        message_progress("read %s", size_format(done).text);
}

allocsim_status input_read(const char *path, const struct read_options *options,
                           struct trace *trace, struct allocsim_error *error)
{
    struct read_options watched = *options;

    watched.watch.progress = show_progress;

    allocsim_status status = trace_read(path, &watched, trace, error);
    message_clear_progress();
    TRY(status);
    for (size_t i = 0; i < trace->notes.count; i++)
        message("%s: %s", path, trace->notes.items[i]);
    return ALLOCSIM_OK;
}

static void warn_of_churn(const char *path, const struct workload *workload)
{
    enum {
        MOST_WARNINGS = 10
    };
    const struct virtual_buffer *declared = workload->source->buffers.declared.items;
    size_t count = workload->lowered.often_allocated.count;

    for (size_t i = 0; i < size_min(count, MOST_WARNINGS); i++)
        message("%s: warning: buffer %" PRIu64 " is allocated too often (%d times or more); more "
                "lookahead or fewer sync events may help",
                path, declared[workload->lowered.often_allocated.items[i]].id, OFTEN_ALLOCATED);
    if (count > MOST_WARNINGS)
        message("%s: warning: likewise for other buffers, %zu in all", path, count);
}

allocsim_status input_prepare(const char *path, const struct trace *trace,
                              struct workload *workload, struct allocsim_error *error)
{
    TRY(error_context(error, workload_prepare(workload, trace, error), "%s", path));
    warn_of_churn(path, workload);
    return ALLOCSIM_OK;
}
