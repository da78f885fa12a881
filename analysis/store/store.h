/* Runs in a results database. Each is stored in one transaction, so it is there whole or not at
 * all. */
#ifndef ANALYSIS_STORE_STORE_H
#define ANALYSIS_STORE_STORE_H

#include "analysis/store/database.h"
#include "sim/runs/row.h"
#include "sim/runs/run.h"

/* Opening a results database: telling ours from others, and bringing an older one up to date. */

/* The tables that hold a run, with `runs` first and NULL last. */
extern const char *const schema_tables[];

/*
 * A file that is not ours, or is of a newer version, is refused before SQLite sees it. Without
 * `create`, so is a missing one. A NULL path opens a new one in memory. Close it even on failure.
 */
allocsim_status schema_open(struct database *database, const char *path, bool create,
                            const struct monitor *monitor, struct allocsim_error *error);

/* Whether the file starts as an SQLite database does, ours or not. */
bool schema_is_sqlite(const char *path);
/* Whether runs could be stored there, which needs a journal beside the file too. */
allocsim_status schema_check_writable(const char *path, struct allocsim_error *error);

struct finished_run {
    const struct run_row *row;
    const struct latency_histogram *latency;
    const struct run_details *details; /* NULL stores the row and the latencies alone */
    const struct trace *trace;         /* that the details refer to */
};

/* Replaces a run with the same key. */
allocsim_status store_add(struct database *database, const struct finished_run *run,
                          struct allocsim_error *error);

/* What the stored run must have, beside its key, to stand for a new one. */
struct store_needs {
    bool checked, details, min_capacity;
};

/*
 * Replaces the figures in `row` by those stored under its key. The names of the trace and the
 * policy stay, and the pairing key, which is the file's own. If there is no such run, `row` is left
 * with no values.
 */
allocsim_status store_recall(struct database *database, struct run_row *row,
                             struct store_needs needs, struct allocsim_error *error);

/*
 * A run is superseded once the same request is stored under a new key, as after an upgrade that
 * changed the default device, a policy's defaults or how a recording is read.
 */
allocsim_status store_count_superseded(struct database *database, uint64_t *count,
                                       struct allocsim_error *error);
/* Only for a scratch copy: what a user stored is kept. */
allocsim_status store_drop_superseded(struct database *database, struct allocsim_error *error);

struct merge_counts {
    uint64_t added, present;
};

/*
 * Copies, in one transaction, the runs whose keys are not yet there. schema_open must have accepted
 * the database at `path`.
 */
allocsim_status store_merge(struct database *database, const char *path,
                            struct merge_counts *counts, struct allocsim_error *error);

/* The rows of a run outside `runs`. The caller holds the transaction. */

allocsim_status store_latency(struct database *database, struct value key,
                              const struct latency_histogram *latency,
                              struct allocsim_error *error);
allocsim_status store_details(struct database *database, struct value key,
                              const struct run_details *details, const struct trace *trace,
                              struct allocsim_error *error);

#endif
