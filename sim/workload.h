/* A trace as a policy meets it: what the program did, without what the recorded allocator did. */
#ifndef SIM_WORKLOAD_H
#define SIM_WORKLOAD_H

#include "sim/buffers/lowered.h"

struct workload {
    const struct trace *source;
    /* What replay runs. It shares all that it can with the source: never call trace_free on it. */
    struct trace trace;
    struct lowered lowered; /* what its virtual buffers came to */
};

/* The source must outlast the workload. Free the workload even on failure. */
allocsim_status workload_prepare(struct workload *workload, const struct trace *source,
                                 struct allocsim_error *error);
void workload_free(struct workload *workload);

#endif
