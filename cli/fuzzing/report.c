#include "cli/fuzzing/campaign.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/fuzzing/setting_flags.h"
#include "fuzz/harness/judge.h"
#include "fuzz/harness/work.h"

/* For findings that often lie in the adapter, or in what it declares. */
static const char *hint_for(const struct case_file *case_file)
{
    const struct outcome *outcome = &case_file->outcome;
    bool at_teardown = outcome->steps_begun > case_file->scenario.steps.count;

    if (outcome->rule == RULE_LOST_MEMORY)
        return "a pool that never gives its segments back must not declare ALLOCSIM_RECOVERS";
    if (outcome->rule == RULE_NEEDLESS_REFUSAL && strstr(outcome->error.message, "would fit"))
        return "an allocator that keeps a header before each block, or rounds up as it searches, "
               "must not declare ALLOCSIM_USES_HOLES";
    if (outcome->rule == RULE_LEAK && strstr(outcome->error.message, "never"))
        return "if this is a singleton that keeps its memory for good, declare "
               "ALLOCSIM_ONE_INSTANCE and give --ignore leak";
    /* An adapter's blocks are freed for it. */
    if (outcome->rule == RULE_CRASH && at_teardown && !(case_file->traits & ALLOCSIM_CALLS_CUDA))
        return "destroy is called while blocks are live; if the allocator forbids that, free them "
               "first";
    return NULL;
}

/* WORK_KINDS unless the finding is that a call is slow. */
static size_t slowest_call(const struct outcome *outcome)
{
    size_t slowest = 0;

    for (size_t kind = 1; kind < WORK_KINDS; kind++)
        if (outcome->most_work[kind] > outcome->most_work[slowest])
            slowest = kind;
    return outcome->rule == RULE_SLOW ? slowest : WORK_KINDS;
}

static allocsim_status print_outcome(const struct campaign *campaign, const struct finding *finding,
                                     struct allocsim_error *error)
{
    const struct fuzzer *fuzzer = &campaign->fuzzer;
    const char *rule = rule_name(campaign->case_file.outcome.rule);
    bool searched = !campaign->replayed;
    const uint64_t *most_work = campaign->case_file.outcome.most_work;
    size_t slowest = slowest_call(&campaign->case_file.outcome);
    struct signature signature =
        signature_of(&campaign->case_file.outcome, &campaign->case_file.scenario);
    const struct named_value values[] = {
        {"policy", value_text(fuzzer->operands.items[0])},
        {"against", value_text(fuzzer->against.given)},
        {"engine", value_if(searched, value_text(fuzzer->engine))},
        {"executions", value_if(searched, value_count(fuzzer->executions))},
        {"executions_per_second", value_if(searched, fuzzer_speed(fuzzer))},
        {"rule", value_text(rule[0]              ? rule
                            : fuzzer->call->json ? NULL
                                                 : "none broken")},
        {"call", value_text(slowest < WORK_KINDS ? work_names[slowest] : NULL)},
        {"work", value_if(slowest < WORK_KINDS, value_count(most_work[slowest % WORK_KINDS]))},
        {"signature", value_text(rule[0] && fuzzer->call->json ? signature.text : NULL)},
        {"hint", value_text(hint_for(&campaign->case_file))},
    };

    answer_add_part(&fuzzer->call->answer, PART_GAP);
    return finding_deliver(finding, values, COUNT_OF(values), &fuzzer->call->answer, error);
}

/* A crash counts as the same finding: a sanitizer only names it better. */
static allocsim_status ask_plain_build(struct campaign *campaign, bool *sees_it,
                                       struct allocsim_error *error)
{
    const struct case_file *case_file = &campaign->case_file;
    struct judge judge = {.subject = &campaign->fuzzer.plain,
                          .patience_ns = campaign->fuzzer.patience_ns};
    struct outcome plain;

    *sees_it = false;
    if (campaign->fuzzer.against.given ||
        !replay_can_set_up(&case_file->scenario, &case_file->outcome) ||
        (case_file->outcome.rule == RULE_SANITIZER && !case_file->outcome.would_crash))
        return ALLOCSIM_OK;

    allocsim_status status = fuzzer_load_plain(&campaign->fuzzer, error);
    if (status == ALLOCSIM_OK)
        status = judge_scenario(&judge, &case_file->scenario, &plain, error);
    if (status == ALLOCSIM_OK)
        *sees_it = plain.rule == case_file->outcome.rule ||
                   (plain.rule == RULE_CRASH && case_file->outcome.would_crash);
    return status == ALLOCSIM_INVALID ? ALLOCSIM_OK : status;
}

static void spell_command(const struct campaign *campaign, bool plain, const char *path,
                          struct command_line *line)
{
    const struct fuzzer *fuzzer = &campaign->fuzzer;
    const struct case_file *case_file = &campaign->case_file;

