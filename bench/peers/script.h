/* A trace as bare calls on one stream, for contenders that know nothing of allocsim. */
#ifndef BENCH_PEERS_SCRIPT_H
#define BENCH_PEERS_SCRIPT_H

#include "bench/peers/contender.h"
#include "traces/trace.h"

/* Sizes are rounded up to `alignment`. Free the script even on failure. */
allocsim_status script_write(struct script *script, const struct trace *trace, uint64_t alignment);
void script_free(struct script *script);

#endif
