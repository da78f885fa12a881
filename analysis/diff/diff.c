#include "analysis/diff/diff.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/embed.h"
#include "base/interner.h"
#include "base/string.h"

EMBED(pairs_sql, "analysis/sql/pairs.sql");

enum gate {
    GATE_NONE,
    GATE_FAILURES,
    GATE_GRANTED, /* the one figure where more is better */
    GATE_COST,    /* which may well rise when fewer requests are refused */
    GATE_TIME
};

static const struct metric {
    const char *name;
    enum value_type type;
    enum gate gate;
} metrics[] = {
    {"failures", VALUE_COUNT, GATE_FAILURES},   {"allocs", VALUE_COUNT, GATE_GRANTED},
    {"peak_footprint", VALUE_BYTES, GATE_COST}, {"peak_reserved", VALUE_BYTES, GATE_COST},
    {"peak_allocated", VALUE_BYTES, GATE_COST}, {"peak_requested", VALUE_BYTES, GATE_NONE},
    {"min_capacity", VALUE_BYTES, GATE_COST},   {"device_allocs", VALUE_COUNT, GATE_COST},
    {"device_frees", VALUE_COUNT, GATE_COST},   {"syncs", VALUE_COUNT, GATE_COST},
    {"fence_waits", VALUE_COUNT, GATE_COST},    {"page_moves", VALUE_COUNT, GATE_COST},
    {"ns_per_op", VALUE_REAL, GATE_TIME},       {"driver_ns", VALUE_NANOSECONDS, GATE_TIME},
};

enum verdict {
    VERDICT_WORSE,
    VERDICT_MISSING,
    VERDICT_TOLERATED,
    VERDICT_CHANGED, /* a figure that is not gated */
    VERDICT_BETTER,
    VERDICT_NEW
};

/* A missing or new run has no metric. */
struct change {
    const char *trace, *policy;
    struct value capacity;
    const char *metric;
    struct value before, after;
    double percent; /* infinite if `before` is 0 */
};

struct comparison {
    const struct diff_order *order;
    struct database scratch;
    struct answer *answer;
    struct node *table;
    struct interner told; /* the notes so far, since many runs have the same */
    uint64_t paired, lost_check, changes[VERDICT_NEW + 1];

    /* The figures being compared. */
    struct change change;
    const struct metric *metric;
    bool fails_less, compared_any;
};

static const char *const verdict_names[] = {"worse",   "missing", "tolerated",
                                            "changed", "better",  "new"};

static allocsim_status announce(struct comparison *comparison, enum verdict verdict)
{
    const struct change *change = &comparison->change;
    const struct named_value figures[] = {
        {"trace", value_text(change->trace)},
        {"policy", value_text(change->policy)},
        {"capacity", change->capacity},
        {"metric", value_text(change->metric)},
        {"old", change->before},
        {"new", change->after},
    };
    const struct named_value judged = {"verdict", value_text(verdict_names[verdict])};
    char percent[32];

    snprintf(percent, sizeof percent, fabs(change->percent) < 100 ? "%+.3g%%" : "%+.0f%%",
             change->percent);
    NODE_ADD(node_add_all(answer_add_result(comparison->answer), figures, COUNT_OF(figures)),
             {"percent", value_if(change->metric, value_real(change->percent))}, judged);
    NODE_ADD(node_add_all(node_add_row(comparison->table), figures, COUNT_OF(figures)),
             {"change", value_if(change->metric && isfinite(change->percent), value_text(percent))},
             judged);
    comparison->changes[verdict]++;
    return node_status(comparison->table);
}

static enum verdict judge(const struct comparison *comparison, bool rose, double fraction)
{
    enum gate gate = comparison->metric->gate;
    double tolerance =
        gate == GATE_TIME ? comparison->order->time_tolerance : comparison->order->tolerance;

