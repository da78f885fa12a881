#include "cli/input.h"

#include "cli/message.h"

void input_add_flags(struct flags *flags, struct read_options *options)
{
    FLAG(flags, .name = "trace-device", .value_name = "N", .text = &options->device,
         .help = "the device to take from a file with several (default: the busiest)");
}

allocsim_status input_read(const char *path, const struct read_options *options,
                           struct trace *trace, struct allocsim_error *error)
{
    TRY(trace_read(path, options, trace, error));
    for (size_t i = 0; i < trace->notes.count; i++)
        message("%s: %s", path, trace->notes.items[i]);
    return ALLOCSIM_OK;
}
