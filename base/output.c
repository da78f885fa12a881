#include "base/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

static FILE *open_standard_output(void)
{
    int copy = dup(STDOUT_FILENO);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "w");

    if (!file && copy >= 0)
        close(copy);
    return file;
}

static FILE *open_temporary(struct output *output)
{
    if (asprintf(&output->temporary, "%s.%d-%" PRIx64 ".part", output->path, (int)getpid(),
                 clock_ns()) < 0) {
        output->temporary = NULL;
        return NULL;
    }
    return fopen(output->temporary, "wxe");
}

static void release(struct output *output)
{
    free(output->path);
    free(output->temporary);
    *output = (struct output){0};
}

allocsim_status output_open(struct output *output, const char *path, struct allocsim_error *error)
{
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    bool standard = strcmp(path, "-") == 0;
    bool in_place = exists && !S_ISREG(existing.st_mode);

    /* Follow a link, so that the rename replaces its target and not the link. */
    *output = (struct output){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (output->path)
        output->file = standard   ? open_standard_output()
                       : in_place ? fopen(path, "we")
                                  : open_temporary(output);
    if (output->file)
        return ALLOCSIM_OK;
    error_set(error, "%s: cannot write: %s", path, strerror(errno));
    release(output);
    return ALLOCSIM_SYSTEM_ERROR;
}

/* Returns 0 or an errno. */
static int publish(struct output *output)
{
    int failure = 0;

    if (fflush(output->file) != 0 || ferror(output->file) ||
        (output->temporary && fsync(fileno(output->file)) != 0))
        failure = errno ? errno : EIO;
    if (fclose(output->file) != 0 && !failure)
        failure = errno;
    if (!failure && output->temporary && rename(output->temporary, output->path) != 0)
        failure = errno;
    return failure;
}

allocsim_status output_close(struct output *output, allocsim_status status,
                             struct allocsim_error *error)
{
    if (status == ALLOCSIM_OK) {
        int failure = publish(output);

        if (failure)
            status = FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s: cannot write: %s", output->path,
                          strerror(failure));
    } else {
        fclose(output->file);
    }
    if (status != ALLOCSIM_OK && output->temporary)
        unlink(output->temporary);
    release(output);
    return status;
}

allocsim_status output_spare_input(const char *path, const char *input,
                                   struct allocsim_error *error)
{
    struct stat out, in;
    int found = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &in) : stat(input, &in);

    if (found == 0 && S_ISREG(in.st_mode) && stat(path, &out) == 0 && in.st_dev == out.st_dev &&
        in.st_ino == out.st_ino)
        return FAIL(error, ALLOCSIM_INVALID, "%s: the output would replace an input", path);
    return ALLOCSIM_OK;
}
