/* Picking one device from a file that holds several. */
#ifndef TRACES_DEVICE_CHOICE_H
#define TRACES_DEVICE_CHOICE_H

#include "traces/trace.h"

/* GPUs go by their ordinal, and the CPU comes after them. */
enum {
    MAX_GPUS = 1024,
    DEVICE_CPU = MAX_GPUS,
    DEVICE_COUNT
};

struct device_use {
    uint64_t events;
    uint64_t bytes; /* breaks ties */
};

allocsim_status device_check_ordinal(uint64_t ordinal, struct allocsim_error *error);

/*
 * `wanted` is "N", "cuda:N" or "cpu". NULL takes the busiest GPU, else the CPU, and says so in a
 * note if there was a choice.
 */
allocsim_status device_choose(const struct device_use use[DEVICE_COUNT], const char *wanted,
                              struct trace *trace, size_t *chosen, struct allocsim_error *error);

#endif
