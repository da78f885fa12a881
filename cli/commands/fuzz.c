#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/fuzzing/hunt.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/run_flags.h"
#include "fuzz/harness/decode.h"
#include "fuzz/harness/faults.h"
#include "fuzz/harness/judge.h"
#include "sim/workers.h"

enum {
    INPUT_BYTES = 256,
    MOST_JOBS = 1024
};

struct campaign {
    struct workshop workshop;
    struct dossier dossier;

    const char *replayed;
    bool shrinks_replayed;
    struct run_flags run;
    struct read_options reading;
};

/* A policy that turns down its own defaults would pass every input, and be taken for sound. */
static allocsim_status see_it_start(struct workshop *workshop, struct verdict *verdict,
                                    struct allocsim_error *error)
{
    struct judge judge = {.subject = &workshop->plain, .patience_ns = workshop->patience_ns};

    TRY(judge_scenario(&judge, &(struct scenario){0}, verdict, error));
    if (verdict->ran || verdict->rule[0])
        return ALLOCSIM_OK;
    return FAIL(error, ALLOCSIM_INVALID, "%s does not start: %s", workshop->target,
                error_text(&verdict->error, ALLOCSIM_REFUSED));
}

static allocsim_status print_outcome(const struct campaign *campaign, const struct finding *finding,
                                     struct allocsim_error *error)
{
    const struct workshop *workshop = &campaign->workshop;
    const char *rule = campaign->dossier.verdict.rule;
    bool searched = !campaign->replayed;
    const struct named_value values[] = {
        {"policy", value_text(workshop->operands.items[0])},
        {"engine", value_if(searched, value_text(workshop->engine))},
        {"executions", value_if(searched, value_count(workshop->executions))},
        {"executions_per_second", value_if(searched, workshop_speed(workshop))},
        {"rule", value_text(rule[0]          ? rule
                            : workshop->json ? NULL
                                             : "none broken")},
    };

    return finding_deliver(finding, values, COUNT_OF(values), workshop->json, error);
}

/* A crash counts as the same finding: a sanitizer only names it better. */
static allocsim_status ask_plain_build(const struct campaign *campaign, bool *sees_it,
                                       struct allocsim_error *error)
{
    const struct dossier *dossier = &campaign->dossier;
    struct judge judge = {.subject = &campaign->workshop.plain,
                          .patience_ns = campaign->workshop.patience_ns};
    struct verdict plain;

    *sees_it = false;
    if (!replay_can_set_up(&dossier->scenario, &dossier->verdict))
        return ALLOCSIM_OK;

    allocsim_status status = judge_scenario(&judge, &dossier->scenario, &plain, error);
    if (status == ALLOCSIM_OK)
        *sees_it = strcmp(plain.rule, dossier->verdict.rule) == 0 ||
                   (strcmp(plain.rule, "crash") == 0 &&
                    strstr(dossier->verdict.error.message, "sanitizer: SEGV"));
    return status == ALLOCSIM_INVALID ? ALLOCSIM_OK : status;
}

static void spell_command(const struct campaign *campaign, bool plain, const char *path,
                          struct command_line *line)
{
    const struct workshop *workshop = &campaign->workshop;
    const struct dossier *dossier = &campaign->dossier;

    if (plain) {
        command_line_add(line, path);
        command_line_add(line, "-p");
    }
    command_line_add_policy(line, plain ? workshop->plugin : workshop->target, &dossier->scenario,
                            workshop->plain.pinned);
    command_line_add(line, plain ? "--check" : "--replay");
    if (!plain)
        command_line_add(line, path);
    command_line_add_device(line, &dossier->scenario, &dossier->verdict);
    if (strcmp(dossier->verdict.rule, "hang") == 0)
        fprintf(line->file, " --timeout %g", (double)workshop->patience_ns / (double)NS_PER_SECOND);
    for (size_t i = 1; !plain && i < workshop->operands.count; i++) {
        if (i == 1)
            command_line_add(line, "--");
        command_line_add(line, workshop->operands.items[i]);
    }
}

/* Named for its rule and its content, so that no finding replaces another. */
static allocsim_status name_trace(const struct campaign *campaign, char path[PATH_MAX],
                                  struct allocsim_error *error)
{
    const struct scenario *scenario = &campaign->dossier.scenario;
    uint64_t hash = hash_bytes(0, scenario->options, strlen(scenario->options));
    char name[64];

    for (size_t i = 0; i < scenario->steps.count; i++)
        hash = hash_word(hash ^ scenario->steps.items[i].kind, scenario->steps.items[i].size);
    snprintf(name, sizeof name, "%s-%06" PRIx64 ".trace", campaign->dossier.verdict.rule,
             hash >> 40);
    return workshop_path(path, campaign->workshop.folder, name, error);
}

