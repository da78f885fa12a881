/* Output files that appear whole or not at all. */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include <stdio.h>

#include "base/error.h"

struct output {
    FILE *file; /* write errors surface in output_close */
    char *path;
    char *temporary; /* NULL when writing straight to a pipe, a device or "-" */
    bool unnamed;    /* it gets the temporary name only once it is whole */
};

bool output_is_standard(const char *path);

allocsim_status output_open(struct output *output, const char *path, struct allocsim_error *error);

/* Publishes the file if `status` is success, and otherwise removes it. Returns the final status. */
allocsim_status output_close(struct output *output, allocsim_status status,
                             struct allocsim_error *error);

/* Fails if `path` and `input` name one file. */
allocsim_status output_spare_input(const char *path, const char *input,
                                   struct allocsim_error *error);

#endif
