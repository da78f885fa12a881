#include "analysis/run_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/schema.h"
#include "traces/source.h"

struct loader {
    struct database *scratch;
    struct value side;
};

static allocsim_status take_stored_run(void *context, struct record run,
                                       struct allocsim_error *error)
{
    const struct loader *loader = context;

    for (size_t i = 0; i < run.count; i++)
        TRY(database_run(loader->scratch, "REPLACE INTO run_sets VALUES (?, ?, ?, ?)",
                         VALUES(loader->side, record_value(run, "pairing_key"),
                                value_text(run.values[i].name), run.values[i].value),
                         error));
    return ALLOCSIM_OK;
}

static allocsim_status load_database(struct loader *loader, const char *path,
                                     struct allocsim_error *error)
{
    struct database database;
    allocsim_status status = schema_open(&database, path, false, error);

    if (status == ALLOCSIM_OK)
        status = database_query(&database, "SELECT * FROM runs ORDER BY rowid", NO_VALUES,
                                take_stored_run, loader, error);
    database_close(&database);
    return status;
}

static allocsim_status load_object(struct loader *loader, const char *json,
                                   struct allocsim_error *error)
{
    uint64_t is_run;

    TRY(database_count(loader->scratch,
                       "SELECT iif(json_valid(?1), json_type(?1, '$.pairing_key') = 'text', 0)",
                       VALUES(value_text(json)), &is_run, error));
    if (!is_run)
        return FAIL(error, ALLOCSIM_INVALID,
                    "not a run; give an allocsim database, or the UTF-8 output of 'replay --json' "
                    "with one object a line");
    return database_run(
        loader->scratch,
        "REPLACE INTO run_sets SELECT ?2, json_extract(?1, '$.pairing_key'), key, value"
        " FROM json_each(?1)",
        VALUES(value_text(json), loader->side), error);
}

static allocsim_status load_lines(struct loader *loader, struct source *source,
                                  struct allocsim_error *error)
{
    for (;;) {
        struct text line;

        TRY(source_read_line(source, &line, error));
        if (!line.start)
            return ALLOCSIM_OK;
        text_take_prefix(&line, "\xef\xbb\xbf");
        line = text_trim(line);
        if (line.length == 0)
            continue;

        char *json = strndup(line.start, line.length);
        allocsim_status status = json ? load_object(loader, json, error) : ALLOCSIM_NO_HOST_MEMORY;
        free(json);
        TRY(error_context(error, status, "line %" PRIu64, source->line));
    }
}

allocsim_status run_set_load(struct database *scratch, const char *side, const char *path,
                             struct allocsim_error *error)
{
    struct loader loader = {scratch, value_text(side)};
    struct source source;

    TRY(database_script(scratch,
                        "CREATE TABLE IF NOT EXISTS run_sets (side, pairing_key, name, value,"
                        " PRIMARY KEY (side, pairing_key, name)) WITHOUT ROWID",
                        error));
    if (schema_is_sqlite(path))
        return load_database(&loader, path, error);

    allocsim_status status = source_open(&source, path, error);
    if (status == ALLOCSIM_OK)
        status = load_lines(&loader, &source, error);
    source_close(&source);
    return error_context(error, status, "%s", path);
}
