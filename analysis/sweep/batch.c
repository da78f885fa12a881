/* The runs of one trace: it is read once, and each run is made in a worker and stored as it ends.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/fit/fit.h"
#include "analysis/store/store.h"
#include "analysis/sweep/sweep.h"
#include "base/files.h"
#include "base/workers.h"
#include "sim/devices/device.h"
#include "sim/replay/placements.h"

/* Without --fit, the search for a run's smallest capacity ends after replaying so many events. */
enum {
    FIT_EFFORT = 20 * 1000 * 1000,
    FEWEST_FIT_REPLAYS = 10
};

struct planned_run {
    size_t variant;
    struct policy policy; /* bound to the trace */
    struct run_config config;
    struct run_identity identity;
};

/* What a worker hands back. */
struct run_output {
    struct run_result result;
    struct run_details details;
    bool complete; /* a failure after this spoils only the search for the smallest capacity */
};

struct batch {
    const struct batch_order *order;
    const struct sweep *sweep;
    struct sweep_state *state;
    struct answer *answer;
    const char *trace_name;
    struct interpretation meaning;
    struct run_row *rows; /* by variant; empty for a run that failed or was not made */
    ARRAY(struct planned_run) runs;
    struct database database; /* opened once it exists, or a run is ready for it */
    struct output placements;
    FILE *placed; /* where the worker writes them */
};

static bool wants_details(const struct sweep *sweep)
{
    return sweep->database && !sweep->totals_only;
}

/* For a failure that every other run would meet too. */
static allocsim_status abandon_on(struct batch *batch, allocsim_status status,
                                  const struct allocsim_error *error)
{
    if (status == ALLOCSIM_CANCELLED)
        batch->state->cancelled = true;
    else if (status != ALLOCSIM_OK && !atomic_exchange(&batch->state->abandoned, true))
        answer_add_failure(batch->answer, status, error);
    return status;
}

/* The answer does not depend on a run's capacity or refusals, so only the plain run needs it. */
static bool is_worth_searching(const struct run_config *config)
{
    const struct device_config *device = &config->device;

    return !device_is_real(device) && !device->has_capacity && !device->refused_call_count &&
           config->workload->trace.events.count <= FIT_EFFORT / FEWEST_FIT_REPLAYS;
}

static allocsim_status find_min_capacity(const struct sweep *sweep, const struct run_config *config,
                                         struct run_result *result, struct allocsim_error *error)
{
    struct fit fit;

    if (!sweep->fit && !(wants_details(sweep) && is_worth_searching(config)))
        return ALLOCSIM_OK;
    TRY(fit_find(config, (struct fit_goal){.effort = sweep->fit ? 0 : FIT_EFFORT}, &fit, error));
    result->has_min_capacity = fit.has_min;
    result->min_capacity = fit.min_capacity;
    return ALLOCSIM_OK;
}

