/* All the runs of one trace: made in workers, then reported in the order asked for. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "cli/run_flags.h"

struct batch_options {
    struct run_flags run;
    const char *placements;
    uint64_t jobs;
    bool must_fit;
    bool json;
};

/* A run that fails is reported, and the others go on. */
enum exit_status batch_run(const struct batch_options *options, const char *trace_name,
                           const struct workload *workload);

#endif
