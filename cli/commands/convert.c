#include "base/output.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/print.h"
#include "sim/recording/releases.h"
#include "traces/text_format.h"

static allocsim_status convert(const char *in, const char *out, const struct read_options *reading,
                               bool strip_sites, struct trace *trace, struct allocsim_error *error)
{
    TRY(output_spare_input(out, in, error));
    TRY(input_read(in, reading, trace, error));
    if (strip_sites)
        TRY(recording_strip_sites(trace));
    return trace_save(trace, out, error);
}

static enum exit_status run(const struct command *command, int argc, char **argv)
{
    struct read_options reading = {0};
    struct allocsim_error error = {""};
    struct flags flags = {0};
    struct trace trace = {0};
    bool json = false, strip_sites = false;

    FLAG(&flags, .name = "strip-sites", .on = &strip_sites,
         .help = "leave out call stacks and times, for a trace that is safe to share");
    input_add_flags(&flags, &reading);
    flags_add_json(&flags, &json);

    char **paths = flags_parse(&flags, command, argc, argv, 2, 2).items;
    allocsim_status status = convert(paths[0], paths[1], &reading, strip_sites, &trace, &error);
    if (status == ALLOCSIM_OK)
        status = print_written(paths[1], trace.summary.events, json);
    trace_free(&trace);
    return message_outcome(status, &error);
}

const struct command convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .summary = "Write any trace as text, compressed if OUT ends in .gz, .xz, .zst or .zip",
    .example = "convert snapshot.pickle run.trace.zst",
    .run = run,
};
