#include "cli/fuzzing/fuzzer.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "cli/cli.h"
#include "frameworks/policies.h"
#include "fuzz/harness/linked.h"

enum {
    MOST_WORDS = 1024,
    STALLED = 3, /* exit statuses of the scripts */
    ONLY_INSTRUMENTED = 3,
    INTERRUPTED = 130,
    TIMED_OUT = 128 + SIGALRM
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

    allocsim_status status = child_run(words->items, exit_status, error);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (status == ALLOCSIM_OK && *exit_status == INTERRUPTED)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "interrupted");
    return status;
}

/* `words` follow the script's name. Then come `target` and the compiler's arguments. */
static allocsim_status build(const struct fuzzer *fuzzer, const char *target, struct words words,
                             struct allocsim_error *error)
{
    struct words all = {{"bash"}, 2};
    char script[PATH_MAX];
    int exit_status;

    if (fuzzer->operands.count > MOST_WORDS / 2)
        return FAIL(error, ALLOCSIM_INVALID, "at most %d compiler arguments", MOST_WORDS / 2);
    TRY(own_file_find("fuzz/build", script, error));
    all.items[1] = script;
    for (size_t i = 0; i < words.count; i++)
        all.items[all.count++] = words.items[i];
    all.items[all.count++] = target;
    for (size_t i = 1; i < fuzzer->operands.count; i++)
        all.items[all.count++] = fuzzer->operands.items[i];
    TRY(run_child(&all, &exit_status, error));
    if (exit_status == ONLY_INSTRUMENTED)
        return FAIL(error, ALLOCSIM_INVALID,
                    "this needs libraries that are built without instrumentation");
    return exit_status ? FAIL(error, ALLOCSIM_INVALID, "cannot build %s", target) : ALLOCSIM_OK;
}

allocsim_status fuzzer_path(char path[PATH_MAX], const char *folder, const char *name,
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

size_t source_name_length(const char *text)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".a"};

    if (framework_of_compiled((struct text){text, strcspn(text, ":")}))
        return 0;
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        for (size_t i = 0; i < COUNT_OF(extensions); i++) {
            size_t length = strlen(extensions[i]);

            if (strncmp(dot, extensions[i], length) == 0 && (!dot[length] || dot[length] == ':'))
                return (size_t)(dot - text) + length;
        }
    }
    return 0;
}

static allocsim_status split_target(struct fuzzer *fuzzer, struct allocsim_error *error)
{
    const char *text = fuzzer->operands.items[0];
    size_t length = source_name_length(text);
    const char *end = length ? text + length : strchrnul(text, ':');

    fuzzer->is_source = length > 0;
    if (end - text >= PATH_MAX - NAME_MAX)
        return FAIL(error, ALLOCSIM_INVALID, "the path is too long");
    memcpy(fuzzer->target, text, (size_t)(end - text));
    fuzzer->plain.pinned = *end && end[1] ? end + 1 : NULL;
    if (fuzzer->is_source && access(fuzzer->target, R_OK) != 0)
        return FAIL(error, ALLOCSIM_INVALID, "%s: %s", fuzzer->target, strerror(errno));
    if (!fuzzer->is_source && strpbrk(fuzzer->target, "./"))
        return FAIL(error, ALLOCSIM_INVALID,
                    "%s: fuzzing instruments the code, so it needs the source (.c, .cc, .cpp, "
                    ".cxx), or a library (.a) built as --print-flags says",
                    fuzzer->target);
    return ALLOCSIM_OK;
}

allocsim_status fuzzer_build_plugin(const struct fuzzer *fuzzer, const char *source,
                                    const char *folder, const char *stem, char plugin[PATH_MAX],
                                    struct allocsim_error *error)
{
    char name[NAME_MAX + 4], objects[PATH_MAX];

    snprintf(name, sizeof name, "%s.so", stem);
    TRY(fuzzer_path(plugin, folder, name, error));
    TRY(fuzzer_path(objects, fuzzer->scratch, source == fuzzer->target ? "bare" : "rival", error));
    return build(fuzzer, source, WORDS("plugin", objects, plugin), error);
}

static const char *pinned_text(const struct fuzzer *fuzzer)
{
    return fuzzer->plain.pinned ? fuzzer->plain.pinned : "";
}

static allocsim_status load_policy(struct fuzzer *fuzzer, struct allocsim_error *error)
{
    char text[PATH_MAX + POLICY_MAX_TEXT + 1];

    fuzzer->plain.check = true;
    snprintf(text, sizeof text, "%s:%s", fuzzer->plugin, pinned_text(fuzzer));
    return policy_parse(&fuzzer->plain.policy, text, error);
}

