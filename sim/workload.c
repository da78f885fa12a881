#include "sim/workload.h"

#include <stdlib.h>

allocsim_status workload_prepare(struct workload *workload, const struct trace *source,
                                 struct allocsim_error *error)
{
    (void)error;
    *workload = (struct workload){.source = source, .trace = *source};
    return ALLOCSIM_OK;
}

void workload_free(struct workload *workload)
{
    if (workload->source && workload->trace.events.items != workload->source->events.items)
        free(workload->trace.events.items);
    *workload = (struct workload){0};
}
