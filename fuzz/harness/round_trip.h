/* What every reader owes: a trace that survives being written as text and read back. */
#ifndef FUZZ_HARNESS_ROUND_TRIP_H
#define FUZZ_HARNESS_ROUND_TRIP_H

#include "traces/trace.h"

allocsim_status check_round_trip(const struct trace *trace, struct allocsim_error *error);

#endif
