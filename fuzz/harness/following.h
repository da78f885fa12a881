/* A recording, run as `verify` runs it and as `replay -p recorded --check` does. */
#ifndef FUZZ_HARNESS_FOLLOWING_H
#define FUZZ_HARNESS_FOLLOWING_H

#include "traces/trace.h"

/*
 * Turning the trace down is no failure. `exact` says whether every request landed at its recorded
 * address and every recorded call could be made.
 */
allocsim_status follow_recording(const struct trace *trace, bool oldest_segment_first, bool *exact,
                                 struct allocsim_error *error);

#endif
