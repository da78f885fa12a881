/* A run: one workload through one policy on one device, in as many passes as its figures need. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "sim/replay.h"

struct run_config {
    const struct workload *workload;
    const struct policy *policy;
    struct device_config device;
    bool check;
    bool thorough; /* see checker_init */
    bool stop_at_failure;
    bool timed;                 /* add the passes that measure the policy's own time */
    struct observer *observers; /* more, for the first pass; the run closes them */
    volatile uint64_t *progress;
};

/* Plain data, so that it can cross from a worker process. */
struct run_result {
    struct replay_totals replay;
    struct device_totals device; /* without the teardown */
    uint64_t first_failure_id;   /* if there are failures */
    uint64_t driver_ns;
    bool driver_measured;
    char device_model[128];
    char broken_rule[32];

    double ns_per_op;
    struct latency_histogram latency;
};

allocsim_status run_execute(const struct run_config *config, struct run_result *result,
                            struct allocsim_error *error);

#endif
