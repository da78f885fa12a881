/* Going through a stopped replay's memory, segment by segment. */
#ifndef ANALYSIS_EXPLAIN_SURVEY_H
#define ANALYSIS_EXPLAIN_SURVEY_H

#include "analysis/explain/explain.h"
#include "base/size.h"

struct held_block {
    const struct slot *slot;
    uint64_t pinned; /* free bytes that it is blamed for */
};

/* Fills in the bytes, the sites and the pictures. `stream`, `pool` and `pieces` must be set. */
allocsim_status survey_memory(const struct replay *replay, struct explanation *explanation);

/* blame.c */
allocsim_status blame_sites(const struct trace *trace, const struct held_block *blocks,
                            size_t count, struct explanation *explanation);

#endif
