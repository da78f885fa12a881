#include "analysis/report/plots.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/embed.h"
#include "base/files.h"
#include "base/size.h"
#include "base/workers.h"

EMBED(common_gp, "analysis/plots/common.gp");
EMBED(footprint_gp, "analysis/plots/footprint.gp");
EMBED(latency_gp, "analysis/plots/latency.gp");
EMBED(lookahead_gp, "analysis/plots/lookahead.gp");
EMBED(map_gp, "analysis/plots/map.gp");
EMBED(overhead_gp, "analysis/plots/overhead.gp");
EMBED(requests_gp, "analysis/plots/requests.gp");
EMBED(timeline_gp, "analysis/plots/timeline.gp");
EMBED(tradeoff_gp, "analysis/plots/tradeoff.gp");

static const struct {
    const char *name, *text;
} scripts[] = {
    {"common", common_gp},     {"footprint", footprint_gp},
    {"latency", latency_gp},   {"lookahead", lookahead_gp},
    {"map", map_gp},           {"overhead", overhead_gp},
    {"requests", requests_gp}, {"timeline", timeline_gp},
    {"tradeoff", tradeoff_gp},
};

enum {
    PORTION = 64 * 1024
};

struct studio {
    const struct plot_order *order;
    size_t done;
    bool failed; /* then the rest are skipped: a killed worker would leave half a file */
};

/* Starts with "./" or "/", so that gnuplot takes it for neither an option nor a command. */
static allocsim_status path_of(const char *folder, const char *part, const char *name,
                               const char *extension, char path[PATH_MAX],
                               struct allocsim_error *error)
{
    int length = snprintf(path, PATH_MAX, "%s%s/%s/%s%s%s", folder[0] == '/' ? "" : "./", folder,
                          part, name, extension[0] ? "." : "", extension);

    if (length < 0 || length >= PATH_MAX)
        return FAIL(error, ALLOCSIM_INVALID, "%.100s: the path is too long", folder);
    return ALLOCSIM_OK;
}

allocsim_status plots_path(const char *folder, const struct figure *figure, const char *format,
                           char path[PATH_MAX], struct allocsim_error *error)
{
    return path_of(folder, "plots", figure->name, format, path, error);
}

size_t plots_script_count(void)
{
    return COUNT_OF(scripts);
}

allocsim_status plots_script_path(const char *folder, size_t script, char path[PATH_MAX],
                                  struct allocsim_error *error)
{
    return path_of(folder, "gnuplot", scripts[script].name, "gp", path, error);
}

static allocsim_status make_folders(const char *folder, const char *part,
                                    struct allocsim_error *error)
{
    char path[PATH_MAX];

    TRY(path_of(folder, part, "", "", path, error));
    return folder_make(path, error);
}

static allocsim_status write_scripts(const struct plot_order *order, struct allocsim_error *error)
{
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        char path[PATH_MAX];
        struct output output;

        TRY(plots_script_path(order->folder, i, path, error));
        TRY(output_open(&output, path, error));
        fputs(scripts[i].text, output.file);
        TRY(output_close(&output, ALLOCSIM_OK, error));
    }
    return ALLOCSIM_OK;
}

typedef ARRAY(char) byte_array;

/* Returns 0 or an errno. */
static int start_program(char *const *arguments, int output, int complaints, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);

    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    if (!failure)
        failure = posix_spawnp(pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Returns 0 or an errno. */
static int read_to_end(int from, byte_array *bytes)
{
    for (;;) {
        if (ARRAY_RESERVE(bytes, PORTION) != ALLOCSIM_OK)
            return ENOMEM;

        ssize_t count = read(from, bytes->items + bytes->count, PORTION);
        if (count == 0 || (count < 0 && errno != EINTR))
            return count ? errno : 0;
        bytes->count += count > 0 ? (size_t)count : 0;
    }
}

/* Returns 0 or an errno, and sets `how` as waitpid does. */
static int run_program(char *const *arguments, byte_array *output, FILE *complaints, int *how)
{
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;

    int unstarted = start_program(arguments, ends[1], fileno(complaints), &pid);
    close(ends[1]);

    int failure = unstarted ? unstarted : read_to_end(ends[0], output);
    close(ends[0]);
    if (!unstarted && waitpid(pid, how, 0) < 0)
        return errno;
    return failure;
}

/* The output is collected here, since gnuplot does not notice a full disk. */
static allocsim_status run_tool(char *const *arguments, byte_array *output,
                                struct allocsim_error *error)
{
    FILE *complaints = tmpfile();
    char line[512] = "no message";
    int how = 0;
    int failure = complaints ? run_program(arguments, output, complaints, &how) : errno;

    if (complaints) {
        rewind(complaints);
        /* gnuplot quotes the command first, and gives the cause last. */
        for (char next[sizeof line]; fgets(next, sizeof next, complaints);)
            if (next[0] != '\n')
                snprintf(line, sizeof line, "%.*s", (int)strcspn(next, "\n"), next);
        fclose(complaints);
    }
    if (failure)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot run %s, which draws the plots: %s",
                    arguments[0], strerror(failure));
    return how ? FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s failed: %s", arguments[0], line)
               : ALLOCSIM_OK;
}

