#include <unistd.h>

#include "analysis/store/store.h"
#include "analysis/sweep/sweep.h"
#include "api/command.h"
#include "base/files.h"

static void choose_standard_policies(struct sweep *sweep, struct run_flags *run)
{
    const struct allocsim_policy *own_pool = device_own_pool(&run->config.device);

    sweep->standard_policies = true;
    policies_add_standard(&run->policies);
    if (own_pool)
        run->policies.items[run->policies.count++] = own_pool->name;
}

/* Elsewhere --capacity is one size; here it is an axis of the sweep. */
static void sweep_capacity(struct flags *flags, struct text_list *capacities)
{
    *flags_find(flags, "capacity") =
        (struct flag){.name = "capacity",
                      .value_name = "SIZE",
                      .list = capacities,
                      .help = "the size of the device, such as 24GiB; repeat it to try several"};
}

static allocsim_status parse_shard(struct sweep *sweep, const char *shard,
                                   struct allocsim_error *error)
{
    struct text count = text_of(shard), index;

    if (!text_take_until(&count, '/', &index) ||
        text_to_integer(text_trim(index), &sweep->shard, error) != ALLOCSIM_OK ||
        text_to_integer(text_trim(count), &sweep->shard_count, error) != ALLOCSIM_OK ||
        sweep->shard >= sweep->shard_count)
        return FAIL(error, ALLOCSIM_INVALID,
                    "--shard: give I/N with I from 0 to N - 1, such as 0/4");
    return ALLOCSIM_OK;
}

static allocsim_status check_placements(const struct sweep *sweep, const struct run_flags *run,
                                        struct allocsim_error *error)
{
    if (sweep->trace_count > 1 || sweep->variants.count > 1)
        return FAIL(error, ALLOCSIM_INVALID, "--placements needs one trace and one -p POLICY");
    if (sweep->variants.items[0].policy.hides_placements)
        return FAIL(error, ALLOCSIM_INVALID, "%s has no placements",
                    sweep->variants.items[0].policy.table.name);
    if (sweep->database && outputs_collide(sweep->database, sweep->placements))
        return FAIL(error, ALLOCSIM_INVALID, "--placements and --db name the same file");
    TRY(run_flags_spare_inputs(run, sweep->placements, error));
    return output_spare_input(sweep->placements, sweep->traces[0], error);
}

/* A new one waits for its first run, except that even a shard with no runs leaves one to merge. */
static allocsim_status check_database(const struct sweep *sweep, const struct monitor *monitor,
                                      struct allocsim_error *error)
{
    struct database database;

    for (size_t i = 0; i < sweep->trace_count; i++)
        TRY(output_spare_input(sweep->database, sweep->traces[i], error));
    if (access(sweep->database, F_OK) != 0 && sweep->shard_count == 1)
        return schema_check_writable(sweep->database, error);

    allocsim_status status = schema_open(&database, sweep->database, true, monitor, error);
    database_close(&database);
    return status;
}

/* All that can be found wrong before the first trace is read. */
static allocsim_status prepare(struct call *call, struct sweep *sweep, struct run_flags *run,
                               const struct text_list *capacities, const char *shard,
                               struct allocsim_error *error)
{
    TRY(run_flags_finish(run, error));
    sweep->config = run->config;
    sweep->patience_ns = run->patience_ns;
    if (sweep->fit && device_is_real(&run->config.device))
        return FAIL(error, ALLOCSIM_INVALID, "--fit searches on the simulated device only");
    TRY(parse_shard(sweep, shard, error));
    if (run->policies.count == 0)
        choose_standard_policies(sweep, run);
    TRY(variants_expand(&sweep->variants, &run->policies, capacities, run->patience_ns, error));
    if (sweep->placements)
        TRY(check_placements(sweep, run, error));
    TRY(call_check_output(call, sweep->placements, FILE_PLACEMENTS, error));
    return sweep->database ? check_database(sweep, &call->answer.monitor, error) : ALLOCSIM_OK;
}

static allocsim_status run(struct call *call, struct allocsim_error *error)
{
    struct sweep sweep = {0};
    struct run_flags of_runs;
    struct text_list capacities = {0};
    const char *shard = "0/1";
    struct flags flags = {0};

    run_flags_add(&flags, &of_runs);
    sweep_capacity(&flags, &capacities);
    FLAG(&flags, .name = "fit", .on = &sweep.fit,
         .help = "find the smallest capacity too (--db alone gives up on long searches)");
    FLAG(&flags, .name = "must-fit", .on = &sweep.must_fit,
         .help = "exit with status 1 if any request is refused");
    FLAG(&flags, .name = "placements", .value_name = "CSV", .text = &sweep.placements,
         .help = "write id,segment,offset,size for each request");
    FLAG(&flags, .name = "db", .value_name = "FILE", .text = &sweep.database,
         .help = "store the runs in this SQLite database, and skip those that it has");
    FLAG(&flags, .name = "rerun", .on = &sweep.rerun,
         .help = "make again, and replace, the runs that the database has");
    FLAG(&flags, .name = "totals-only", .on = &sweep.totals_only,
         .help = "store no timeline, address map or smallest capacity");
    FLAG(&flags, .name = "jobs", .letter = 'j', .value_name = "N", .integer = &sweep.jobs,
         .help = "runs at a time (default: one on each core)");
    FLAG(&flags, .name = "shard", .value_name = "I/N", .text = &shard,
         .help = "make only part I of N of the runs, counting from 0");
    flags_add_force(&flags, call);
    flags_add_input(&flags, &sweep.reading);
    TRY(flags_parse(&flags, call, 1, SIZE_MAX, error));
    sweep.traces = call->operands.items;
    sweep.trace_count = call->operands.count;

    allocsim_status status = prepare(call, &sweep, &of_runs, &capacities, shard, error);
    if (status == ALLOCSIM_OK)
        status = sweep_answer(&sweep, &call->answer, error);
    variants_free(&sweep.variants);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "TRACE...",
    .summary = "Run traces through policies and compare them",
    .example =
        "replay snapshot.pickle -p caching -p 'caching:max_split_size_mb=64|128' --db runs.db",
    .run = run,
};
