#include "sim/workload.h"

#include <stdlib.h>
#include <string.h>

#include "sim/recording/releases.h"

static bool has_releases(const struct trace *trace)
{
    for (size_t i = 0; trace->driver_calls.count && i < trace->events.count; i++)
        if (event_is_release(&trace->events.items[i]))
            return true;
    return false;
}

/* Gives the view events of its own, which may then be rewritten. */
static allocsim_status copy_events(struct workload *workload)
{
    const struct trace *source = workload->source;
    struct event *events = calloc(source->events.count, sizeof *events);

    if (!events)
        return ALLOCSIM_NO_HOST_MEMORY;
    memcpy(events, source->events.items, source->events.count * sizeof *events);
    workload->trace.events.items = events;
    workload->trace.events.capacity = source->events.count;
    return ALLOCSIM_OK;
}

allocsim_status workload_prepare(struct workload *workload, const struct trace *source,
                                 struct allocsim_error *error)
{
    *workload = (struct workload){.source = source, .trace = *source};
    if (has_releases(source)) {
        TRY(copy_events(workload));
        TRY(releases_lower(&workload->trace));
    }
    if (!trace_has_buffers(source))
        return ALLOCSIM_OK;

    struct workload before = *workload;
    allocsim_status status =
        buffers_lower(&before.trace, &workload->trace, &workload->lowered, error);
    workload_free(&before);
    return status;
}

void workload_free(struct workload *workload)
{
    if (workload->source && workload->trace.events.items != workload->source->events.items)
        free(workload->trace.events.items);
    if (workload->source && workload->trace.requests.items != workload->source->requests.items)
        free(workload->trace.requests.items);
    lowered_free(&workload->lowered);
    *workload = (struct workload){0};
}