static allocsim_status check_tool(char *name, char *flag, struct allocsim_error *error)
{
    byte_array version = {0};
    allocsim_status status = run_tool((char *[]){name, flag, NULL}, &version, error);

    free(version.items);
    return status;
}

allocsim_status plots_check_gnuplot(struct allocsim_error *error)
{
    return check_tool("gnuplot", "--version", error);
}

static allocsim_status save(const char *path, const char *bytes, size_t size,
                            struct allocsim_error *error)
{
    struct output output;

    TRY(output_open(&output, path, error));
    fwrite(bytes, 1, size, output.file);
    return output_close(&output, ALLOCSIM_OK, error);
}

static allocsim_status draw_into(const struct plot_order *order, const struct figure *figure,
                                 byte_array *both, struct allocsim_error *error)
{
    static const char png_start[] = "\x89PNG\r\n\x1a";
    char path[PATH_MAX];

    TRY(path_of(order->folder, "gnuplot", figure->script, "gp", path, error));
    TRY(run_tool((char *[]){"gnuplot", "-d", "-c", path, NULL}, both, error));

    const char *png =
        both->count ? memmem(both->items, both->count, png_start, strlen(png_start)) : NULL;
    if (!png)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "gnuplot drew no PNG for %s", figure->name);

    size_t svg_size = (size_t)(png - both->items);
    TRY(plots_path(order->folder, figure, "svg", path, error));
    TRY(save(path, both->items, svg_size, error));
    TRY(plots_path(order->folder, figure, "png", path, error));
    return save(path, png, both->count - svg_size, error);
}

/* In a worker, whose environment is its own. */
static allocsim_status draw(void *context, struct job *job)
{
    const struct studio *studio = context;
    const struct figure *figure = &studio->order->figures[job->number];
    byte_array both = {0};

    if (studio->failed)
        return ALLOCSIM_OK;
    if (setenv("DB", studio->order->database, true) || setenv("FORMAT", "svg png", true) ||
        setenv("TRACE", figure->trace, true) || setenv("POLICY", figure->policy, true) ||
        setenv("TIME", figure->time ? figure->time : "", true))
        return ALLOCSIM_NO_HOST_MEMORY;

    allocsim_status status = draw_into(studio->order, figure, &both, &job->error);
    free(both.items);
    return status;
}

static allocsim_status take_drawing(void *context, const struct job *job,
                                    struct allocsim_error *error)
{
    struct studio *studio = context;

    if (job->status != ALLOCSIM_OK && !studio->failed) {
        *error = job->error;
        studio->failed = true;
    }
    return monitor_report(studio->order->monitor, "%zu of %zu plots drawn", ++studio->done,
                          studio->order->count);
}

allocsim_status plots_draw(const struct plot_order *order, struct allocsim_error *error)
{
    struct studio studio = {.order = order};
    struct workers workers = {
        .job_count = order->count,
        .context = &studio,
        .work = draw,
        .done = take_drawing,
    };

    TRY(plots_check_gnuplot(error));
    TRY(check_tool("sqlite3", "-version", error));
    TRY(make_folders(order->folder, "plots", error));
    TRY(make_folders(order->folder, "gnuplot", error));
    TRY(write_scripts(order, error));
    TRY(workers_run(&workers, error));
    return studio.failed ? ALLOCSIM_SYSTEM_ERROR : ALLOCSIM_OK;
}

allocsim_status plots_run_script(FILE *script, const char *path, struct allocsim_error *error)
{
    char name[32];
    char *arguments[] = {"gnuplot", "-d", name, NULL};
    byte_array picture = {0};

    if (fflush(script) != 0 || ferror(script))
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot write a temporary file: %s",
                    strerror(errno));
    snprintf(name, sizeof name, "/dev/fd/%d", fileno(script));

    allocsim_status status = run_tool(arguments, &picture, error);
    if (status == ALLOCSIM_OK)
        status = save(path, picture.items, picture.count, error);
    free(picture.items);
    return status;
}
