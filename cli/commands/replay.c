#include <stdio.h>

#include "allocators/registry.h"
#include "base/output.h"
#include "cli/batch.h"
#include "cli/input.h"
#include "cli/message.h"

static void choose_standard_policies(struct flag_list *policies)
{
    for (size_t i = 0; registry_at(i); i++) {
        policies->items[policies->count++] = registry_at(i)->name;
        if (registry_at(i) == registry_find(text_of("caching")))
            policies->items[policies->count++] = "caching:expandable_segments:True";
    }
}

/* All that can be found wrong before the first trace is read. */
static allocsim_status check_usage(struct batch_options *options, struct operands traces,
                                   struct allocsim_error *error)
{
    struct flag_list *policies = &options->run.policies;
    struct policy policy;

    TRY(run_flags_finish(&options->run, error));
    if (policies->count == 0)
        choose_standard_policies(policies);
    for (size_t i = 0; i < policies->count; i++)
        TRY(policy_parse(&policy, policies->items[i], error));
    if (!options->placements)
        return ALLOCSIM_OK;
    if (traces.count > 1 || policies->count > 1)
        return FAIL(error, ALLOCSIM_INVALID, "--placements needs one trace and one -p POLICY");
    return output_spare_input(options->placements, traces.items[0], error);
}

static enum exit_status replay_trace(const char *path, const struct read_options *reading,
                                     const struct batch_options *options)
{
    struct allocsim_error error = {""};
    struct trace trace;
    struct workload workload = {0};
    allocsim_status status = input_read(path, reading, &trace, &error);

    if (status == ALLOCSIM_OK)
        status = error_context(&error, workload_prepare(&workload, &trace, &error), "%s", path);

    enum exit_status result = status == ALLOCSIM_OK ? batch_run(options, path, &workload)
                                                    : message_outcome(status, &error);
    workload_free(&workload);
    trace_free(&trace);
    return result;
}

static enum exit_status run(const struct command *command, int argc, char **argv)
{
    struct batch_options options = {0};
    struct read_options reading = {0};
    struct allocsim_error error = {""};
    struct flags flags = {0};

    run_flags_add(&flags, &options.run);
    FLAG(&flags, .name = "must-fit", .on = &options.must_fit,
         .help = "exit with status 1 if any request is refused");
    FLAG(&flags, .name = "placements", .value_name = "CSV", .text = &options.placements,
         .help = "write id,segment,offset,size for each request");
    FLAG(&flags, .name = "jobs", .letter = 'j', .value_name = "N", .integer = &options.jobs,
         .help = "runs at a time (default: one on each core)");
    input_add_flags(&flags, &reading);
    flags_add_json(&flags, &options.json);

    struct operands traces = flags_parse(&flags, command, argc, argv, 1, SIZE_MAX);
    enum exit_status result = message_outcome(check_usage(&options, traces, &error), &error);
    if (result != EXIT_DONE)
        return result;
    for (size_t i = 0; i < traces.count; i++) {
        if (i && !options.json)
            putchar('\n');
        result = worse_exit(result, replay_trace(traces.items[i], &reading, &options));
    }
    return result;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "TRACE...",
    .summary = "Run traces through policies and compare them",
    .example = "replay snapshot.pickle -p caching -p caching:expandable_segments:True",
    .run = run,
};