    if (gate == GATE_NONE || (gate >= GATE_COST && comparison->fails_less))
        return VERDICT_CHANGED;
    if (rose == (gate == GATE_GRANTED))
        return VERDICT_BETTER;
    return tolerance > 0 && fabs(fraction) <= tolerance ? VERDICT_TOLERATED : VERDICT_WORSE;
}

static allocsim_status compare_figures(void *context, struct record pair,
                                       struct allocsim_error *error)
{
    struct comparison *comparison = context;
    const struct metric *metric = comparison->metric;
    struct change *change = &comparison->change;
    double before = record_real(pair, "old"), after = record_real(pair, "new");
    double fraction = before > 0 ? (after - before) / before : INFINITY;
    bool rose = record_integer(pair, "rose");

    change->metric = metric->name;
    change->before = record_as(pair, "old", metric->type);
    change->after = record_as(pair, "new", metric->type);
    change->percent = 100 * fraction;
    if (change->before.type == VALUE_NULL || change->after.type == VALUE_NULL)
        return FAIL(error, ALLOCSIM_INVALID, "%s: %s: %s is not a number", change->trace,
                    change->policy, metric->name);
    comparison->compared_any = true;
    if (record_integer(pair, "same"))
        return ALLOCSIM_OK;
    if (metric->gate == GATE_FAILURES)
        comparison->fails_less = !rose;
    return announce(comparison, judge(comparison, rose, fraction));
}

/* The items of `options` that `others` lacks. */
static void list_differences(struct string *text, const char *options, const char *others)
{
    size_t count = 0;

    for (struct text rest = text_of(options); rest.length;) {
        struct text item = text_take_item(&rest);
        bool is_shared = false;

        for (struct text left = text_of(others); left.length && !is_shared;) {
            struct text other = text_take_item(&left);

            is_shared =
                other.length == item.length && memcmp(other.start, item.start, item.length) == 0;
        }
        if (!is_shared)
            string_add(text, "%s%.*s", count++ ? "," : "", (int)item.length, item.start);
    }
    if (count == 0)
        string_add(text, "nothing");
}

/* Says why a run pairs although its key has changed, or why it does not although its name has not.
 */
static allocsim_status tell_of_pairing(struct comparison *comparison, struct record run)
{
    const char *before = record_text(run, "old_options"), *after = record_text(run, "new_options");
    size_t told = interner_count(&comparison->told);
    struct string note = {0};
    uint32_t number;

    if (before[0] || after[0]) {
        string_add(&note, "%s: its options have changed, from ", comparison->change.policy);
        list_differences(&note, before, after);
        string_add(&note, " to ");
        list_differences(&note, after, before);
    } else if (!record_integer(run, "new") && record_text(run, "obstacle")[0]) {
        string_add(&note, "%s: %s: the new run of that name is another run: %s",
                   comparison->change.trace, comparison->change.policy,
                   record_text(run, "obstacle"));
    } else {
        return ALLOCSIM_OK;
    }

    allocsim_status status =
        interner_add(&comparison->told, string_text(&note), note.bytes.count, &number);
    if (status == ALLOCSIM_OK && number == told)
        answer_say(comparison->answer, PART_NOTE, "%s", string_text(&note));
    return string_finish(&note, status);
}

static allocsim_status count_lost_check(struct comparison *comparison, struct record run,
                                        struct allocsim_error *error)
{
    uint64_t lost;

    TRY(database_count(
        &comparison->scratch,
        "SELECT count(*) FROM cells o JOIN cells n USING (name)"
        " WHERE (o.side, o.run, n.side, n.run, name) = ('old', ?, 'new', ?, 'checked')"
        " AND o.text IN ('1', 'true') AND n.text IN ('0', 'false')",
        VALUES(record_value(run, "old"), record_value(run, "new")), &lost, error));
    comparison->lost_check += lost;
    return ALLOCSIM_OK;
}