static allocsim_status shrink_and_report(struct campaign *campaign, struct allocsim_error *error)
{
    struct dossier *dossier = &campaign->dossier;
    struct command_line line;
    char path[PATH_MAX];
    bool plain;

    TRY(workshop_examine(&campaign->workshop, "shrink", dossier, error));
    if (strcmp(dossier->verdict.rule, "sanitizer") == 0)
        TRY(workshop_examine(&campaign->workshop, "judge", dossier, error));
    if (!dossier->verdict.rule[0])
        verdict_set(&dossier->verdict,
                    "unrepeatable: this trace failed after others in one process, but not alone; "
                    "does the policy keep state outside its instance? See %s/jobs",
                    campaign->workshop.folder);
    TRY(ask_plain_build(campaign, &plain, error));
    TRY(name_trace(campaign, path, error));
    TRY(command_line_open(&line, plain ? "replay" : "fuzz"));
    spell_command(campaign, plain, path, &line);

    allocsim_status status = command_line_close(&line);
    struct finding finding = {&dossier->scenario, dossier->verdict.error.message, path, line.text};
    if (status == ALLOCSIM_OK)
        status = print_outcome(campaign, &finding, error);
    free(line.text);
    return status;
}

static allocsim_status search(struct campaign *campaign, struct allocsim_error *error)
{
    struct workshop *workshop = &campaign->workshop;
    uint8_t bytes[INPUT_BYTES];
    struct choices input = {bytes, 0};
    char path[PATH_MAX];
    bool found;

    TRY(workshop_open(workshop, true, error));
    TRY(see_it_start(workshop, &campaign->dossier.verdict, error));
    campaign->dossier.verdict.rule[0] = '\0';
    TRY(workshop_search(workshop, "fuzzer", workshop->folder, sizeof bytes, &found, error));
    if (!found)
        return print_outcome(campaign, NULL, error);
    TRY(workshop_path(path, workshop->folder, "finding", error));
    TRY(workshop_read_input(path, bytes, sizeof bytes, &input.left, error));
    TRY(decode_scenario(&input, &workshop->plain.policy, &campaign->dossier.scenario));
    return shrink_and_report(campaign, error);
}

static allocsim_status replay(struct campaign *campaign, struct allocsim_error *error)
{
    struct dossier *dossier = &campaign->dossier;
    struct device_config *device = &dossier->scenario.device;

    TRY(run_flags_finish(&campaign->run, error));
    *device = campaign->run.config.device;
    memcpy(dossier->refused_calls, device->refused_calls,
           device->refused_call_count * sizeof(uint64_t));
    TRY(finding_load(campaign->replayed, &campaign->reading, &dossier->scenario, error));
    TRY(workshop_open(&campaign->workshop, campaign->shrinks_replayed, error));
    TRY(workshop_examine(&campaign->workshop, campaign->shrinks_replayed ? "judge" : "show",
                         dossier, error));
    if (dossier->verdict.rule[0] && campaign->shrinks_replayed) {
        faults_anchor(&dossier->scenario, &dossier->verdict);
        return shrink_and_report(campaign, error);
    }
    if (dossier->verdict.rule[0])
        message("%s: %s", campaign->replayed, dossier->verdict.error.message);
    return print_outcome(campaign, NULL, error);
}

static void add_replay_flags(struct flags *flags, struct campaign *campaign, bool *given)
{
    struct device_config *device = &campaign->run.config.device;
    struct flags of_runs = {0};

    FLAG(flags, .name = "replay", .value_name = "TRACE", .text = &campaign->replayed,
         .help = "run this one trace through the instrumented build");
    FLAG(flags, .name = "shrink", .on = &campaign->shrinks_replayed, .given = given,
         .help = "with --replay: shrink the trace if it fails");
    run_flags_add(&of_runs, &campaign->run);
    flags_add(flags, *flags_find(&of_runs, "capacity"));
    flags_add(flags, *flags_find(&of_runs, "refuse-call"));
    FLAG(flags, .name = "fail-host-alloc", .value_name = "N", .given = given,
         .integer = &device->failed_host_alloc, .help = "make this call of host_alloc fail");
    FLAG(flags, .name = "fence-delay", .value_name = "EVENTS", .given = given,
         .integer = &device->fence_delay, .help = "how soon a fence passes unaided");
    FLAG(flags, .name = "address-seed", .value_name = "N", .given = given,
         .integer = &device->address_seed, .help = "scatter the segments' addresses");
    FLAG(flags, .name = "bind-buffers", .on = &device->binds_buffers, .given = given,
         .help = "the device uses buffer objects, as Vulkan does");
    input_add_flags(flags, &campaign->reading);
}

