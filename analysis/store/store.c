#include "analysis/store/store.h"

#include <stdio.h>
#include <string.h>

struct insertion {
    char sql[8192];
    size_t length;
};

static void add_sql(struct insertion *insertion, const char *before, const char *word)
{
    size_t room = sizeof insertion->sql - insertion->length;
    int length = snprintf(insertion->sql + insertion->length, room, "%s%s", before, word);

    insertion->length += size_min((size_t)length, room - 1);
}

/* The names are the program's own, never a file's. */
static allocsim_status insert(struct database *database, const char *table, struct record record,
                              struct allocsim_error *error)
{
    struct value values[DATABASE_MAX_COLUMNS];
    struct insertion insertion = {.length = 0};

    add_sql(&insertion, "INSERT INTO ", table);
    for (size_t i = 0; i < record.count; i++) {
        add_sql(&insertion, i ? "," : "(", record.values[i].name);
        values[i] = record.values[i].value;
    }
    for (size_t i = 0; i < record.count; i++)
        add_sql(&insertion, i ? "," : ") VALUES (", "?");
    add_sql(&insertion, ")", "");
    return database_run(database, insertion.sql, (struct values){values, record.count}, error);
}

static allocsim_status add_run(struct database *database, const struct finished_run *run,
                               struct allocsim_error *error)
{
    struct record record = {run->row->values, run->row->count};
    struct value key = run_row_value(run->row, "key");

    /* Not by cascade: enforcing foreign keys would slow every insertion. */
    for (const char *const *table = schema_tables; *table; table++) {
        char sql[64];

        snprintf(sql, sizeof sql, "DELETE FROM %s WHERE key = ?", *table);
        TRY(database_run(database, sql, VALUES(key), error));
    }
    TRY(insert(database, "runs", record, error));
    TRY(store_latency(database, key, run->latency, error));
    return run->details ? store_details(database, key, run->details, run->trace, error)
                        : ALLOCSIM_OK;
}

allocsim_status store_add(struct database *database, const struct finished_run *run,
                          struct allocsim_error *error)
{
    TRY(database_begin(database, error));
    return database_end(database, add_run(database, run, error), error);
}

struct recall {
    const struct run_row *wanted;
    struct run_row *found;
};

static allocsim_status take_stored(void *context, struct record stored,
                                   struct allocsim_error *error)
{
    const struct recall *recall = context;

    (void)error;
    for (size_t i = 0; i < recall->wanted->count; i++) {
        const struct named_value *wanted = &recall->wanted->values[i];
        bool is_name = strcmp(wanted->name, "trace") == 0 || strcmp(wanted->name, "policy") == 0 ||
                       strcmp(wanted->name, "pairing_key") == 0;
        struct value value = is_name ? wanted->value : record_value(stored, wanted->name);

        /* A figure past 2^63 has lost digits, so the run is better made again. */
        if (value.type == VALUE_REAL && value.real >= (double)INT64_MAX) {
            run_row_clear(recall->found);
            break;
        }
        run_row_add(recall->found, wanted->name, value);
    }
    return ALLOCSIM_OK;
}

allocsim_status store_recall(struct database *database, struct run_row *row,
                             struct store_needs needs, struct allocsim_error *error)
{
    struct run_row wanted;
    struct recall recall = {&wanted, row};

    run_row_copy(&wanted, row);
    run_row_clear(row);
    return database_query(database,
                          "SELECT * FROM runs WHERE key = ?1 AND checked >= ?2"
                          " AND EXISTS (SELECT 1 FROM maps WHERE key = ?1) >= ?3 AND (min_capacity "
                          "IS NOT NULL) >= ?4",
                          VALUES(run_row_value(&wanted, "key"), value_boolean(needs.checked),
                                 value_boolean(needs.details), value_boolean(needs.min_capacity)),
                          take_stored, &recall, error);
}

/* The options of `recorded` come from the trace, so a change in them is none of the defaults. */
#define SUPERSEDED                                                                                 \
    "(SELECT key FROM (SELECT key, row_number() OVER paired > 1 OR (policy NOT GLOB 'recorded*'"   \
    " AND options <> first_value(options) OVER spelt) AS is_old FROM runs WINDOW"                  \
    " paired AS (PARTITION BY trace, pairing_key, plugin_hash, device_model ORDER BY rowid DESC)," \
    " spelt AS (PARTITION BY trace, policy, capacity, lookahead, plugin_hash, device_model"        \
    " ORDER BY rowid DESC)) WHERE is_old)"

allocsim_status store_count_superseded(struct database *database, uint64_t *count,
                                       struct allocsim_error *error)
{
    return database_count(database, "SELECT count(*) FROM " SUPERSEDED, NO_VALUES, count, error);
}

allocsim_status store_drop_superseded(struct database *database, struct allocsim_error *error)
{
    return database_script(database, "DELETE FROM runs WHERE key IN " SUPERSEDED, error);
}

static allocsim_status copy_new_runs(struct database *database, struct merge_counts *counts,
                                     struct allocsim_error *error)
{
    uint64_t offered;

    TRY(database_script(database,
                        "CREATE TEMP TABLE new_keys AS"
                        " SELECT key FROM source.runs EXCEPT SELECT key FROM main.runs",
                        error));
    TRY(database_count(database, "SELECT count(*) FROM source.runs", NO_VALUES, &offered, error));
    TRY(database_count(database, "SELECT count(*) FROM new_keys", NO_VALUES, &counts->added,
                       error));
    counts->present = offered - counts->added;
    for (const char *const *table = schema_tables; *table; table++) {
        char sql[128];

        /*
         * Both went through the same migrations, so their columns are in the same order. The runs
         * keep theirs, since of two builds of a plug-in the later counts.
         */
        snprintf(sql, sizeof sql,
                 "INSERT INTO main.%s SELECT * FROM source.%s WHERE key IN new_keys%s", *table,
                 *table, table == schema_tables ? " ORDER BY rowid" : "");
        TRY(database_script(database, sql, error));
    }
    return database_script(database, "DROP TABLE new_keys", error);
}

allocsim_status store_merge(struct database *database, const char *path,
                            struct merge_counts *counts, struct allocsim_error *error)
{
    struct allocsim_error ignored;

    TRY(database_run(database,
                     "ATTACH CASE WHEN ?1 GLOB '/*' THEN '' ELSE './' END || ?1 AS source",
                     VALUES(value_text(path)), error));

    allocsim_status status = database_begin(database, error);
    if (status == ALLOCSIM_OK)
        status = database_end(database, copy_new_runs(database, counts, error), error);

    allocsim_status detached =
        database_script(database, "DETACH source", status == ALLOCSIM_OK ? error : &ignored);
    return status == ALLOCSIM_OK ? detached : error_context(error, status, "merging %s", path);
}
