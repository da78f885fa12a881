#include "fuzz/harness/judge.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/workers.h"
#include "fuzz/harness/last_words.h"
#include "fuzz/harness/threads/crew.h"
#include "fuzz/harness/threads/turn.h"

enum {
    WATCH_MICROSECONDS = 2000,
    SILENT_SECONDS = 30, /* of the watchdog, which a sanitizer's report holds up */
    LAST_BYTES = 32768   /* a backtrace may follow the reason */
};

/* Shared with the worker. */
struct record {
    struct outcome outcome;
    uint64_t slowest_step_ns, earlier_steps_ns, last_step_ns;
    bool was_cancelled;
};

struct hearing {
    struct judge *judge;
    const struct scenario *scenario;
    struct outcome *outcome;
    struct job *job; /* in the worker */
    int printed;     /* a file that takes all that the worker prints */
};

/* Of every thread but the watchdog, which calls it. */
static uint64_t trial_cpu_ns(void)
{
    uint64_t own = clock_cpu_ns();

    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

/*
 * Counts the time that a step runs or sleeps, and not what it waits for a core. So patience can be
 * a few milliseconds on a busy machine, which is what makes a hang quick to shrink.
 */
static void *watch(void *context)
{
    const struct hearing *hearing = context;
    struct record *record = hearing->job->result;
    uint64_t patience = hearing->judge->patience_ns, allowance = hearing->judge->allowance_ns;
    uint64_t step = 0, cpu = trial_cpu_ns();

    for (uint64_t reports = 0;;) {
        if (record->last_step_ns > patience) {
            if (turn_await_reports() == reports)
                break;
            reports = turn_await_reports();
            record->last_step_ns = 0;
        }
        if (allowance && record->earlier_steps_ns > allowance) {
            turn_await_reports(); /* the symbolizer may serve other trials too */
            record->was_cancelled = true;
            _exit(0);
        }

        uint64_t cpu_before = cpu;

        usleep(WATCH_MICROSECONDS);
        hearing->job->progress++;
        cpu = trial_cpu_ns();

        uint64_t ran = cpu - size_min(cpu, cpu_before);
        if (record->outcome.progress != step) {
            step = record->outcome.progress;
            record->slowest_step_ns = size_max(record->slowest_step_ns, record->last_step_ns);
            record->earlier_steps_ns += record->last_step_ns + ran;
            record->last_step_ns = 0;
        } else {
            record->last_step_ns += crew_sleeps() ? WATCH_MICROSECONDS * 1000 : ran;
        }
    }
    OUTCOME_SET(&record->outcome, RULE_HANG, "no progress for %.3g seconds",
                (double)patience / (double)NS_PER_SECOND);
    _exit(0);
}

static allocsim_status capture_output(int file, struct allocsim_error *error)
{
    if (dup2(file, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) != 0)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot capture a worker's output");
    return ALLOCSIM_OK;
}

static allocsim_status work(void *context, struct job *job)
{
    struct hearing *hearing = context;
    const struct judge *judge = hearing->judge;
    pthread_t watchdog;

    hearing->job = job;
    TRY(capture_output(hearing->printed, &job->error));
    if (judge->patience_ns && pthread_create(&watchdog, NULL, watch, hearing) != 0)
        return FAIL(&job->error, ALLOCSIM_SYSTEM_ERROR, "cannot start a thread");

    struct outcome *outcome = &((struct record *)job->result)->outcome;
    allocsim_status status = judge->run
                                 ? judge->run(judge->subject, hearing->scenario, outcome)
                                 : trial_run(judge->subject, hearing->scenario, NULL, outcome);
    job->error = outcome->error;
    fflush(stdout);
    return status;
}

static void name_fatal_step(const struct scenario *scenario, struct outcome *outcome)
{
    uint64_t step = outcome->steps_begun;

    if (step == 0 || step > scenario->steps.count)
        error_context(&outcome->error, ALLOCSIM_BROKEN_RULE, step ? "at teardown" : "at the start");
    else
        error_context(&outcome->error, ALLOCSIM_BROKEN_RULE, "event %" PRIu64 " (%s)", step,
                      step_name(&scenario->steps.items[step - 1]));
}

static void show_printed(int file)
{
    char bytes[LAST_BYTES];
    ssize_t got;

    for (off_t place = 0; (got = pread(file, bytes, sizeof bytes, place)) > 0; place += got)
        fwrite(bytes, 1, (size_t)got, stderr);
}

static void add_last_words(int file, struct outcome *outcome)
{
    char bytes[LAST_BYTES];
    off_t size = lseek(file, 0, SEEK_END);
    ssize_t got = pread(file, bytes, sizeof bytes, size > LAST_BYTES ? size - LAST_BYTES : 0);

    last_words_append(&outcome->error, (struct text){bytes, got > 0 ? (size_t)got : 0});
}

static void note_times(struct judge *judge, const struct record *record)
{
    uint64_t last_ns = record->outcome.rule == RULE_HANG ? 0 : record->last_step_ns;

    judge->slowest_step_ns =
        size_max(judge->slowest_step_ns, size_max(record->slowest_step_ns, last_ns));
    judge->slowest_trial_ns = size_max(judge->slowest_trial_ns, record->earlier_steps_ns + last_ns);
}

static allocsim_status done(void *context, const struct job *job, struct allocsim_error *error)
{
    const struct hearing *hearing = context;
    const struct record *record = job->result;
    struct outcome *outcome = hearing->outcome;
    struct judge *judge = hearing->judge;

    *outcome = record->outcome;
    if ((unsigned)outcome->rule >= RULE_COUNT)
        outcome->rule = RULE_NONE;
    outcome->error.message[sizeof outcome->error.message - 1] = '\0';
    outcome->refusal_count = size_min(outcome->refusal_count, MOST_REFUSALS);
    outcome->passed_count = size_min(outcome->passed_count, MOST_PASSED);
    note_times(judge, record);
    judge->trials++;
    if (record->was_cancelled)
        return ALLOCSIM_CANCELLED;
    if (judge->loud)
        show_printed(hearing->printed);
    if (job->finished) {
        if (job->status != ALLOCSIM_OK)
            *error = job->error;
        return job->status;
    }
    /* The watchdog and the sanitizers give their reason before they end the process. */
    if (!outcome->rule) {
        outcome->rule = job->broken_rule;
        outcome->error = job->error;
        add_last_words(hearing->printed, outcome);
    }
    name_fatal_step(hearing->scenario, outcome);
    return ALLOCSIM_OK;
}

allocsim_status judge_scenario(struct judge *judge, const struct scenario *scenario,
                               struct outcome *outcome, struct allocsim_error *error)
{
    struct hearing hearing = {.judge = judge,
                              .scenario = scenario,
                              .outcome = outcome,
                              .printed = memfd_create("printed", MFD_CLOEXEC)};
    const struct workers one = {.job_count = 1,
                                .parallel = 1,
                                .result_size = sizeof(struct record),
                                .patience_ns =
                                    judge->patience_ns ? SILENT_SECONDS * NS_PER_SECOND : 0,
                                .context = &hearing,
                                .work = work,
                                .done = done};

    if (hearing.printed < 0)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot capture a worker's output");

    allocsim_status status = workers_run(&one, error);
    close(hearing.printed);
    return status;
}
