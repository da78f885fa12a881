/* The distribution of a policy's own time per call, from a sample of its calls. */
#ifndef SIM_METRICS_LATENCY_H
#define SIM_METRICS_LATENCY_H

#include "base/random.h"
#include "sim/devices/device.h"

enum latency_operation {
    LATENCY_ALLOC,
    LATENCY_FREE,
    LATENCY_OPERATIONS
};

/* Eight buckets to each doubling, up to about a minute. */
enum {
    LATENCY_BUCKETS = 8 * 34
};

struct latency_histogram {
    uint32_t counts[LATENCY_OPERATIONS][LATENCY_BUCKETS];
    uint64_t max_ns;
};

struct latency_sampler {
    struct latency_histogram *histogram;
    double clock_ns; /* the cost of one reading */
    uint64_t mean_gap, countdown;
    struct random random;
    uint64_t start_ns, start_inside_ns, start_calls;
};

/* Takes about a million samples at most. The device must be `timed`. */
void latency_sampler_init(struct latency_sampler *sampler, struct latency_histogram *histogram,
                          uint64_t operations);
void latency_start_sample(struct latency_sampler *sampler, const struct device *device);
void latency_end_sample(struct latency_sampler *sampler, const struct device *device,
                        enum latency_operation operation);

/* These two go around a call of the policy, and accept NULL. */
static inline void latency_begin(struct latency_sampler *sampler, const struct device *device)
{
    if (sampler && --sampler->countdown == 0)
        latency_start_sample(sampler, device);
}

static inline void latency_end(struct latency_sampler *sampler, const struct device *device,
                               enum latency_operation operation)
{
    if (sampler && sampler->countdown == 0)
        latency_end_sample(sampler, device, operation);
}

/* The least time that falls in `bucket`. Accepts LATENCY_BUCKETS, for the last one's end. */
uint64_t latency_bucket_start(size_t bucket);

/* The start of the bucket that holds this fraction of all samples; 0 if there are none. */
uint64_t latency_quantile(const struct latency_histogram *histogram, double fraction);

#endif
