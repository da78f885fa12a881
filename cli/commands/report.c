#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/report/report.h"
#include "analysis/store/store.h"
#include "api/command.h"
#include "base/files.h"

enum {
    MOST_PRINTED_ROWS = 30,
    USUAL_DETAILS = 16,
    USUAL_DETAILS_EACH = 2
};

struct report {
    const struct call *call;
    const char *source, *folder;
    uint64_t detailed_runs;
    bool has_detail;
    struct answer *answer;

    char scratch[PATH_MAX], copy[PATH_MAX + 16]; /* for runs that are not ranked as they lie */
    struct database database;
    char scope[SCOPE_SIZE];
    figure_array figures;
    char page[PATH_MAX];
};

static allocsim_status name_copy(struct report *report, struct allocsim_error *error)
{
    TRY(folder_make_temporary(report->scratch, error));
    snprintf(report->copy, sizeof report->copy, "%s/runs.db", report->scratch);
    return ALLOCSIM_OK;
}

/* They would rank as policies of their own. The plots read a file, so this takes a copy. */
static allocsim_status leave_out_superseded(struct report *report, struct allocsim_error *error)
{
    uint64_t count;

    TRY(store_count_superseded(&report->database, &count, error));
    if (count == 0)
        return ALLOCSIM_OK;
    answer_say(report->answer, PART_NOTE,
               "%s: left out %" PRIu64 " run%s made again since, as after an upgrade",
               report->source, count, count == 1 ? " that was" : "s that were");
    TRY(name_copy(report, error));
    TRY(database_run(&report->database, "VACUUM INTO ?", VALUES(value_text(report->copy)), error));
    database_close(&report->database);
    TRY(schema_open(&report->database, report->copy, false, &report->answer->monitor, error));
    return store_drop_superseded(&report->database, error);
}

static allocsim_status open_runs(struct report *report, struct allocsim_error *error)
{
    const struct monitor *monitor = &report->answer->monitor;
    uint64_t runs;

    if (schema_is_sqlite(report->source)) {
        TRY(schema_open(&report->database, report->source, false, monitor, error));
        TRY(leave_out_superseded(report, error));
    } else {
        TRY(name_copy(report, error));
        TRY(schema_open(&report->database, report->copy, true, monitor, error));
        TRY(json_runs_load(&report->database, report->source, error));
    }
    TRY(database_count(&report->database, "SELECT count(*) FROM runs", NO_VALUES, &runs, error));
    if (runs == 0)
        return FAIL(error, ALLOCSIM_INVALID, "%s: holds no runs", report->source);
    return rankings_prepare(&report->database, report->scope, error);
}

static allocsim_status check_output(const struct report *report, const char *path,
                                    enum file_format format, struct allocsim_error *error)
{
    if (access(path, F_OK) != 0)
        return ALLOCSIM_OK; /* its folder may be yet to make */
    TRY(output_spare_input(path, report->source, error));
    return call_check_output(report->call, path, format, error);
}

static allocsim_status check_outputs(struct report *report, struct allocsim_error *error)
{
    if (snprintf(report->page, sizeof report->page, "%s/index.html", report->folder) >= PATH_MAX)
        return FAIL(error, ALLOCSIM_INVALID, "-o: the path is too long");
    TRY(check_output(report, report->page, FILE_PAGE, error));
    for (size_t i = 0; i < plots_script_count(); i++) {
        char path[PATH_MAX];

        TRY(plots_script_path(report->folder, i, path, error));
        TRY(check_output(report, path, FILE_PLOT_SCRIPT, error));
    }
    for (size_t i = 0; i < 2 * report->figures.count; i++) {
        char path[PATH_MAX];

        TRY(plots_path(report->folder, &report->figures.items[i / 2], i % 2 ? "png" : "svg", path,
                       error));
        TRY(check_output(report, path, FILE_PICTURE, error));
    }
    return ALLOCSIM_OK;
}

