/* The sizes and lifetimes of a trace's requests, whatever policy serves them. */
#ifndef SIM_METRICS_CENSUS_H
#define SIM_METRICS_CENSUS_H

#include "traces/trace.h"

enum {
    CENSUS_SIZES = 64,
    CENSUS_NEVER_FREED = 32,
    CENSUS_LIFETIMES
};

struct census {
    /* By log2 of the size and of the events from alloc to free. Empty requests are left out. */
    uint32_t requests[CENSUS_SIZES][CENSUS_LIFETIMES];
    size_t peak_event; /* the first at which most bytes are requested */
};

allocsim_status census_take(const struct trace *trace, struct census *census);

#endif
