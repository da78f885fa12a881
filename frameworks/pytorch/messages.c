/*
 * PyTorch's out-of-memory messages, for CUDA, HIP and XPU alike, and memory_summary().
 *
 * A pasted message has been wrapped, boxed or coloured on its way. So it is searched in lower case,
 * without blanks, line endings, colours or anything but ASCII.
 */
#include "frameworks/messages.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_OPENING = 32,  /* the request's size, and the device */
    LONGEST_MESSAGE = 8192 /* it lists every process on the device */
};

static struct text squeeze(struct text log, char *out)
{
    size_t length = 0;

    for (size_t i = 0; i < log.length; i++) {
        unsigned char byte = (unsigned char)log.start[i];

        if (byte == '\x1b')
            while (i + 1 < log.length && !isalpha((unsigned char)log.start[++i]))
                ;
        else if (byte == '\\' && i + 1 < log.length && log.start[i + 1] == 'n')
            i++; /* a line ending within JSON or a repr */
        else if (byte > ' ' && byte <= '~')
            out[length++] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    return (struct text){out, length};
}

static struct figure either(struct figure first, struct figure second)
{
    return first.is_known ? first : second;
}

static struct figure sum(struct figure a, struct figure b)
{
    return (struct figure){a.is_known && b.is_known, size_saturate((wide_size)a.value + b.value)};
}

/* In a container no process has the job's own number, so the job is among those listed. */
static void read_processes(struct text message, struct oom_report *report)
{
    report->process = figure_at(text_after(message, "thisprocesshas"));
    /* Where the driver does not know, as under WSL, it prints 2^64 bytes. */
    report->process.is_known &= report->process.value <= report->device_total.value;
    for (struct text rest = message;
         report->process.is_known && (rest = text_after(rest, "process")).start;)
        if (text_take_digits(&rest).length && text_take_prefix(&rest, "has"))
            report->others = sum(figure_of(report->others.value), figure_at(rest));
}

/* From 2.1 on: "GPU 0 has a total capacity of ... of which ... is free." */
static void read_long_wording(struct text message, struct oom_report *report)
{
    struct figure allocated = figure_before(message, "isallocatedbypytorch");

    report->device_total = either(figure_at(text_after(message, "totalcapacityof")),
                                  figure_at(text_after(message, "totalcapactyof")));
    report->device_free = figure_before(message, "isfree");
    report->reserved = sum(allocated, figure_before(message, "isreservedbypytorch"));
    /* What the message calls allocated in private pools is their free blocks. */
    report->private_free = figure_before(message, "allocatedinprivatepools");
    report->live = allocated;
    report->live.value -= size_min(allocated.value, report->private_free.value);
    read_processes(message, report);
}

/* Up to 2.0: "(GPU 0; ... total capacity; ... already allocated; ... free; ... reserved ...)". */
static void read_short_wording(struct text message, struct oom_report *report)
{
    report->device_total = figure_before(message, "totalcapacity");
    report->live = figure_before(message, "alreadyallocated");
    report->device_free = figure_before(message, "free;");
    report->reserved = either(figure_before(message, "reservedintotal"),
                              sum(report->live, figure_before(message, "cached)")));
}

static void read_refusal(struct text message, struct oom_report *report)
{
    struct text opening = {message.start, size_min(message.length, LONGEST_OPENING)};

    text_take_prefix(&opening, "morethan");
    report->request = figure_at(opening);
    report->device = figure_at(text_after(opening, "gpu"));
    report->is_of_host = text_after(opening, "bytes.").start && !text_after(opening, "gpu").start;
    report->limit = figure_before(message, "allowed;");
    if (text_after(message, "alreadyallocated").start)
        read_short_wording(message, report);
    else
        read_long_wording(message, report);
}

/* With backend:cudaMallocAsync. The driver's pool does not say what it has reserved. */
static void read_async_refusal(struct text message, struct oom_report *report)
{
    report->live = figure_at(message);
    report->request = figure_at(text_after(message, "requested:"));
    report->device_total = figure_at(text_after(message, "devicelimit:"));
    report->device_free = figure_at(text_after(message, "(accordingtocuda):"));
    report->limit = figure_at(text_after(message, "memoryfraction):"));
    report->limit.is_known &= report->limit.value < report->device_total.value;
}

/* A launcher often repeats the start of a message, so the last whole one is taken. */
static void read_refusals(struct text log, const char *opening,
                          void (*read)(struct text message, struct oom_report *report),
                          struct oom_report *report)
{
    for (struct text rest = log; (rest = text_after(rest, opening)).start;) {
        struct oom_report one = {REPORT_REFUSAL, report->rules, .refusals = report->refusals + 1};

        read(
            text_before((struct text){rest.start, size_min(rest.length, LONGEST_MESSAGE)}, opening),
            &one);
        if (one.request.is_known && (one.live.is_known || !report->live.is_known))
            *report = one;
    }
}

/* The columns are the current value, and then the peak. */
static void read_row(struct text summary, const char *title, struct figure *now,
                     struct figure *peak)
{
    struct text row = text_after(summary, title);

