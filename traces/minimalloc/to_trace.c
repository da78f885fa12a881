#include <stdlib.h>

#include "traces/builder.h"
#include "traces/minimalloc/table.h"

struct moment {
    int64_t time;
    bool starts;
    size_t row;
};

/* At one time, frees come first: a lifetime does not include its end. */
static int by_time(const void *a, const void *b)
{
    const struct moment *first = a, *second = b;

    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    if (first->starts != second->starts)
        return first->starts - second->starts;
    return compare_u64(first->row, second->row);
}

static allocsim_status add_events(const struct packing *packing, struct moment *moments,
                                  uint32_t *requests, struct trace *trace)
{
    size_t count = 0;

    for (size_t row = 0; row < packing->buffers.count; row++) {
        const struct packing_buffer *buffer = &packing->buffers.items[row];

        if (buffer->lower < buffer->upper) {
            moments[count++] = (struct moment){buffer->lower, true, row};
            moments[count++] = (struct moment){buffer->upper, false, row};
        }
    }
    array_sort(moments, count, sizeof *moments, by_time);
    for (size_t i = 0; i < count; i++) {
        size_t row = moments[i].row;
        const struct packing_buffer *buffer = &packing->buffers.items[row];
        struct new_request request = {
            .id = row,
            .size = buffer->size,
            .traits = {.alignment = buffer->alignment & -buffer->alignment}};

        TRY(moments[i].starts ? trace_add_alloc(trace, &request, &requests[row])
                              : trace_add_free(trace, requests[row]));
    }
    return ALLOCSIM_OK;
}

static allocsim_status note_losses(const struct packing *packing, struct trace *trace)
{
    bool pinned = false, oddly_aligned = false, never_alive = false;

    for (size_t row = 0; row < packing->buffers.count; row++) {
        const struct packing_buffer *buffer = &packing->buffers.items[row];

        pinned |= buffer->pin != PACKING_UNPINNED;
        oddly_aligned |= !size_is_power_of_two(buffer->alignment);
        never_alive |= buffer->lower == buffer->upper;
    }
    if (packing->gaps.count)
        TRY(trace_add_note(trace, "as a trace it has no gaps: each buffer is held throughout"));
    if (pinned)
        TRY(trace_add_note(trace, "as a trace it has no offsets: the policy chooses them"));
    if (oddly_aligned)
        TRY(trace_add_note(trace, "as a trace, each alignment is the largest power of two in it"));
    if (never_alive)
        TRY(trace_add_note(trace, "as a trace it leaves out the buffers with empty lifetimes"));
    return ALLOCSIM_OK;
}

allocsim_status buffer_table_to_trace(const struct buffer_table *table, struct trace *trace)
{
    struct moment *moments = calloc(table->rows.count + 1, 2 * sizeof *moments);
    uint32_t *requests = calloc(table->rows.count + 1, sizeof *requests);
    allocsim_status status = moments && requests
                                 ? add_events(&table->packing, moments, requests, trace)
                                 : ALLOCSIM_NO_HOST_MEMORY;

    free(moments);
    free(requests);
    return status == ALLOCSIM_OK ? note_losses(&table->packing, trace) : status;
}