    if (plain) {
        command_line_add(line, path);
        command_line_add(line, "-p");
    }
    command_line_add_policy(line, plain ? fuzzer->plugin : fuzzer->target, &case_file->scenario,
                            fuzzer->plain.pinned);
    command_line_add(line, plain ? "--check" : "--replay");
    if (!plain) {
        command_line_add(line, path);
        command_line_add_against(line, &fuzzer->against, &case_file->scenario);
        command_line_add_settings(line, &fuzzer->plain.settings);
    }
    command_line_add_device(line, &case_file->scenario, &case_file->outcome);
    for (size_t i = 0; !plain && i < case_file->outcome.passed_count; i++) {
        command_line_add(line, "--ignore");
        command_line_add(line, fuzzer->steering->known[case_file->outcome.passed[i]].pattern.text);
    }
    if (case_file->outcome.rule == RULE_HANG)
        fprintf(line->file, " --timeout %g", (double)fuzzer->patience_ns / (double)NS_PER_SECOND);
    for (size_t i = 1; !plain && i < fuzzer->operands.count; i++) {
        if (i == 1)
            command_line_add(line, "--");
        command_line_add(line, fuzzer->operands.items[i]);
    }
}

/* Named for its rule and its content, so that no finding replaces another. */
static allocsim_status name_trace(const struct campaign *campaign, char path[PATH_MAX],
                                  struct allocsim_error *error)
{
    const struct scenario *scenario = &campaign->case_file.scenario;
    uint64_t hash = hash_bytes(0, scenario->options, strlen(scenario->options));
    struct signature signature = signature_of(&campaign->case_file.outcome, scenario);
    char name[64];

    hash = hash_bytes(hash, signature.text, strlen(signature.text));
    for (size_t i = 0; i < scenario->steps.count; i++) {
        const char *kind = event_kind_name(scenario->steps.items[i].kind);

        hash = hash_word(hash_bytes(hash, kind, strlen(kind)), scenario->steps.items[i].size);
    }
    snprintf(name, sizeof name, "%s-%06" PRIx64 ".trace",
             rule_name(campaign->case_file.outcome.rule), hash >> 40);
    return fuzzer_path(path, campaign->fuzzer.folder, name, error);
}

allocsim_status campaign_report_finding(struct campaign *campaign, struct allocsim_error *error)
{
    const struct case_file *case_file = &campaign->case_file;
    struct answer *answer = &campaign->fuzzer.call->answer;
    struct command_line line;
    char path[PATH_MAX];
    bool plain;

    TRY(ask_plain_build(campaign, &plain, error));
    TRY(name_trace(campaign, path, error));
    TRY(command_line_open(&line, plain ? "replay" : "fuzz"));
    spell_command(campaign, plain, path, &line);

    allocsim_status status = command_line_close(&line);
    struct finding finding = {&case_file->scenario, case_file->outcome.error.message, path,
                              line.text};
    if (status == ALLOCSIM_OK)
        status = print_outcome(campaign, &finding, error);
    free(line.text);
    if (status == ALLOCSIM_OK && case_file->out_of_time)
        answer_say(answer, PART_NOTE,
                   "the time for shrinking is up; 'fuzz --replay %s --shrink', with the policy and "
                   "flags of that command, goes on",
                   path);
    return status == ALLOCSIM_OK ? answer_flush(answer) : status;
}

allocsim_status campaign_report_outcome(const struct campaign *campaign,
                                        struct allocsim_error *error)
{
    return print_outcome(campaign, NULL, error);
}

void campaign_sum_up(const struct campaign *campaign)
{
    const struct fuzzer *fuzzer = &campaign->fuzzer;
    struct answer *answer = &fuzzer->call->answer;
    size_t count = campaign->findings.count;

    if (count && campaign->keeps_going)
        answer_say(answer, PART_NOTE,
                   "%zu new finding%s in %" PRIu64
                   " runs; %s/findings.txt has the lines for --known",
                   count, count == 1 ? "" : "s", fuzzer->executions, fuzzer->folder);
    for (size_t i = 0; i < campaign->given_count; i++) {
        const struct known_finding *known = &fuzzer->steering->known[i];

        answer_say(answer, PART_NOTE, "known, and %s: %s", known->hits ? "passed over" : "not met",
                   known->pattern.text);
    }
    for (size_t i = 0; (campaign->keeps_going || !count) && i < fuzzer->steering->avoided_count;
         i++) {
        const struct avoided *avoided = &fuzzer->steering->avoided[i];

        answer_say(answer, PART_NOTE, "to avoid a known crash, '%s' was kept in only 1 run of %u",
                   avoided->word, 1U << avoided->rarity);
    }
    if (!count && campaign->case_file.traits & ALLOCSIM_THREAD_SAFE &&
        !fuzzer->plain.settings.threads && !fuzzer->against.given)
        answer_say(answer, PART_NOTE,
                   "it declares ALLOCSIM_THREAD_SAFE; to test that, add --threads 3");
    if (campaign->slow_inputs)
        answer_say(
            answer, PART_NOTE,
            "inputs that stopped the engine, as by seeming to hang, but pass alone: %" PRIu64,
            campaign->slow_inputs);
}
