/* The one pass over a new trace that hands out slots and fills in its summary. */
#ifndef TRACES_SUMMARY_H
#define TRACES_SUMMARY_H

#include "base/size.h"
#include "traces/trace.h"

allocsim_status trace_summarize(struct trace *trace);

#endif
