#include "cli/input.h"

#include <inttypes.h>

#include "cli/message.h"

void input_add_flags(struct flags *flags, struct read_options *options)
{
    FLAG(flags, .name = "trace-device", .value_name = "N", .text = &options->device,
         .help = "the device to take from a file with several (default: the busiest)");
    FLAG(flags, .name = "lookahead", .value_name = "MODE", .choice = &options->lookahead,
         .choices = lookahead_names,
         .help = "for virtual buffers: none, auto (the default) or infinite");
}

allocsim_status input_read(const char *path, const struct read_options *options,
                           struct trace *trace, struct allocsim_error *error)
{
    TRY(trace_read(path, options, trace, error));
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
