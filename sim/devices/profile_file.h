/* Profiles as text. docs/devices.md describes the format. */
#ifndef SIM_DEVICES_PROFILE_FILE_H
#define SIM_DEVICES_PROFILE_FILE_H

#include <stdio.h>

#include "sim/devices/profile.h"

enum {
    PROFILE_FORMAT_VERSION = 1
};

/* As the file spells them. */
extern const char *const cost_names[COST_COUNT];

/* A `path` that names no file may name a profile that we ship, such as "h100". */
allocsim_status profile_read(const char *path, struct profile *profile,
                             struct allocsim_error *error);
allocsim_status profile_read_memory(const void *bytes, size_t size, struct profile *profile,
                                    struct allocsim_error *error);

/* Write errors stay in the stream, for whoever closes it. */
void profile_write(const struct profile *profile, FILE *file);

#endif