    *now = figure_at(row);
    *peak = figure_at(text_after(row, "|"));
}

static void read_summary(struct text summary, struct oom_report *report)
{
    report->device = figure_at(summary);
    report->refusals = figure_at(text_after(summary, "ooms:")).value;
    read_row(summary, "|allocatedmemory|", &report->live, &report->peak_live);
    read_row(summary, "|gpureservedmemory|", &report->reserved, &report->peak_reserved);
    if (report->peak_live.is_known && report->peak_reserved.is_known)
        report->kind = REPORT_SUMMARY;
}

static void read_without_figures(struct text log, struct oom_report *report)
{
    static const struct {
        const char *words;
        enum report_kind kind;
    } errors[] = {
        {"cudaerror:outofmemory", REPORT_DRIVER},
        {"hiperror:outofmemory", REPORT_DRIVER},
        {"drivererror:outofmemory", REPORT_DRIVER},
        {"runtimeerror(2):outofmemory", REPORT_DRIVER},
        {"tritonerror[cuda]:outofmemory", REPORT_DRIVER},
        {"cudafailure'outofmemory'", REPORT_DRIVER}, /* NCCL's, in two wordings */
        {"cudafailure2'outofmemory'", REPORT_DRIVER},
        {"blas_status_alloc_failed", REPORT_DRIVER},
        {"cudnn_status_alloc_failed", REPORT_DRIVER},
        {"error:cudaoutofmemory", REPORT_REFUSAL},
        {"error:allocationondevice", REPORT_REFUSAL},
    };

    for (size_t i = 0; i < COUNT_OF(errors) && report->kind == REPORT_NONE; i++)
        if (text_after(log, errors[i].words).start)
            *report = (struct oom_report){errors[i].kind, report->rules, .refusals = 1};
}

#define SPLIT_SIZE "_ALLOC_CONF=max_split_size_mb:128"
#define EXPANDABLE "_ALLOC_CONF=expandable_segments:True"
#define CANNOT_EXPAND "Try PYTORCH_CUDA" SPLIT_SIZE ". This platform ignores expandable_segments."

/* An option that PyTorch does not know stops it at start, and some platforms ignore one. */
static const char *advise(struct text log)
{
    static const struct {
        const char *sign, *advice;
    } installations[] = {
        {"unallocated.allocsim:",
         "PyTorch's settings do not reach allocsim's policy. Replay a snapshot to try others."},
        {"expandable_segments:memorymappingfailed",
         "Expandable segments are on already, so a setting is unlikely to gain much."},
        {"xpuoutofmemory", "Try PYTORCH" EXPANDABLE ", if your release has that for XPU."},
        {"npuoutofmemory", "Try PYTORCH_NPU" EXPANDABLE "."},
        {"hipoutofmemory",
         "Try PYTORCH_HIP" SPLIT_SIZE ". ROCm ignores expandable_segments before PyTorch 2.12."},
        {"alreadyallocated;",
         "Try PYTORCH_CUDA" SPLIT_SIZE "; it needs PyTorch 1.10. This message is from 2.0 or "
         "older, which has no expandable_segments."},
        {"expandable_segmentsnotsupported", CANNOT_EXPAND},
        {"\\site-packages\\", CANNOT_EXPAND},
    };

    for (size_t i = 0; i < COUNT_OF(installations); i++)
        if (text_after(log, installations[i].sign).start)
            return installations[i].advice;
    return "Try PYTORCH_CUDA" EXPANDABLE "; it needs PyTorch 2.1, and has no effect on Windows.";
}

static void read_squeezed(struct text log, struct oom_report *report)
{
    read_refusals(log, "triedtoallocate", read_refusal, report);
    read_refusals(log, "currentlyallocated:", read_async_refusal, report);
    if (report->kind == REPORT_NONE)
        read_summary(text_after_last(log, "memorysummary,deviceid"), report);
    read_without_figures(log, report);
    report->against_fragmentation = advise(log);
}

static allocsim_status read_log(struct text log, struct oom_report *report)
{
    char *room = malloc(log.length + 1);

    if (!room)
        return ALLOCSIM_NO_HOST_MEMORY;
    read_squeezed(squeeze(log, room), report);
    free(room);
    return ALLOCSIM_OK;
}

const struct message_rules pytorch_messages = {
    .name = "pytorch",
    .read = read_log,
    .against_limit = "The limit is the job's own, from set_per_process_memory_fraction.",
    .why_no_usage =
        "the text lacks the figures that the allocator for CUDA prints after the request. It was "
        "cut short, as PyTorch 2.3 itself does, or is from another allocator, such as MPS.",
    .how_to_record =
        "To record a snapshot next time (PyTorch 2.1 or later), for 'allocsim explain oom.pickle':",
    .recording_lines =
        (const char *const[]){
            "torch.cuda.memory._record_memory_history(max_entries=1_000_000, stacks=\"python\")",
            "try:", "    main()  # builds the model, and runs it",
            "except torch.cuda.OutOfMemoryError:",
            "    torch.cuda.memory._dump_snapshot(\"oom.pickle\")", "    raise", NULL},
};
