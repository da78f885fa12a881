/* When each request of a trace holds memory: the input of an offline policy. */
#ifndef SIM_LIFETIMES_H
#define SIM_LIFETIMES_H

#include "traces/minimalloc/table.h"

/*
 * One lifetime for each request, in the order of their allocs. A deferred block lasts until its
 * free. Those never freed end after the last event, in that same order. The caller frees the array.
 */
allocsim_status lifetimes_of(const struct trace *trace, uint64_t min_alignment,
                             struct allocsim_lifetime **lifetimes);

/* The same as rows. An ID that the trace uses again becomes ID_2, ID_3 and so on. */
allocsim_status lifetimes_table(const struct trace *trace, struct buffer_table *table,
                                struct allocsim_error *error);

#endif