static allocsim_status write_report(struct report *report, struct allocsim_error *error)
{
    const struct page_order order = {&report->database, report->source, report->scope,
                                     report->folder, &report->figures};
    struct output output;

    TRY(figures_choose(&report->database, report->detailed_runs,
                       report->has_detail ? INT64_MAX : USUAL_DETAILS_EACH, &report->figures,
                       error));
    TRY(check_outputs(report, error));
    TRY(plots_draw(&(struct plot_order){report->database.path, report->folder,
                                        report->figures.items, report->figures.count,
                                        &report->answer->monitor},
                   error));
    TRY(figures_remove_stale(report->folder, report->page, &report->figures, error));
    TRY(output_open(&output, report->page, error));
    return output_close(&output, page_write(output.file, &order, error), error);
}

static void show(const struct report *report, struct ranking *ranking)
{
    struct answer *answer = report->answer;

    NODE_ADD(answer_add_result(answer), {"page", value_text(report->page)},
             {"plots", value_count(report->figures.count)},
             {"leader", node_value(node_at(ranking->rows, ranking->leader), "policy")});
    for (size_t i = 0; i < node_count(ranking->words); i++)
        answer_say(answer, PART_PARAGRAPH, "%s", node_at(ranking->words, i)->value.text);
    answer_add_part(answer, PART_GAP);

    size_t shown = node_count(ranking->rows);
    node_move_children(answer_add_part(answer, PART_TABLE), ranking->rows);
    if (shown < ranking->count)
        answer_say(answer, PART_LINE, "and %" PRIu64 " more", ranking->count - shown);
    answer_add_part(answer, PART_GAP);
    answer_say(answer, PART_PARAGRAPH,
               "'Fits in' is the smallest device that completes a trace, and the bound is its peak "
               "of live bytes. The ratio is peak footprint / peak requested.%s",
               report->scope[0] ? ""
                                : " Calls and driver time are sums; the rest are geometric means.");
    answer_add_part(answer, PART_GAP);
    NODE_ADD(answer_add_part(answer, PART_FIELDS), {"report:", value_text(report->page)});
}

static allocsim_status make_report(struct report *report, struct ranking *ranking,
                                   struct allocsim_error *error)
{
    TRY(open_runs(report, error));
    TRY(write_report(report, error));
    TRY(ranking_make(ranking, &report->database, report->scope, MOST_PRINTED_ROWS, error));
    show(report, ranking);
    return ALLOCSIM_OK;
}

static allocsim_status run(struct call *call, struct allocsim_error *error)
{
    struct report report = {.call = call, .detailed_runs = USUAL_DETAILS, .answer = &call->answer};
    struct ranking ranking = {0};
    struct flags flags = {0};

    FLAG(&flags, .name = "output", .letter = 'o', .value_name = "DIR", .text = &report.folder,
         .help = "the folder for index.html, plots/ and the scripts that drew them");
    FLAG(&flags, .name = "detail", .value_name = "N", .integer = &report.detailed_runs,
         .given = &report.has_detail,
         .help = "how many runs get a timeline and an address map (default: 2 a trace, up to 16)");
    flags_add_force(&flags, call);
    TRY(flags_parse(&flags, call, 1, 1, error));
    if (!report.folder || !report.folder[0])
        return FAIL(error, ALLOCSIM_INVALID, "report needs -o DIR");
    report.source = call->operands.items[0];

    allocsim_status status = make_report(&report, &ranking, error);
    ranking_free(&ranking);
    database_close(&report.database);
    if (report.scratch[0])
        folder_remove(report.scratch);
    free(report.figures.items);
    return status;
}

const struct command report_command = {
    .name = "report",
    .operands = "RUNS",
    .summary = "Write a page that ranks the runs of 'replay --db' or '--json', with plots",
    .example = "report runs.db -o report",
    .run = run,
};
