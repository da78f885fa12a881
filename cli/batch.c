#include "cli/batch.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/output.h"
#include "cli/message.h"
#include "cli/run_table.h"
#include "sim/devices/open.h"
#include "sim/placements.h"
#include "sim/workers.h"

struct planned_run {
    struct policy policy;
    struct run_config config;
    struct run_identity identity;
    struct run_result result;
    bool succeeded;
};

struct batch {
    const struct batch_options *options;
    const char *trace_name;
    struct planned_run *runs;
    size_t count, finished;
    struct output placements;
    enum exit_status exit_status;
};

static allocsim_status make_run(void *context, struct job *job)
{
    const struct batch *batch = context;
    struct run_config config = batch->runs[job->number].config;
    FILE *placements = batch->placements.file;
    struct placement_writer writer;

    config.progress = &job->progress;
    if (placements) {
        placement_writer_init(&writer, placements);
        observers_append(&config.observers, &writer.observer);
    }
    TRY(run_execute(&config, job->result, &job->error));
    if (placements && (fflush(placements) != 0 || ferror(placements)))
        return FAIL(&job->error, ALLOCSIM_SYSTEM_ERROR, "cannot write %s", batch->placements.path);
    return ALLOCSIM_OK;
}

static allocsim_status take_run(void *context, const struct job *job, struct allocsim_error *error)
{
    struct batch *batch = context;
    struct planned_run *run = &batch->runs[job->number];
    struct allocsim_error cause = job->error;

    (void)error;
    batch->finished++;
    run->succeeded = job->status == ALLOCSIM_OK;
    if (run->succeeded)
        run->result = *(const struct run_result *)job->result;
    error_context(&cause, job->status, "%s: %s", batch->trace_name, run->identity.policy);
    batch->exit_status = worse_exit(batch->exit_status, message_outcome(job->status, &cause));
    if (run->succeeded && batch->options->must_fit && run->result.replay.failures)
        batch->exit_status = worse_exit(batch->exit_status, EXIT_CHECK_FAILED);
    return ALLOCSIM_OK;
}

static allocsim_status show_progress(void *context, const struct job *job,
                                     struct allocsim_error *error)
{
    const struct batch *batch = context;
    const struct planned_run *run = &batch->runs[job->number];

    (void)error;
    message_progress("%zu of %zu runs done; %.30s at event %llu", batch->finished, batch->count,
                     run->identity.policy, (unsigned long long)job->progress);
    return ALLOCSIM_OK;
}

static allocsim_status plan_runs(struct batch *batch, const struct workload *workload,
                                 struct allocsim_error *error)
{
    const struct run_flags *flags = &batch->options->run;
    uint64_t hash = trace_hash(workload->source);

    batch->count = flags->policies.count;
    batch->runs = calloc(batch->count, sizeof *batch->runs);
    if (!batch->runs)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (size_t i = 0; i < batch->count; i++) {
        struct planned_run *run = &batch->runs[i];

        TRY(policy_parse(&run->policy, flags->policies.items[i], error));
        run->config = flags->config;
        run->config.workload = workload;
        run->config.policy = &run->policy;
        run->config.timed = true;
        TRY(run_identify(&run->identity, &run->config, batch->trace_name, hash,
                         flags->policies.items[i], error));
    }
    return ALLOCSIM_OK;
}

static allocsim_status make_runs(struct batch *batch, struct allocsim_error *error)
{
    const struct batch_options *options = batch->options;
    struct workers workers = {
        .job_count = batch->count,
        .parallel = device_is_real(&options->run.config.device) ? 1 : options->jobs,
        .result_size = sizeof(struct run_result),
        .patience_ns = options->run.patience_ns,
        .context = batch,
        .work = make_run,
        .done = take_run,
        .tick = show_progress,
    };

    if (!options->placements)
        return workers_run(&workers, error);
    TRY(output_open(&batch->placements, options->placements, error));

    allocsim_status status = workers_run(&workers, error);
    if (status == ALLOCSIM_OK && !batch->runs[0].succeeded) {
        output_close(&batch->placements, ALLOCSIM_INVALID, error);
        return ALLOCSIM_OK; /* the run's failure has been reported */
    }
    return output_close(&batch->placements, status, error);
}

static allocsim_status print_runs(const struct batch *batch)
{
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i < batch->count && status == ALLOCSIM_OK; i++) {
        const struct planned_run *run = &batch->runs[i];
        struct run_row row;

        if (!run->succeeded)
            continue;
        run_row_fill(&row, &run->identity, &run->config, &run->result);
        status =
            batch->options->json ? print_json(row.values, row.count) : run_table_add(&table, &row);
    }
    if (status == ALLOCSIM_OK && table.cells.count)
        status = print_list(&(struct named_value){"trace:", value_text(batch->trace_name)}, 1);
    return table_finish(&table, status);
}

enum exit_status batch_run(const struct batch_options *options, const char *trace_name,
                           const struct workload *workload)
{
    struct batch batch = {.options = options, .trace_name = trace_name};
    struct allocsim_error error = {""};
    allocsim_status status = plan_runs(&batch, workload, &error);

    if (status == ALLOCSIM_OK)
        status = make_runs(&batch, &error);
    if (status == ALLOCSIM_OK)
        status = print_runs(&batch);
    free(batch.runs);
    return worse_exit(batch.exit_status, message_outcome(status, &error));
}
