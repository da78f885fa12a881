/* Building an allocator for an engine, and running what was built. fuzz/build and fuzz/engine help.
 */
#ifndef CLI_FUZZING_WORKSHOP_H
#define CLI_FUZZING_WORKSHOP_H

#include <limits.h>

#include "cli/flags.h"
#include "cli/fuzzing/finding.h"
#include "fuzz/harness/dossier.h"

/* The caller fills in the first part, and zeroes the rest. */
struct workshop {
    struct operands operands; /* the policy or source, then arguments for the compiler */
    const char *engine;
    const char *folder; /* for the corpus and the findings; NULL for the default */
    uint64_t time_ns, patience_ns, jobs, seed;
    bool json;

    char target[PATH_MAX]; /* the policy or source, without its options */
    bool is_source;
    struct subject plain;  /* as `replay --check` would run it */
    char plugin[PATH_MAX]; /* what `replay -p` takes */
    char default_folder[PATH_MAX];
    char scratch[PATH_MAX];
    uint64_t executions;
    double cpu_seconds;
};

/* Builds and loads the plain policy. `keeps` makes the folder. Close it even on failure. */
allocsim_status workshop_open(struct workshop *workshop, bool keeps, struct allocsim_error *error);
void workshop_close(struct workshop *workshop);

/* "FOLDER/NAME" */
allocsim_status workshop_path(char path[PATH_MAX], const char *folder, const char *name,
                              struct allocsim_error *error);

/* Runs "fuzzer" or "waste" in `folder`. With `found`, the input is in the file "finding" there. */
allocsim_status workshop_search(struct workshop *workshop, const char *program, const char *folder,
                                uint64_t most_bytes, bool *found, struct allocsim_error *error);

/* Has the examiner "judge", "show" or "shrink" the dossier. */
allocsim_status workshop_examine(struct workshop *workshop, const char *action,
                                 struct dossier *dossier, struct allocsim_error *error);

/* Executions for each second of CPU time. */
static inline struct value workshop_speed(const struct workshop *workshop)
{
    double seconds = workshop->cpu_seconds;

    return seconds > 0 ? value_count((uint64_t)((double)workshop->executions / seconds))
                       : NULL_VALUE;
}

/* The start of a file. */
allocsim_status workshop_read_input(const char *path, uint8_t *bytes, size_t room, size_t *size,
                                    struct allocsim_error *error);

#endif
