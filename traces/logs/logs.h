/* The readers of other programs' allocation logs. docs/traces.md describes each. */
#ifndef TRACES_LOGS_LOGS_H
#define TRACES_LOGS_LOGS_H

#include "traces/reader.h"

extern const struct reader malloc_lab_reader;
extern const struct reader profiler_reader;
extern const struct reader rmm_reader;

#endif
