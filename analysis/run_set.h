/* The runs of a database, or of a file of `replay --json` lines, in one form. */
#ifndef ANALYSIS_RUN_SET_H
#define ANALYSIS_RUN_SET_H

#include "analysis/database.h"

/*
 * Adds rows to `run_sets (side, pairing_key, name, value)`, one for each figure of each run, and
 * makes that table if need be. A later run replaces an earlier one with its pairing key.
 */
allocsim_status run_set_load(struct database *scratch, const char *side, const char *path,
                             struct allocsim_error *error);

#endif
