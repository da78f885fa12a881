#include "cli/fuzzing/workshop.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/folder.h"
#include "base/own_files.h"
#include "cli/child.h"
#include "fuzz/harness/linked.h"

enum {
    MOST_WORDS = 1024,
    INTERRUPTED = 130
};

struct words {
    const char *items[MOST_WORDS + 1];
    size_t count;
};

#define WORDS(...) ((struct words){{__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

static allocsim_status run_child(const struct words *words, int *exit_status,
                                 struct allocsim_error *error)
{
    sigset_t mask;

    fflush(stdout);
    sigprocmask(SIG_SETMASK, NULL, &mask);

    allocsim_status status = child_run((char *const *)words->items, exit_status, error);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (status == ALLOCSIM_OK && *exit_status == INTERRUPTED)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "interrupted");
    return status;
}

/* `words` follow the script's name, and the compiler's arguments follow them. */
static allocsim_status build(const struct workshop *workshop, struct words words,
                             struct allocsim_error *error)
{
    struct words all = {{"bash"}, 2};
    char script[PATH_MAX];
    int exit_status;

    if (workshop->operands.count > MOST_WORDS / 2)
        return FAIL(error, ALLOCSIM_INVALID, "at most %d compiler arguments", MOST_WORDS / 2);
    TRY(own_file_find("fuzz/build", script, error));
    all.items[1] = script;
    for (size_t i = 0; i < words.count; i++)
        all.items[all.count++] = words.items[i];
    for (size_t i = 1; i < workshop->operands.count; i++)
        all.items[all.count++] = workshop->operands.items[i];
    TRY(run_child(&all, &exit_status, error));
    return exit_status ? FAIL(error, ALLOCSIM_INVALID, "cannot build %s", workshop->target)
                       : ALLOCSIM_OK;
}

allocsim_status workshop_path(char path[PATH_MAX], const char *folder, const char *name,
                              struct allocsim_error *error)
{
    int length = snprintf(path, PATH_MAX, "%s/%s", folder, name);

    return length < PATH_MAX ? ALLOCSIM_OK : FAIL(error, ALLOCSIM_INVALID, "the path is too long");
}

static allocsim_status set_variable(const char *name, const char *value)
{
    return setenv(name, value, 1) == 0 ? ALLOCSIM_OK : ALLOCSIM_NO_HOST_MEMORY;
}

static allocsim_status set_number(const char *name, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, number);
    return set_variable(name, text);
}

/* A path may hold colons of its own, so a source's options start after its extension. */
static allocsim_status split_target(struct workshop *workshop, struct allocsim_error *error)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx"};
    const char *text = workshop->operands.items[0], *end = strchrnul(text, ':');

    for (const char *dot = text; !workshop->is_source && (dot = strchr(dot, '.')); dot++) {
        for (size_t i = 0; i < COUNT_OF(extensions); i++) {
            size_t length = strlen(extensions[i]);

            if (strncmp(dot, extensions[i], length) == 0 && (!dot[length] || dot[length] == ':')) {
                workshop->is_source = true;
                end = dot + length;
            }
        }
    }
    if (end - text >= PATH_MAX - NAME_MAX)
        return FAIL(error, ALLOCSIM_INVALID, "the path is too long");
    memcpy(workshop->target, text, (size_t)(end - text));
    workshop->plain.pinned = *end && end[1] ? end + 1 : NULL;
    if (workshop->is_source && access(workshop->target, R_OK) != 0)
        return FAIL(error, ALLOCSIM_INVALID, "%s: %s", workshop->target, strerror(errno));
    if (!workshop->is_source && strpbrk(workshop->target, "./"))
        return FAIL(
            error, ALLOCSIM_INVALID,
            "%s: fuzzing instruments the code, so it needs the source (.c, .cc, .cpp, .cxx)",
            workshop->target);
    return ALLOCSIM_OK;
}

static allocsim_status build_plugin(struct workshop *workshop, const char *folder, const char *stem,
                                    struct allocsim_error *error)
{
    char name[NAME_MAX + 4], objects[PATH_MAX];

    snprintf(name, sizeof name, "%s.so", stem);
    TRY(workshop_path(workshop->plugin, folder, name, error));
    TRY(workshop_path(objects, workshop->scratch, "plain", error));
    return build(workshop, WORDS("plugin", objects, workshop->plugin, workshop->target), error);
}

static allocsim_status load_policy(struct workshop *workshop, struct allocsim_error *error)
{
    struct subject *plain = &workshop->plain;
    const char *pinned = plain->pinned ? plain->pinned : "";
    char text[PATH_MAX + POLICY_MAX_TEXT + 1];

    plain->check = true;
    snprintf(text, sizeof text, "%s:%s", workshop->plugin, pinned);
    TRY(policy_parse(&plain->policy, text, error));
    snprintf(text, sizeof text, "%s:%s", workshop->is_source ? "" : plain->policy.table.name,
             pinned);
    return set_variable(POLICY_VARIABLE, text);
}