allocsim_status fuzzer_load_plain(struct fuzzer *fuzzer, struct allocsim_error *error)
{
    if (fuzzer->lacks_plain || fuzzer->plain.policy.table.name)
        return fuzzer->lacks_plain ? ALLOCSIM_INVALID : ALLOCSIM_OK;
    fuzzer->lacks_plain = true;
    TRY(fuzzer_build_plugin(fuzzer, fuzzer->target, fuzzer->folder, fuzzer->stem, fuzzer->plugin,
                            error));
    TRY(load_policy(fuzzer, error));
    fuzzer->lacks_plain = false;
    return ALLOCSIM_OK;
}

static allocsim_status brief_harness(struct fuzzer *fuzzer, struct allocsim_error *error)
{
    char path[PATH_MAX], policy[PATH_MAX + POLICY_MAX_TEXT + 1];

    TRY(own_file_find("liballocsim.a", path, error));
    TRY(set_variable("HARNESS", dirname(path)));
    TRY(fuzzer_path(path, fuzzer->scratch, "steering", error));
    TRY(steering_map(path, &fuzzer->steering, error));
    TRY(set_variable(STEERING_VARIABLE, path));
    snprintf(policy, sizeof policy, "%s:%s", fuzzer->is_source ? "" : fuzzer->target,
             pinned_text(fuzzer));
    return set_variable(POLICY_VARIABLE, policy);
}

allocsim_status fuzzer_open(struct fuzzer *fuzzer, struct allocsim_error *error)
{
    TRY(split_target(fuzzer, error));
    if (!fuzzer->is_source) {
        memcpy(fuzzer->plugin, fuzzer->target, sizeof fuzzer->plugin);
        TRY(load_policy(fuzzer, error));
        snprintf(fuzzer->target, sizeof fuzzer->target, "%s", fuzzer->plain.policy.table.name);
    }

    const char *slash = strrchr(fuzzer->target, '/'), *name = slash ? slash + 1 : fuzzer->target;
    snprintf(fuzzer->stem, sizeof fuzzer->stem, "%.*s", (int)strcspn(name, "."), name);
    snprintf(fuzzer->default_folder, sizeof fuzzer->default_folder, "fuzz-%s", fuzzer->stem);
    if (!fuzzer->folder)
        fuzzer->folder = fuzzer->default_folder;
    TRY(folder_make_temporary(fuzzer->scratch, error));
    TRY(brief_harness(fuzzer, error));
    return against_open(fuzzer, fuzzer->scratch, error);
}

void fuzzer_close(struct fuzzer *fuzzer)
{
    steering_unmap(fuzzer->steering);
    if (fuzzer->scratch[0])
        folder_remove(fuzzer->scratch);
}

static allocsim_status run_engine(struct words words, int *exit_status,
                                  struct allocsim_error *error)
{
    struct words all = {{"bash"}, 2};
    char script[PATH_MAX];

    TRY(own_file_find("fuzz/engine", script, error));
    all.items[1] = script;
    for (size_t i = 0; i < words.count; i++)
        all.items[all.count++] = words.items[i];
    return run_child(&all, exit_status, error);
}

allocsim_status fuzzer_print_flags(const struct fuzzer *fuzzer, struct allocsim_error *error)
{
    int exit_status;

    if (fuzzer->call->json)
        return FAIL(error, ALLOCSIM_INVALID, "--print-flags is for a shell, and has no --json");
    TRY(set_variable("FUZZ_FLAVOUR", fuzzer->flavour));
    TRY(run_engine(WORDS("print-flags", fuzzer->engine), &exit_status, error));
    return exit_status ? FAIL(error, ALLOCSIM_INVALID, "no flags for %s", fuzzer->engine)
                       : ALLOCSIM_OK;
}

/* Builds what is not built yet, and sets the environment in which the program is to run. */
static allocsim_status prepare_program(struct fuzzer *fuzzer, const char *program,
                                       char path[PATH_MAX], struct allocsim_error *error)
{
    const char *guide = rival_guide(&fuzzer->plain), *target = guide ? guide : fuzzer->target;
    char objects[PATH_MAX];

    TRY(settings_export(&fuzzer->plain.settings));
    TRY(set_variable("FUZZ_FLAVOUR", fuzzer->flavour));
    TRY(fuzzer_path(objects, fuzzer->scratch, fuzzer->flavour, error));
    TRY(fuzzer_path(path, objects, program, error));
    if (access(objects, F_OK) != 0 && strcmp(fuzzer->flavour, "bare") != 0)
        TRY(build(fuzzer, target, WORDS("compile", fuzzer->engine, objects), error));
    if (access(path, F_OK) != 0)
        TRY(build(fuzzer, target, WORDS("link", fuzzer->engine, objects, program), error));
    return ALLOCSIM_OK;
}

