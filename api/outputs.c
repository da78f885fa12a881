/*
 * A command replaces only a file of the format that it writes. Otherwise a pattern that matches two
 * snapshots, given to `convert`, would cost the user the second.
 */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/command.h"
#include "base/files.h"
#include "traces/minimalloc/table.h"

enum {
    HEAD_SIZE = 64 * 1024
};

/* Past blank lines and comments. */
static struct text first_line(struct text head)
{
    struct text line = {head.start, 0};

    while (head.length && (line.length == 0 || line.start[0] == '#')) {
        text_take_line(&head, &line);
        line = text_trim(line);
    }
    return line;
}

static bool starts_with(struct text head, const char *prefix)
{
    struct text line = first_line(head);

    return text_take_prefix(&line, prefix);
}

static bool holds(struct text head, const char *part)
{
    return text_after(head, part).start != NULL;
}

/* One that was typed may lack the header. Then it is one if its first line reads as a trace. */
static bool is_text_trace(struct text head)
{
    struct text line = first_line(head);
    struct allocsim_error ignored;
    struct trace trace;

    if (starts_with(head, "allocsim-trace"))
        return true;
    if (line.length == 0 || line.start[0] == '#' ||
        trace_read_memory(line.start, line.length, &(struct read_options){0}, &trace, &ignored) !=
            ALLOCSIM_OK)
        return false;

    bool is_text = strcmp(trace.format, "text") == 0;
    trace_free(&trace);
    return is_text;
}

static bool is_buffer_table(struct text head)
{
    return minimalloc_reader.recognises(head);
}

static bool is_placements(struct text head)
{
    return starts_with(head, "id,segment,offset,size");
}

static bool is_profile(struct text head)
{
    return starts_with(head, "allocsim-profile");
}

/* PyTorch writes pages too, which hold a snapshot, and a user's page may well name allocsim. */
static bool is_own_page(struct text head)
{
    head.length = size_min(head.length, KIB);
    return starts_with(head, "<!doctype html") && holds(head, "allocsim") &&
           holds(head, "content=\"default-src 'none';");
}

static bool is_picture(struct text head)
{
    return starts_with(head, "\x89PNG") ||
           ((starts_with(head, "<?xml") || starts_with(head, "<svg")) && holds(head, "<svg"));
}

/* common.gp, or one that loads it as allocsim's do. */
static bool is_own_plot_script(struct text head)
{
    return holds(head, "DB=results/allocsim.db") || holds(head, ")].\"common.gp\"");
}

static bool ends_in_count(struct text line)
{
    const char *blank = memrchr(line.start, ' ', line.length);
    struct text count =
        blank ? (struct text){blank + 1, (size_t)(line.start + line.length - blank - 1)} : line;

    return blank && text_take_digits(&count).length && count.length == 0;
}

/* "FILE:LINE (FUNCTION);... BYTES" on each line. The head may end within one. */
static bool is_folded_stacks(struct text head)
{
    struct text line;

    for (struct text rest = head; text_take_line(&rest, &line) && rest.length;)
        if (!ends_in_count(line))
            return false;
    return (holds(head, ";") || holds(head, "(")) && ends_in_count(first_line(head)) &&
           !is_text_trace(head) && !is_profile(head);
}

static const struct {
    const char *name;
    bool (*recognises)(struct text head);
} formats[] = {
    [FILE_TEXT_TRACE] = {"a text trace", is_text_trace},
    [FILE_BUFFERS] = {"a MiniMalloc CSV", is_buffer_table},
    [FILE_PLACEMENTS] = {"a CSV of placements", is_placements},
    [FILE_PROFILE] = {"a device profile", is_profile},
    [FILE_PAGE] = {"a page by allocsim", is_own_page},
    [FILE_PICTURE] = {"a picture", is_picture},
    [FILE_PLOT_SCRIPT] = {"a gnuplot script by allocsim", is_own_plot_script},
    [FILE_FOLDED_STACKS] = {"a file of folded stacks", is_folded_stacks},
};

/* Only at its end does a zip show whether it holds other files too. */
static allocsim_status check_zip(struct source *source, const char *path,
                                 struct allocsim_error *error)
{
    const char *extension = strrchr(path, '.');

    source_set_watch(source, (struct source_watch){.max_unpacked = UINT64_MAX});
    while (extension && text_is(text_of(extension), ".zip") && !source->exhausted) {
        source->next = source->end;
        TRY(source_fill(source, 1, error));
    }
    return ALLOCSIM_OK;
}

allocsim_status call_check_output(const struct call *call, const char *path,
                                  enum file_format format, struct allocsim_error *error)
{
    struct source source;
    struct stat about;

    if (!path)
        return ALLOCSIM_OK;
    TRY(output_check_writable(path, error));
    if (call->force || output_is_standard(path) || stat(path, &about) != 0 ||
        !S_ISREG(about.st_mode) || about.st_size == 0)
        return ALLOCSIM_OK;
    if (access(path, W_OK) != 0)
        return FAIL(error, ALLOCSIM_INVALID,
                    "%s: cannot write over a read-only file; --force allows that", path);

    allocsim_status status = source_open(&source, path, error);
    if (status == ALLOCSIM_OK)
        status = source_fill(&source, HEAD_SIZE, error);

    bool matches = status == ALLOCSIM_OK && formats[format].recognises(source_unread(&source));
    if (matches)
        status = check_zip(&source, path, error);
    source_close(&source);
    if ((matches && status == ALLOCSIM_OK) || status == ALLOCSIM_NO_HOST_MEMORY)
        return status;
    return FAIL(error, ALLOCSIM_INVALID,
                "%s: cannot write over a file that is not %s; --force allows that", path,
                formats[format].name);
}
