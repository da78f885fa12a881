/* The rows of a run outside `runs`. The caller holds the transaction. */
#ifndef ANALYSIS_STORE_DETAILS_H
#define ANALYSIS_STORE_DETAILS_H

#include "analysis/database.h"
#include "sim/run.h"

allocsim_status store_latency(struct database *database, struct value key,
                              const struct latency_histogram *latency,
                              struct allocsim_error *error);
allocsim_status store_details(struct database *database, struct value key,
                              const struct run_details *details, const struct trace *trace,
                              struct allocsim_error *error);

#endif
