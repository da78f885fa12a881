#include "analysis/plan/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/report/plots.h"
#include "base/embed.h"
#include "base/size.h"

EMBED(packing_gp, "analysis/plots/packing.gp");

enum {
    MOST_DRAWN = 40000
};

struct drawn {
    double area;
    size_t buffer;
};

static const char *format_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    struct text extension = text_of(dot ? dot + 1 : "");

    return text_is(extension, "svg") ? "svg" : text_is(extension, "png") ? "png" : NULL;
}

allocsim_status packing_plot_check(const char *path, struct allocsim_error *error)
{
    if (!format_of(path))
        return FAIL(error, ALLOCSIM_INVALID, "%s: a plot ends in .svg or .png", path);
    return plots_check_gnuplot(error);
}

static int largest_first(const void *a, const void *b)
{
    double first = ((const struct drawn *)a)->area, second = ((const struct drawn *)b)->area;

    return (first < second) - (first > second);
}

static void write_box(FILE *script, struct packing_gap held, uint64_t offset, size_t buffer)
{
    if (held.lower < held.upper && held.from < held.to)
        fprintf(script, "%" PRId64 " %" PRId64 " %" PRIu64 " %" PRIu64 " %zu\n", held.lower,
                held.upper, offset + held.from, offset + held.to, buffer);
}

static void write_buffer(FILE *script, const struct packing *packing, size_t number,
                         uint64_t offset)
{
    const struct packing_buffer *buffer = &packing->buffers.items[number];

    for (uint32_t i = 0; i < packing_period_count(buffer); i++)
        write_box(script, packing_period(packing, buffer, i), offset, number);
}

/* The script gets only numbers, so no text of the user's can become a command. */
static allocsim_status write_boxes(FILE *script, const struct packing *packing,
                                   const uint64_t *offsets)
{
    size_t count = packing->buffers.count;
    struct drawn *drawn = calloc(count + 1, sizeof *drawn);

    if (!drawn)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const struct packing_buffer *buffer = &packing->buffers.items[i];

        drawn[i] = (struct drawn){
            ((double)buffer->upper - (double)buffer->lower) * (double)buffer->size, i};
    }
    array_sort(drawn, count, sizeof *drawn, largest_first);
    fprintf(script, "BUFFERS = %zu; DRAWN = %" PRIu64 "\n$boxes << END\n", count,
            size_min(count, MOST_DRAWN));
    for (size_t i = 0; i < size_min(count, MOST_DRAWN); i++)
        write_buffer(script, packing, drawn[i].buffer, offsets[drawn[i].buffer]);
    fputs("END\n", script);
    free(drawn);
    return ALLOCSIM_OK;
}

allocsim_status packing_plot(const struct packing *packing, const uint64_t *offsets,
                             const struct plan_result *result, const char *path,
                             struct allocsim_error *error)
{
    TRY(packing_plot_check(path, error));

    FILE *script = tmpfile();
    if (!script)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot make a temporary file: %s",
                    strerror(errno));
    fprintf(script, "FORMAT = '%s'; HEIGHT = %" PRIu64 ".0; BOUND = %" PRIu64 ".0\n",
            format_of(path), result->height, result->lower_bound);

    allocsim_status status = write_boxes(script, packing, offsets);
    fputs(packing_gp, script);
    if (status == ALLOCSIM_OK)
        status = plots_run_script(script, path, error);
    fclose(script);
    return status;
}