static allocsim_status make_run(void *context, struct job *job)
{
    const struct batch *batch = context;
    const struct planned_run *run = &batch->runs.items[job->number];
    struct run_config config = run->config;
    struct run_output *output = job->result;
    FILE *placements = batch->placed;
    struct placement_writer writer;

    /* Ctrl-C reaches the whole group, but it is for the parent to end this run. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    config.progress = &job->progress;
    config.details = wants_details(batch->sweep) ? &output->details : NULL;
    if (placements) {
        placement_writer_init(&writer, placements);
        observers_append(&config.observers, &writer.observer);
    }
    TRY(run_execute(&config, &output->result, &job->error));
    if (placements && (fflush(placements) != 0 || ferror(placements)))
        return FAIL(&job->error, ALLOCSIM_SYSTEM_ERROR, "%s: cannot write: %s",
                    batch->placements.path, strerror(errno));
    output->complete = true;
    return find_min_capacity(batch->sweep, &config, &output->result, &job->error);
}

static void report_failed_run(struct batch *batch, const struct job *job)
{
    const struct planned_run *run = &batch->runs.items[job->number];
    const struct run_output *output = job->result;
    bool is_misconfigured = job->status == ALLOCSIM_INVALID || job->status == ALLOCSIM_UNSUPPORTED;
    struct allocsim_error cause = job->error;

    if (job->finished && output->result.stage == RUN_OPENING_DEVICE &&
        job->status != ALLOCSIM_NO_HOST_MEMORY) {
        abandon_on(batch, job->status, &cause);
        return;
    }
    error_context(&cause, job->status, "%s", run->identity.policy);
    if (output->result.stage != RUN_CREATING_POLICY || !is_misconfigured) {
        answer_add_failure(batch->answer,
                           error_context(&cause, job->status, "%s", batch->trace_name), &cause);
        return;
    }
    if (atomic_exchange(&batch->state->unusable[run->variant], true))
        return;
    if (batch->sweep->standard_policies && job->status == ALLOCSIM_UNSUPPORTED)
        answer_say(batch->answer, PART_NOTE, "left out %s", cause.message);
    else
        answer_add_failure(batch->answer, job->status, &cause);
}

/* The search squeezes a policy as the run did not, so its failure counts only if it was asked for.
 */
static void report_failed_search(struct batch *batch, const struct job *job)
{
    answer_say(batch->answer, PART_NOTE,
               "%s: %s: no smallest capacity, since on a smaller device: %s", batch->trace_name,
               batch->runs.items[job->number].identity.policy,
               error_text(&job->error, job->status));
    if (batch->sweep->fit)
        answer_judge(batch->answer, ANSWER_CHECK_FAILED);
}

static allocsim_status store_run(struct batch *batch, const struct run_row *row,
                                 const struct run_output *output, struct allocsim_error *error)
{
    struct finished_run run = {
        .row = row,
        .latency = &output->result.latency,
        .details = wants_details(batch->sweep) ? &output->details : NULL,
        .trace = &batch->meaning.workload.trace,
    };

    if (!batch->database.connection)
        TRY(schema_open(&batch->database, batch->sweep->database, true, &batch->answer->monitor,
                        error));
    return store_add(&batch->database, &run, error);
}

/* Ends the workers. Whoever stopped the sweep says why. */
static allocsim_status go_on(const struct batch *batch)
{
    TRY(answer_flush(batch->answer));
    return sweep_is_stopped(batch->state) ? ALLOCSIM_CANCELLED : ALLOCSIM_OK;
}

static allocsim_status show_progress(void *context, const struct job *job,
                                     struct allocsim_error *error)
{
    const struct batch *batch = context;
    uint64_t event = job->progress;

    (void)error;
    if (event == JOB_TAKES_ITS_TIME)
        event = 0;
    if (monitor_report(&batch->answer->monitor, "%zu of %zu runs done; %.30s at event %" PRIu64,
                       (size_t)batch->state->runs_done, batch->state->run_count,
                       batch->runs.items[job->number].identity.policy, event) != ALLOCSIM_OK)
        batch->state->cancelled = true;
    return go_on(batch);
}

static allocsim_status take_run(void *context, const struct job *job, struct allocsim_error *error)
{
    struct batch *batch = context;
    const struct planned_run *run = &batch->runs.items[job->number];
    const struct run_output *output = job->result;
    struct run_row *row = &batch->rows[run->variant];

    if (job->status != ALLOCSIM_OK && !output->complete) {
        report_failed_run(batch, job);
        return go_on(batch);
    }
    if (job->status != ALLOCSIM_OK)
        report_failed_search(batch, job);
    run_row_fill(row, &run->identity, &run->config, &output->result);
    if (batch->sweep->database)
        TRY(abandon_on(batch, store_run(batch, row, output, error), error));
    batch->state->runs_done++;
    return show_progress(batch, job, error);
}

/* Fills in the run's row, if the database has it. */
static allocsim_status recall_run(struct batch *batch, const struct planned_run *run,
                                  struct allocsim_error *error)
{
    const struct sweep *sweep = batch->sweep;
    struct run_row *row = &batch->rows[run->variant];
    struct store_needs needs = {
        .checked = run->config.check, .details = wants_details(sweep), .min_capacity = sweep->fit};

    if (!sweep->database || sweep->rerun || sweep->placements || access(sweep->database, F_OK) != 0)
        return ALLOCSIM_OK;
    if (!batch->database.connection)
        TRY(schema_open(&batch->database, sweep->database, true, &batch->answer->monitor, error));
    run_row_fill(row, &run->identity, &run->config, &(struct run_result){0});
    TRY(store_recall(&batch->database, row, needs, error));
    batch->state->runs_recalled += row->count > 0;
    batch->state->runs_done += row->count > 0;
    return ALLOCSIM_OK;
}

/* Its place in `runs` has been reserved, since it points into itself. */
static allocsim_status plan_run(struct batch *batch, size_t number, struct allocsim_error *error)
{
    const struct variant *variant = &batch->sweep->variants.items[number];
    struct planned_run *run = &batch->runs.items[batch->runs.count];
    struct allocsim_error cause = {""};

    *run = (struct planned_run){.variant = number, .config = batch->sweep->config};
    run->config.device.has_capacity = variant->has_capacity;
    run->config.device.capacity = variant->capacity;
    run->config.timed = true;

    allocsim_status bound =
        interpretation_bind(&batch->meaning, &variant->policy, &run->policy, &run->config, &cause);
    if (bound != ALLOCSIM_OK) {
        error_context(&cause, bound, "%s: %s", batch->trace_name, variant->policy_text);
        answer_add_failure(batch->answer, bound, &cause);
        return ALLOCSIM_OK;
    }
    TRY(interpretation_identify(&batch->meaning, &run->config, batch->trace_name,
                                variant->policy_text, &run->identity, error));
    TRY(abandon_on(batch, recall_run(batch, run, error), error));
    batch->runs.count += batch->rows[number].count == 0;
    return ALLOCSIM_OK;
}

/* Runs are dealt to the shards in turn. */
static bool is_due(const struct batch *batch, size_t variant)
{
    const struct sweep *sweep = batch->sweep;

    return (batch->order->trace * sweep->variants.count + variant) % sweep->shard_count ==
               sweep->shard &&
           !batch->state->unusable[variant];
}

/* A pipe's reader may pause or leave, which in the worker would pass for a hang or a crash. */
static allocsim_status run_for_pipe(struct batch *batch, const struct workers *workers,
                                    struct allocsim_error *error)
{
    FILE *placed = batch->placed = tmpfile();
    char bytes[BUFSIZ];

    if (!placed)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot make a temporary file: %s",
                    strerror(errno));

    allocsim_status status = workers_run(workers, error);
    bool readable = fseek(placed, 0, SEEK_SET) == 0;
    while (status == ALLOCSIM_OK && readable && !feof(placed)) {
        fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, placed), batch->placements.file);
        readable = !ferror(placed);
    }
    if (status == ALLOCSIM_OK && !readable)
        status =
            FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot read a temporary file: %s", strerror(errno));
    fclose(placed);
    return status;
}

