#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "traces/spool/reader.h"
#include "traces/text/format.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

struct process {
    unsigned long id;
    struct recording recording;
};

struct capture {
    const char *out, *cupti;
    struct call *call;
    char folder[PATH_MAX];
    ARRAY(struct process) processes;
    uint64_t managed, graph, arrays;
};

static allocsim_status system_failure(const char *what, struct allocsim_error *error)
{
    return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s: %s", what, strerror(errno));
}

static allocsim_status prepare(struct capture *capture, struct allocsim_error *error)
{
    const char *taken = getenv(INJECTION_VARIABLE);
    char path[PATH_MAX];

    if (!capture->out || output_is_standard(capture->out))
        return FAIL(error, ALLOCSIM_INVALID, "name the trace's file with -o OUT");
    TRY(call_check_output(capture->call, capture->out, FILE_TEXT_TRACE, error));
    if (taken && taken[0])
        return FAIL(error, ALLOCSIM_INVALID,
                    "CUPTI allows one subscriber, and " INJECTION_VARIABLE " already names %s",
                    taken);
    if (capture->cupti && (!realpath(capture->cupti, path) || setenv(CUPTI_VARIABLE, path, true)))
        return system_failure(capture->cupti, error);
    TRY(own_file_find("liballocsim-record.so", path, error));
    if (setenv(INJECTION_VARIABLE, path, true))
        return system_failure(INJECTION_VARIABLE, error);

    TRY(folder_make_temporary(capture->folder, error));
    return setenv(SPOOL_FOLDER_VARIABLE, capture->folder, true) ? ALLOCSIM_NO_HOST_MEMORY
                                                                : ALLOCSIM_OK;
}

static allocsim_status read_failure(const char *path, struct allocsim_error *error)
{
    FILE *file = fopen(path, "re");

    if (!file || !fgets(error->message, sizeof error->message, file))
        error_set(error, "the recording failed; is the temporary folder full?");
    if (file)
        fclose(file);
    return ALLOCSIM_SYSTEM_ERROR;
}

static allocsim_status take_spool(struct capture *capture, const char *path, const char *name,
                                  struct allocsim_error *error)
{
    unsigned long id = strtoul(name, NULL, 10);

    if (strstr(name, SPOOL_FAILURE_ENDING))
        return error_context(error, read_failure(path, error), "process %lu", id);
    TRY(ARRAY_PUSH(&capture->processes, (struct process){.id = id}));

    struct recording *recording = &capture->processes.items[capture->processes.count - 1].recording;
    allocsim_status status = spool_read(path, recording, error);
    if (status != ALLOCSIM_OK)
        recording_free(recording);
    capture->managed += recording->managed;
    capture->graph += recording->graph;
    capture->arrays += recording->arrays;
    if (recording->stopped)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR,
                    "process %lu: CUPTI stopped after its fatal error %" PRIu64
                    ", so the trace ends there",
                    id, recording->stop_code);
    return status;
}

/* Reads and removes every spool. One that failed does not cost the others. */
static allocsim_status collect(struct capture *capture, struct allocsim_error *error)
{
    DIR *folder = opendir(capture->folder);
    allocsim_status status = ALLOCSIM_OK;

    if (!folder)
        return system_failure(capture->folder, error);
    for (const struct dirent *file; (file = readdir(folder));) {
        char path[sizeof capture->folder + sizeof file->d_name];
        struct allocsim_error cause = {""};

        if (file->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, "%s/%s", capture->folder, file->d_name);

        allocsim_status taken = take_spool(capture, path, file->d_name, &cause);
        if (taken != ALLOCSIM_OK) {
            status = taken;
            *error = cause;
        }
        unlink(path);
    }
    closedir(folder);
    rmdir(capture->folder);
    return status;
}

static const struct device_trace *busiest_trace(const struct capture *capture)
{
    const struct device_trace *busiest = NULL;

    for (size_t i = 0; i < capture->processes.count; i++) {
        const struct recording *recording = &capture->processes.items[i].recording;

        for (size_t j = 0; j < recording->traces.count; j++)
            if (!busiest ||
                recording->traces.items[j].trace.events.count > busiest->trace.events.count)
                busiest = &recording->traces.items[j];
    }
    return busiest;
}

/* "run.trace.zst" gives "run.pid42.gpu1.trace.zst". A process that execs has an ID twice. */
static allocsim_status name_sibling(const struct capture *capture, size_t process, uint32_t device,
                                    char **path)
{
    const struct process *processes = capture->processes.items;
    const char *slash = strrchr(capture->out, '/'), *name = slash ? slash + 1 : capture->out;
    const char *extension = strchrnul(name + 1, '.');
    char repeat[24] = "";

    for (size_t earlier = 0; earlier < process; earlier++)
        if (processes[earlier].id == processes[process].id)
            snprintf(repeat, sizeof repeat, "-%zu", process);
    return asprintf(path, "%.*s.pid%lu%s.gpu%u%s", (int)(extension - capture->out), capture->out,
                    processes[process].id, repeat, device, extension) < 0
               ? ALLOCSIM_NO_HOST_MEMORY
               : ALLOCSIM_OK;
}