allocsim_status fuzzer_read_input(const char *path, uint8_t *bytes, size_t room, size_t *size,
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

static allocsim_status read_figures(struct fuzzer *fuzzer, const char *folder,
                                    struct allocsim_error *error)
{
    char path[PATH_MAX], figures[64];
    struct text rest = {figures, 0};
    uint64_t executions;
    double cpu_seconds;

    TRY(fuzzer_path(path, folder, "figures", error));
    TRY(fuzzer_read_input(path, (uint8_t *)figures, sizeof figures, &rest.length, error));
    TRY(text_to_integer(text_take_word(&rest), &executions, error));
    TRY(text_to_real(text_take_word(&rest), &cpu_seconds, error));
    fuzzer->executions += executions;
    fuzzer->cpu_seconds += cpu_seconds;
    return ALLOCSIM_OK;
}

/* The engines count whole seconds, and take 0 to mean for ever. */
static uint64_t whole_seconds(uint64_t ns)
{
    return size_max(1, (ns + NS_PER_SECOND - 1) / NS_PER_SECOND);
}

allocsim_status fuzzer_search(struct fuzzer *fuzzer, const struct search *search,
                              enum search_end *end, struct allocsim_error *error)
{
    /* With the same seed, a search that starts again would make the same inputs. */
    uint64_t seed = fuzzer->seed + fuzzer->searches++ * fuzzer->jobs;
    char path[PATH_MAX], seconds[24];
    int exit_status;

    TRY(prepare_program(fuzzer, search->program, path, error));
    TRY(set_number("FUZZ_JOBS", fuzzer->jobs));
    TRY(set_number("FUZZ_SEED", fuzzer->seed ? seed : 0));
    TRY(set_number("FUZZ_RECHECK", strcmp(search->program, "waste") == 0));
    TRY(set_number("FUZZ_SCREENS", fuzzer->steering->screens));
    TRY(set_number("FUZZ_LENGTH", search->most_bytes));
    TRY(set_number("FUZZ_PATIENCE", whole_seconds(fuzzer->patience_ns)));
    snprintf(seconds, sizeof seconds, "%" PRIu64, whole_seconds(search->time_ns));
    TRY(run_engine(WORDS("run", fuzzer->engine, path, search->folder, seconds), &exit_status,
                   error));
    if (exit_status > 1 && exit_status != STALLED)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "the engine failed; its log is in %s/jobs",
                    search->folder);
    *end = exit_status == STALLED ? SEARCH_STALLED : exit_status ? SEARCH_FAILED : SEARCH_ENDED;
    return read_figures(fuzzer, search->folder, error);
}

allocsim_status fuzzer_examine(struct fuzzer *fuzzer, const char *action,
                               struct case_file *case_file, struct allocsim_error *error)
{
    char program[PATH_MAX], path[PATH_MAX], options[192];
    int exit_status;

    /* Symbols take a tenth of a second for each report. */
    snprintf(options, sizeof options,
             "symbolize=%d:report_error_type=1:print_stacktrace=1:print_legend=0:"
             "leak_check_at_exit=0:max_allocation_size_mb=1024:max_free_fill_size=64",
             strcmp(action, "shrink") != 0);
    TRY(set_variable("ASAN_OPTIONS", options));
    TRY(set_variable("UBSAN_OPTIONS", options));
    TRY(prepare_program(fuzzer, "examiner", program, error));
    TRY(fuzzer_path(path, fuzzer->scratch, "case_file", error));
    case_file->patience_ns = fuzzer->patience_ns;
    case_file->status = ALLOCSIM_CANCELLED; /* which no examination gives */
    TRY(case_file_save(case_file, path, error));
    TRY(run_child(&WORDS(program, action, path), &exit_status, error));
    if (exit_status == TIMED_OUT)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s hangs while loading", fuzzer->target);
    if (exit_status)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "the instrumented build could not run the trace");
    TRY(case_file_load(case_file, path, error));
    if (case_file->status == ALLOCSIM_CANCELLED)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s exits while loading", fuzzer->target);
    if (case_file->status != ALLOCSIM_OK)
        *error = case_file->outcome.error;
    return case_file->status;
}
