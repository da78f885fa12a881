/*
 * Judges a case file under the sanitizers, and writes it back. `allocsim fuzz` links this with the
 * policy that it has compiled.
 *
 *     examiner decode|judge|show|shrink CASE_FILE
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "frameworks/policies.h"
#include "fuzz/harness/case_file.h"
#include "fuzz/harness/frames.h"
#include "fuzz/harness/linked.h"
#include "fuzz/harness/sanitizers.h"
#include "fuzz/harness/shrink.h"
#include "fuzz/harness/threads/crew.h"

struct run {
    const struct subject *subject;
    const struct scenario *scenario;
    struct outcome *outcome;
};

/* What a shrunk trace must still show. */
struct goal {
    struct outcome outcome;
    bool is_new;
};

static struct steering *steering;
static bool trusts_growth; /* to be a leak, without the slow search for pointers */

/* A policy that broke a rule is not destroyed, which must not count as a leak. */
static allocsim_status run_once(void *context)
{
    const struct run *run = context;

    TRY(trial_run(run->subject, run->scenario, NULL, run->outcome));
    crew_narrator = NULL; /* the run may be made again */
    return run->outcome->rule ? ALLOCSIM_BROKEN_RULE : ALLOCSIM_OK;
}

static allocsim_status run_watched(const struct subject *subject, const struct scenario *scenario,
                                   struct outcome *outcome)
{
    uint64_t growth;

    sanitizers_report_to(outcome, steering);
    if (subject->is_global)
        return trial_run(subject, scenario, NULL, outcome);

    allocsim_status status = watch_heap(run_once, &(struct run){subject, scenario, outcome},
                                        steering->kept_bytes, &growth);
    if (!growth)
        return status == ALLOCSIM_BROKEN_RULE ? ALLOCSIM_OK : status;
    /* First, since the search ends the process where tracing is forbidden. */
    outcome_set_heap_leak(outcome, growth);
    if (!trusts_growth && !heap_has_lost_memory()) {
        outcome->rule = RULE_NONE;
        outcome->kept_bytes = growth;
    }
    return ALLOCSIM_OK;
}

/* Shrinking must not slip from one finding to another, least of all to a known one. */
static bool shows_the_same(const struct scenario *scenario, const struct outcome *outcome,
                           const void *context)
{
    const struct goal *goal = context;
    bool is_own_words = outcome->rule == RULE_CRASH || outcome->rule == RULE_INVARIANT;

    return outcome->rule == goal->outcome.rule && outcome->site == goal->outcome.site &&
           !(is_own_words && strcmp(signature_of(outcome, NULL).text,
                                    signature_of(&goal->outcome, NULL).text) != 0) &&
           !(goal->is_new && steering_find(steering, outcome, scenario));
}

static allocsim_status cut_down(struct case_file *case_file, struct judge *judge,
                                uint64_t deadline_ns, struct allocsim_error *error)
{
    struct goal goal = {case_file->outcome,
                        !steering_find(steering, &case_file->outcome, &case_file->scenario)};
    struct shrinking shrinking = {.judge = judge,
                                  .scenario = &case_file->scenario,
                                  .outcome = &case_file->outcome,
                                  .deadline_ns = deadline_ns,
                                  .suits = shows_the_same,
                                  .context = &goal};

    trusts_growth = !steering->kept_bytes;
    TRY(shrink(&shrinking, error));
    case_file->out_of_time = shrinking.out_of_time;
    return ALLOCSIM_OK;
}

static void narrate(const char *line)
{
    struct allocsim_error stack = {""};

    frames_append_current(&stack);
    fprintf(stderr, "%s%s%s\n", line, stack.message[0] ? "\n    " : "", stack.message);
}

static allocsim_status examine(struct case_file *case_file, const char *action,
                               struct allocsim_error *error)
{
    bool shrinks = strcmp(action, "shrink") == 0, decodes = strcmp(action, "decode") == 0;
    struct subject subject;

    TRY(linked_subject(&subject, error));
    TRY(linked_steering(&steering, error));
    case_file->traits = subject.policy.table.traits;
    if (decodes) {
        scenario_free(&case_file->scenario);
        TRY(steering_decode(steering, case_file_input(case_file), &subject, &case_file->scenario));
    }

    struct judge judge = {.subject = &subject,
                          .patience_ns = case_file->patience_ns,
                          .allowance_ns = decodes ? case_file->allowance_ns : 0,
                          .loud = strcmp(action, "show") == 0,
                          .run = run_watched};
    crew_narrator = judge.loud ? narrate : NULL;
    if (shrinks)
        sanitizers_pursue(&case_file->outcome);
    /* A report reads differently without symbols, but a hang need not be waited for again. */
    if (!shrinks || case_file->outcome.rule != RULE_HANG)
        TRY(judge_scenario(&judge, &case_file->scenario, &case_file->outcome, error));
    if (case_file->outcome.rule && shrinks)
        TRY(cut_down(case_file, &judge, clock_ns() + case_file->shrinking_ns, error));
    return ALLOCSIM_OK;
}

static allocsim_status examine_file(const char *action, const char *path,
                                    struct allocsim_error *error)
{
    static struct case_file case_file;
    struct allocsim_error failure = {""};

    TRY(case_file_load(&case_file, path, error));
    case_file.status = examine(&case_file, action, &failure);
    if (case_file.status == ALLOCSIM_CANCELLED)
        case_file.status = ALLOCSIM_OK;
    if (case_file.status != ALLOCSIM_OK)
        case_file.outcome.error = failure;
    return case_file_save(&case_file, path, error);
}

/* Before the policy's own constructors, which may print into --json or never return. */
__attribute__((constructor(101))) static void guard_loading(void)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(PLUGIN_PATIENCE_NS / NS_PER_SECOND);
}

ALLOCSIM_EXPORT int main(int argc, char **argv)
{
    alarm(0);

    struct allocsim_error error = {"usage: examiner decode|judge|show|shrink CASE_FILE"};
    allocsim_status status = argc == 3 ? examine_file(argv[1], argv[2], &error) : ALLOCSIM_INVALID;

    if (status != ALLOCSIM_OK)
        fprintf(stderr, "allocsim: %s\n", error_text(&error, status));
    return status == ALLOCSIM_OK ? 0 : 2;
}
