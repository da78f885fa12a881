/* The memory that a policy holds and no block covers, seen from the device and the answers alone.
 */
#ifndef SIM_METRICS_HOLES_H
#define SIM_METRICS_HOLES_H

#include "sim/replay.h"

struct holes {
    uint64_t bytes;
    uint64_t largest; /* a hole ends where its segment or its mapped pages do */
};

/* Sorts every block and mapping. `steps` says roughly how much work that was. */
allocsim_status holes_measure(const struct replay *replay, struct holes *holes, uint64_t *steps);

#endif