allocsim_status workshop_open(struct workshop *workshop, bool keeps, struct allocsim_error *error)
{
    char stem[NAME_MAX], harness[PATH_MAX];

    TRY(split_target(workshop, error));
    if (!workshop->is_source) {
        memcpy(workshop->plugin, workshop->target, sizeof workshop->plugin);
        TRY(load_policy(workshop, error));
        snprintf(workshop->target, sizeof workshop->target, "%s",
                 workshop->plain.policy.table.name);
    }

    const char *slash = strrchr(workshop->target, '/'),
               *name = slash ? slash + 1 : workshop->target;
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    snprintf(workshop->default_folder, sizeof workshop->default_folder, "fuzz-%s", stem);
    if (!workshop->folder)
        workshop->folder = workshop->default_folder;
    TRY(own_file_find("liballocsim.a", harness, error));
    TRY(set_variable("HARNESS", dirname(harness)));
    TRY(folder_make_temporary(workshop->scratch, error));
    if (keeps)
        TRY(folder_make(workshop->folder, error));
    if (!workshop->is_source)
        return ALLOCSIM_OK;
    TRY(build_plugin(workshop, keeps ? workshop->folder : workshop->scratch, stem, error));
    return load_policy(workshop, error);
}

void workshop_close(struct workshop *workshop)
{
    if (workshop->scratch[0])
        folder_remove(workshop->scratch);
}

/* The hunt for waste uses the plain objects. */
static allocsim_status link_program(struct workshop *workshop, const char *program,
                                    char path[PATH_MAX], struct allocsim_error *error)
{
    bool plain = strcmp(program, "waste") == 0;
    char objects[PATH_MAX];

    TRY(workshop_path(objects, workshop->scratch, plain ? "plain" : "instrumented", error));
    TRY(workshop_path(path, objects, program, error));
    if (access(objects, F_OK) != 0 && !plain)
        TRY(build(workshop, WORDS("compile", workshop->engine, objects, workshop->target), error));
    if (access(path, F_OK) != 0)
        TRY(build(workshop, WORDS("link", workshop->engine, objects, program), error));
    return ALLOCSIM_OK;
}

allocsim_status workshop_read_input(const char *path, uint8_t *bytes, size_t room, size_t *size,
                                    struct allocsim_error *error)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s: %s", path, strerror(errno));
    *size = fread(bytes, 1, room, file);

    bool failed = ferror(file);
    fclose(file);
    return failed ? FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s: cannot read it", path) : ALLOCSIM_OK;
}

static allocsim_status read_figures(struct workshop *workshop, const char *folder,
                                    struct allocsim_error *error)
{
    char path[PATH_MAX], figures[64];
    struct text rest = {figures, 0};

    TRY(workshop_path(path, folder, "figures", error));
    TRY(workshop_read_input(path, (uint8_t *)figures, sizeof figures, &rest.length, error));
    TRY(text_to_integer(text_take_word(&rest), &workshop->executions, error));
    return text_to_real(text_take_word(&rest), &workshop->cpu_seconds, error);
}

/* The engines count whole seconds, and take 0 to mean for ever. */
static uint64_t whole_seconds(uint64_t ns)
{
    return size_max(1, (ns + NS_PER_SECOND - 1) / NS_PER_SECOND);
}

allocsim_status workshop_search(struct workshop *workshop, const char *program, const char *folder,
                                uint64_t most_bytes, bool *found, struct allocsim_error *error)
{
    char script[PATH_MAX], path[PATH_MAX], seconds[24];
    int exit_status;

    TRY(own_file_find("fuzz/engine", script, error));
    TRY(link_program(workshop, program, path, error));
    TRY(set_number("FUZZ_JOBS", workshop->jobs));
    TRY(set_number("FUZZ_SEED", workshop->seed));
    TRY(set_number("FUZZ_LENGTH", most_bytes));
    TRY(set_number("FUZZ_PATIENCE", whole_seconds(workshop->patience_ns)));
    snprintf(seconds, sizeof seconds, "%" PRIu64, whole_seconds(workshop->time_ns));
    TRY(run_child(&WORDS("bash", script, "run", workshop->engine, path, folder, seconds),
                  &exit_status, error));
    *found = exit_status == 1;
    if (exit_status > 1)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "the engine failed; its log is in %s/jobs",
                    folder);
    return read_figures(workshop, folder, error);
}

allocsim_status workshop_examine(struct workshop *workshop, const char *action,
                                 struct dossier *dossier, struct allocsim_error *error)
{
    char program[PATH_MAX], path[PATH_MAX], options[160];
    int exit_status;

    /* Symbols take a tenth of a second for each report. */
    snprintf(options, sizeof options,
             "symbolize=%d:report_error_type=1:print_stacktrace=1:print_legend=0:"
             "leak_check_at_exit=0:max_allocation_size_mb=1024",
             strcmp(action, "shrink") != 0);
    TRY(set_variable("ASAN_OPTIONS", options));
    TRY(set_variable("UBSAN_OPTIONS", options));
    TRY(link_program(workshop, "examiner", program, error));
    TRY(workshop_path(path, workshop->scratch, "dossier", error));
    dossier->patience_ns = workshop->patience_ns;
    TRY(dossier_save(dossier, path, error));
    TRY(run_child(&WORDS(program, action, path), &exit_status, error));
    if (exit_status)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "the instrumented build could not run the trace");
    return dossier_load(dossier, path, error);
}