/* The command may have run for hours, so a disk that has filled must not cost the trace. */
static allocsim_status save_or_rescue(const struct trace *trace, const char *path,
                                      struct answer *answer, struct allocsim_error *error)
{
    allocsim_status status = trace_save(trace, path, &answer->monitor, error);
    struct allocsim_error ignored;
    char folder[PATH_MAX], spare[PATH_MAX + 16];

    if (status == ALLOCSIM_OK || status == ALLOCSIM_CANCELLED ||
        folder_make_temporary(folder, &ignored) != ALLOCSIM_OK)
        return status;
    snprintf(spare, sizeof spare, "%s/run.trace.zst", folder);
    if (trace_save(trace, spare, &answer->monitor, &ignored) == ALLOCSIM_OK)
        answer_say(answer, PART_NOTE, "wrote %s in place of %s", spare, path);
    else
        rmdir(folder);
    return status;
}

static allocsim_status save(const struct capture *capture, const struct process *process,
                            const struct device_trace *recorded, const char *path,
                            struct allocsim_error *error)
{
    const struct trace_summary *summary = &recorded->trace.summary;
    const struct named_value values[] = {
        {"trace", value_text(path)},
        {"process", value_count(process->id)},
        {"gpu", value_count(recorded->device)},
        {"allocs", value_count(summary->allocs)},
        {"ooms", value_count(summary->ooms)},
        {"peak_requested", value_bytes(summary->peak_requested)},
        {"managed_allocs", value_count(process->recording.managed)},
        {"graph_allocs", value_count(process->recording.graph)},
        {"array_allocs", value_count(process->recording.arrays)},
    };

    TRY(save_or_rescue(&recorded->trace, path, &capture->call->answer, error));
    node_add_all(answer_add_result(&capture->call->answer), values, COUNT_OF(values));
    if (!capture->call->json)
        answer_say(&capture->call->answer, PART_NOTE,
                   "wrote %s: process %lu, GPU %u, %" PRIu64 " allocations, peak %s", path,
                   process->id, recorded->device, summary->allocs,
                   size_format(summary->peak_requested).text);
    return ALLOCSIM_OK;
}

/* One that fails does not cost the others. */
static allocsim_status save_all(const struct capture *capture, struct allocsim_error *error)
{
    const struct device_trace *busiest = busiest_trace(capture);
    allocsim_status outcome = ALLOCSIM_OK;

    for (size_t i = 0; i < capture->processes.count; i++) {
        const struct process *process = &capture->processes.items[i];

        for (size_t j = 0; j < process->recording.traces.count; j++) {
            const struct device_trace *recorded = &process->recording.traces.items[j];
            char *sibling = NULL;

            if (recorded != busiest)
                TRY(name_sibling(capture, i, recorded->device, &sibling));

            allocsim_status status =
                save(capture, process, recorded, sibling ? sibling : capture->out, error);
            free(sibling);
            if (status == ALLOCSIM_CANCELLED)
                return status;
            if (status != ALLOCSIM_OK)
                outcome = status;
        }
    }
    return outcome;
}

static allocsim_status record(struct capture *capture, const char *const *command, int *exit_status,
                              struct allocsim_error *error)
{
    TRY(prepare(capture, error));

    allocsim_status status = child_run(command, exit_status, error);
    allocsim_status collected = collect(capture, error);
    TRY(status);
    TRY(save_all(capture, error));
    if (capture->managed || capture->graph)
        answer_say(&capture->call->answer, PART_NOTE,
                   "%" PRIu64 " managed and %" PRIu64 " graph allocations are in no trace",
                   capture->managed, capture->graph);
    if (capture->arrays)
        answer_say(&capture->call->answer, PART_NOTE, "%" PRIu64 " CUDA arrays are in no trace",
                   capture->arrays);
    TRY(collected);
    if (!busiest_trace(capture))
        return FAIL(error, ALLOCSIM_INVALID, "the recording is empty: %s %s", command[0],
                    capture->processes.count ? "allocated no device memory" : "never started CUDA");
    return ALLOCSIM_OK;
}

static allocsim_status run(struct call *call, struct allocsim_error *error)
{
    struct capture capture = {.call = call};
    struct flags flags = {0};
    int exit_status = 0;

    FLAG(&flags, .name = "output", .letter = 'o', .value_name = "OUT", .text = &capture.out,
         .help = "the busiest process and GPU; the others get names made from it");
    FLAG(&flags, .name = "cupti", .value_name = "FILE", .text = &capture.cupti,
         .help = "libcupti.so, if it is not on the library path or in /usr/local/cuda");

    flags_add_force(&flags, call);
    TRY(flags_parse(&flags, call, 1, SIZE_MAX, error));
    allocsim_status status = record(&capture, call->operands.items, &exit_status, error);
    for (size_t i = 0; i < capture.processes.count; i++)
        recording_free(&capture.processes.items[i].recording);
    free(capture.processes.items);
    pass_on_exit_status(exit_status);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "-- COMMAND...",
    .summary = "Record the device allocations of any CUDA program",
    .example = "record -o run.trace.zst -- python train.py",
    .run = run,
};
