/* The tables that lead a report. Each row arrives with headings for people as its names. */
#ifndef ANALYSIS_REPORT_RANKINGS_H
#define ANALYSIS_REPORT_RANKINGS_H

#include "analysis/database.h"

struct ranking_reader {
    record_visitor *visit;
    void *context;
    uint64_t most_rows;
};

/* Policies over all traces, best first. */
allocsim_status ranking_overall(struct database *database, struct ranking_reader *reader,
                                struct allocsim_error *error);
/* The runs of one trace, best first. */
allocsim_status ranking_of_trace(struct database *database, const char *trace_hash,
                                 struct ranking_reader *reader, struct allocsim_error *error);

/* Up to three online policies that are best in some way: rows of policy_summary, with a `title`. */
allocsim_status ranking_leaders(struct database *database, record_visitor *visit, void *context,
                                struct allocsim_error *error);

#endif