static allocsim_status make_runs(struct batch *batch, struct allocsim_error *error)
{
    struct workers workers = {
        .job_count = batch->runs.count,
        .parallel = batch->order->jobs,
        .sharers = &batch->state->traces_at_work,
        .result_size = sizeof(struct run_output),
        .patience_ns = batch->sweep->patience_ns,
        .context = batch,
        .work = make_run,
        .done = take_run,
        .tick = show_progress,
    };

    if (!batch->sweep->placements)
        return workers_run(&workers, error);
    TRY(output_open(&batch->placements, batch->sweep->placements, error));
    batch->placed = batch->placements.file;

    allocsim_status status = batch->placements.temporary ? workers_run(&workers, error)
                                                         : run_for_pipe(batch, &workers, error);
    if (status == ALLOCSIM_OK && batch->rows[0].count == 0) {
        output_close(&batch->placements, ALLOCSIM_INVALID, error);
        return ALLOCSIM_OK; /* the run's failure has been reported */
    }
    return output_close(&batch->placements, status, error);
}

static allocsim_status read_and_run(struct batch *batch, struct allocsim_error *error)
{
    const struct input input = {batch->trace_name, batch->sweep->reading};
    size_t count = batch->sweep->variants.count;

    monitor_expect_cancel(&batch->answer->monitor, CANCEL_LOSES_ALL);
    TRY(input_interpret(&input, batch->answer, &batch->meaning, error));
    monitor_expect_cancel(&batch->answer->monitor, CANCEL_KEEPS_FINISHED_WORK);
    TRY(ARRAY_RESERVE(&batch->runs, count));
    batch->rows = calloc(count + 1, sizeof *batch->rows);
    if (!batch->rows)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (size_t i = 0; i < count; i++)
        if (is_due(batch, i))
            TRY(plan_run(batch, i, error));
    if (batch->runs.count && batch->sweep->database)
        TRY(abandon_on(batch, schema_check_writable(batch->sweep->database, error), error));
    return make_runs(batch, error);
}

static void show_rows(const struct batch *batch)
{
    struct answer *answer = batch->answer;
    struct node *table = NULL;

    for (size_t i = 0; batch->rows && i < batch->sweep->variants.count; i++) {
        const struct run_row *row = &batch->rows[i];

        if (row->count == 0)
            continue;
        if (!table) {
            answer_add_part(answer, PART_GAP);
            NODE_ADD(answer_add_part(answer, PART_FIELDS),
                     {"trace:", value_text(batch->trace_name)});
            table = answer_add_part(answer, PART_TABLE);
        }
        if (batch->sweep->must_fit && run_row_value(row, "failures").integer)
            answer_judge(answer, ANSWER_CHECK_FAILED);
        node_add_all(answer_add_result(answer), row->values, row->count);
        run_table_add(table, row);
    }
}

void batch_run(const struct batch_order *order, struct answer *answer)
{
    struct allocsim_error error = {""};
    struct batch batch = {
        .order = order,
        .sweep = order->sweep,
        .state = order->state,
        .answer = answer,
        .trace_name = order->sweep->traces[order->trace],
    };
    bool has_work = false;

    for (size_t i = 0; i < order->sweep->variants.count; i++)
        has_work |= is_due(&batch, i);
    if (!has_work || sweep_is_stopped(batch.state))
        return;

    allocsim_status status = read_and_run(&batch, &error);
    if (status == ALLOCSIM_CANCELLED && !batch.state->abandoned)
        batch.state->cancelled = true;
    if (!sweep_is_stopped(batch.state))
        answer_add_failure(answer, status, &error);
    show_rows(&batch);
    database_close(&batch.database);
    free(batch.rows);
    free(batch.runs.items);
    interpretation_free(&batch.meaning);
}
