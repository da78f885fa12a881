/* The search for the PYTORCH_CUDA_ALLOC_CONF under which a trace needs the least memory. */
#ifndef ANALYSIS_TUNE_TUNE_H
#define ANALYSIS_TUNE_TUNE_H

#include "analysis/tune/trials.h"

struct tune_order {
    struct conditions conditions;
    uint64_t device_total; /* 0 if unknown */
    size_t jobs;           /* 0 for one on each core */
    size_t best_count;
    void (*progress)(const char *stage, size_t done, size_t count); /* may be NULL */
};

struct advice {
    struct setting setting;
    struct assessment assessment;
    bool is_present;
};

struct tuning {
    /*
     * Best first. Beside the best few it always has the best that fits both ends of the budget, the
     * best without expandable segments, plain expandable segments, and the present setting.
     */
    ARRAY(struct advice) advice;
    size_t settings_tried;
    /* The present setting fails from the recorded start, but fits in a fresh replay. */
    bool failure_not_reproduced;
};

/* Free `tuning->advice.items`, even on failure. */
allocsim_status tune(const struct tune_order *order, struct tuning *tuning,
                     struct allocsim_error *error);

#endif