static void add_waste_flags(struct flags *flags, struct waste_bounds *bounds, bool *given)
{
    *bounds = (struct waste_bounds){.min_size = 512, .max_size = 64 * MIB, .events = 128};
    FLAG(flags, .name = "min-size", .value_name = "SIZE", .size = &bounds->min_size, .given = given,
         .help = "with --waste: the smallest request (default 512)");
    FLAG(flags, .name = "max-size", .value_name = "SIZE", .size = &bounds->max_size, .given = given,
         .help = "the largest request (default 64MiB)");
    FLAG(flags, .name = "min-peak", .value_name = "SIZE", .size = &bounds->min_peak, .given = given,
         .help = "the least peak requested (default: 4 largest requests or first segments)");
    FLAG(flags, .name = "events", .value_name = "N", .integer = &bounds->events, .given = given,
         .help = "the length of the trace (default 128)");
}

static enum exit_status run(const struct command *command, int argc, char **argv)
{
    static const char *const engines[] = {"libfuzzer", "afl", "random", NULL};
    struct campaign campaign = {
        .workshop = {.time_ns = 60 * NS_PER_SECOND, .patience_ns = 2 * NS_PER_SECOND, .jobs = 1}};
    struct workshop *workshop = &campaign.workshop;
    bool waste = false, for_waste = false, for_replay = false;
    struct allocsim_error error = {""};
    struct waste_bounds bounds;
    struct flags flags = {0};
    unsigned engine = 0;

    FLAG(&flags, .name = "engine", .value_name = "NAME", .choice = &engine, .choices = engines,
         .help = "libfuzzer (the default) or afl; with --waste also random, to compare");
    FLAG(&flags, .name = "time", .value_name = "SECONDS", .seconds_as_ns = &workshop->time_ns,
         .help = "how long to search (default 60)");
    FLAG(&flags, .name = "jobs", .letter = 'j', .value_name = "N", .integer = &workshop->jobs,
         .help = "cores to use (default 1; 0 for all)");
    FLAG(&flags, .name = "seed", .value_name = "N", .integer = &workshop->seed,
         .help = "for the engine's random choices (default 0: a new one)");
    FLAG(&flags, .name = "output", .letter = 'o', .value_name = "DIR", .text = &workshop->folder,
         .help = "for the corpus and the findings (default fuzz-NAME)");
    FLAG(&flags, .name = "timeout", .value_name = "SECONDS",
         .seconds_as_ns = &workshop->patience_ns,
         .help = "an input that takes so long is a hang (default 2)");
    add_replay_flags(&flags, &campaign, &for_replay);
    FLAG(&flags, .name = "waste", .on = &waste,
         .help = "search for the highest reserved / requested, not for bugs");
    add_waste_flags(&flags, &bounds, &for_waste);
    flags_add_json(&flags, &workshop->json);
    workshop->operands = flags_parse(&flags, command, argc, argv, 1, SIZE_MAX);
    workshop->engine = engines[engine];
    workshop->jobs = workshop->jobs ? workshop->jobs : workers_core_count();
    for_replay |= campaign.run.refusals.count || campaign.run.config.device.has_capacity;

    if (waste && campaign.replayed)
        message_usage("--waste and --replay exclude each other");
    if (!waste && (for_waste || strcmp(workshop->engine, "random") == 0))
        message_usage("--min-size, --max-size, --min-peak, --events and random need --waste");
    if (!campaign.replayed && for_replay)
        message_usage("--shrink and the device's flags need --replay; a search varies the device");
    if (workshop->jobs > MOST_JOBS || workshop->seed > INT32_MAX)
        message_usage("give at most %d for --jobs, and %d for --seed", MOST_JOBS, INT32_MAX);
    if (workshop->patience_ns == 0)
        message_usage("--timeout: give more than 0");

    allocsim_status status = waste               ? hunt_waste(workshop, bounds, &error)
                             : campaign.replayed ? replay(&campaign, &error)
                                                 : search(&campaign, &error);
    workshop_close(workshop);
    scenario_free(&campaign.dossier.scenario);
    if (status == ALLOCSIM_OK && campaign.dossier.verdict.rule[0])
        return EXIT_CHECK_FAILED;
    return message_outcome(status, &error);
}

const struct command fuzz_command = {
    .name = "fuzz",
    .operands = "POLICY_OR_SOURCE [-- COMPILER_ARGUMENT...]",
    .summary = "Search for a trace that breaks an allocator, or that makes it waste memory",
    .example = "fuzz mine.c --engine afl --time 300 -j 4 -- -Iinclude heap.c",
    .run = run,
};