static allocsim_status compare_run(void *context, struct record run, struct allocsim_error *error)
{
    struct comparison *comparison = context;

    comparison->change = (struct change){.trace = record_text(run, "trace"),
                                         .policy = record_text(run, "policy"),
                                         .capacity = record_as(run, "capacity", VALUE_BYTES)};
    TRY(tell_of_pairing(comparison, run));
    if (!record_integer(run, "new"))
        return announce(comparison, VERDICT_MISSING);
    if (!record_integer(run, "old"))
        return announce(comparison, VERDICT_NEW);
    comparison->paired++;
    TRY(count_lost_check(comparison, run, error));
    comparison->fails_less = comparison->compared_any = false;
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        comparison->metric = &metrics[i];
        /* A figure that one side lacks is not compared. */
        if (metrics[i].gate != GATE_TIME || comparison->order->gates_time)
            TRY(database_query(
                &comparison->scratch,
                "SELECT o.number AS old, n.number AS new, n.number > o.number AS rose,"
                " n.number = o.number AS same FROM cells o JOIN cells n USING (name)"
                " WHERE (o.side, o.run, n.side, n.run, name) = ('old', ?, 'new', ?, ?)",
                VALUES(record_value(run, "old"), record_value(run, "new"),
                       value_text(metrics[i].name)),
                compare_figures, comparison, error));
    }
    if (!comparison->compared_any)
        return FAIL(error, ALLOCSIM_INVALID,
                    "%s: %s: the two sides have no figure in common, so nothing could fail",
                    comparison->change.trace, comparison->change.policy);
    return ALLOCSIM_OK;
}

static allocsim_status compare_sets(struct comparison *comparison, const char *old_path,
                                    const char *new_path, struct allocsim_error *error)
{
    struct database *scratch = &comparison->scratch;
    uint64_t figures;

    TRY(database_open(scratch, NULL, true, &comparison->answer->monitor, error));
    TRY(run_set_load(scratch, "old", old_path, error));
    TRY(database_count(scratch, "SELECT count(*) FROM cells", NO_VALUES, &figures, error));
    if (figures == 0)
        return FAIL(error, ALLOCSIM_INVALID, "%s: holds no runs, so nothing could fail", old_path);
    TRY(run_set_load(scratch, "new", new_path, error));
    return database_query(scratch, pairs_sql, NO_VALUES, compare_run, comparison, error);
}

static void sum_up(const struct comparison *comparison)
{
    const uint64_t *changes = comparison->changes;
    bool passed = !changes[VERDICT_WORSE] && !changes[VERDICT_MISSING];
    struct answer *answer = comparison->answer;

    answer_add_part(answer, PART_GAP);

    struct node *line = answer_say(answer, PART_LINE, "%s: %" PRIu64 " run%s compared%s",
                                   passed ? "Passed" : "Failed", comparison->paired,
                                   comparison->paired == 1 ? "" : "s",
                                   node_count(comparison->table) ? "" : ", no change");
    for (enum verdict verdict = 0; verdict <= VERDICT_NEW; verdict++)
        if (changes[verdict])
            node_append(line, ", %" PRIu64 " %s", changes[verdict], verdict_names[verdict]);
    node_append(line, ".");
    if (comparison->lost_check)
        answer_say(answer, PART_REMARK,
                   "Unlike the old side, %" PRIu64 " new run%s had no --check, so short or "
                   "overlapping blocks would pass.",
                   comparison->lost_check, comparison->lost_check == 1 ? "" : "s");
    if (!passed)
        answer_judge(answer, ANSWER_CHECK_FAILED);
}

allocsim_status diff_answer(const struct diff_order *order, struct answer *answer,
                            struct allocsim_error *error)
{
    struct comparison comparison = {
        .order = order,
        .answer = answer,
        .table = answer_add_part(answer, order->markdown ? PART_MARKDOWN_TABLE : PART_TABLE)};
    allocsim_status status = compare_sets(&comparison, order->old_path, order->new_path, error);

    if (status == ALLOCSIM_OK)
        sum_up(&comparison);
    database_close(&comparison.scratch);
    interner_free(&comparison.told);
    return status;
}
