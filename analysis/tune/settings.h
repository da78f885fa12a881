/* The values of PYTORCH_CUDA_ALLOC_CONF that `tune` tries. */
#ifndef ANALYSIS_TUNE_SETTINGS_H
#define ANALYSIS_TUNE_SETTINGS_H

#include "base/array.h"
#include "base/error.h"

struct setting {
    char conf[512];
    unsigned option_count;
    bool expandable;
    uint64_t own_limit; /* in bytes, if `conf` holds a memory fraction; else 0 */
};

typedef ARRAY(struct setting) setting_array;

enum {
    SETTING_DEFAULTS,
    SETTING_EXPANDABLE
};

/*
 * Lists the two above first. Garbage collection needs a limit, so it is tried only with a
 * `device_total`, at the fraction of it that `allowed` is.
 */
allocsim_status settings_list(setting_array *settings, uint64_t device_total, uint64_t allowed);

/* A snapshot's own. A memory fraction in it is left out unless there is a `device_total`. */
allocsim_status setting_from_text(struct setting *setting, const char *conf, uint64_t device_total,
                                  struct allocsim_error *error);

/* Whether `whole` has every option of `part`, with the same value. */
bool setting_includes(const struct setting *whole, const struct setting *part);

/* The oldest PyTorch that knows all its options, or NULL if 2.3 does. */
const char *setting_needs(const struct setting *setting);

#endif
