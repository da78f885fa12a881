/* Opening a results database: telling ours from others, and bringing an older one up to date. */
#ifndef ANALYSIS_SCHEMA_H
#define ANALYSIS_SCHEMA_H

#include "analysis/database.h"

/* The tables that hold a run, with `runs` first and NULL last. */
extern const char *const schema_tables[];

/*
 * A file that is not ours, or is of a newer version, is refused before SQLite sees it. Without
 * `create`, so is a missing one. A NULL path opens a new one in memory. Close it even on failure.
 */
allocsim_status schema_open(struct database *database, const char *path, bool create,
                            struct allocsim_error *error);

/* Whether the file starts as an SQLite database does, ours or not. */
bool schema_is_sqlite(const char *path);

#endif
