/* Traces by variants, on all cores, printed in the order asked for. */
#ifndef CLI_SWEEP_H
#define CLI_SWEEP_H

#include "cli/sweep_state.h"
#include "traces/reader.h"

struct sweep {
    struct operands traces;
    variant_array variants;
    bool standard_policies; /* then one that the device cannot run is no error */
    struct read_options reading;
    struct run_flags run;
    uint64_t shard, shard_count;
    uint64_t jobs; /* 0 for one on each core */

    const char *placements;
    const char *database;
    bool rerun, totals_only;
    bool fit; /* search for every run's smallest capacity, however long it takes */
    bool must_fit;
    bool json;
};

/* Runs are dealt to the shards in turn. */
static inline bool sweep_includes(const struct sweep *sweep, size_t trace, size_t variant)
{
    return (trace * sweep->variants.count + variant) % sweep->shard_count == sweep->shard;
}

/* A trace or a run that fails is reported, and the others go on. */
enum exit_status sweep_run(const struct sweep *sweep);

#endif
