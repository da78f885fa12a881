#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define OWN_DESCRIPTORS "/proc/self/fd"

static FILE *stream_of(int descriptor)
{
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");

    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

/*
 * The file has no name until it is whole, so that even a killed process leaves nothing behind.
 * NFS and a few other file systems cannot do that, and there it has the temporary name throughout.
 */
static FILE *open_temporary(struct output *output, const struct stat *replaced)
{
    const char *slash = strrchr(output->path, '/');
    int folder = slash ? (int)(slash + 1 - output->path) : 0;
    char *temporary;

    if (asprintf(&temporary, "%.*s.allocsim-%d-%" PRIx64 ".part", folder, output->path,
                 (int)getpid(), clock_ns()) < 0)
        return NULL;
    output->temporary = temporary;

    char here[PATH_MAX];
    mode_t mode = replaced ? replaced->st_mode & ACCESSPERMS : DEFFILEMODE;
    snprintf(here, sizeof here, "%.*s.", folder, output->path);

    int descriptor = access(OWN_DESCRIPTORS, X_OK) == 0
                         ? open(here, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                         : -1;
    output->unnamed = descriptor >= 0;
    if (!output->unnamed)
        descriptor = open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    return stream_of(descriptor);
}

static int give_name(const struct output *output)
{
    char link[48];

    snprintf(link, sizeof link, OWN_DESCRIPTORS "/%d", fileno(output->file));
    return linkat(AT_FDCWD, link, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW);
}

bool output_is_standard(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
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
    bool standard = output_is_standard(path);
    bool exists = !standard && stat(path, &existing) == 0;
    bool in_place = exists && !S_ISREG(existing.st_mode);

    /* Follow a link, so that the rename replaces its target and not the link. */
    *output = (struct output){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (output->path)
        output->file = standard   ? stream_of(dup(STDOUT_FILENO))
                       : in_place ? fopen(path, "we")
                                  : open_temporary(output, exists ? &existing : NULL);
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
        (output->temporary &&
         (fsync(fileno(output->file)) != 0 || (output->unnamed && give_name(output) != 0))))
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

allocsim_status output_check_writable(const char *path, struct allocsim_error *error)
{
    struct output output;
    struct stat about;

    if (!path[0])
        return FAIL(error, ALLOCSIM_INVALID, "the output's name is empty");
    if (output_is_standard(path) ||
        (stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)))
        return ALLOCSIM_OK;
    TRY(output_open(&output, path, error));
    output_close(&output, ALLOCSIM_CANCELLED, error);
    return ALLOCSIM_OK;
}

static bool are_one_file(const char *first, const char *second)
{
    struct stat a, b;

    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool outputs_collide(const char *first, const char *second)
{
    char folders[2][PATH_MAX];

    snprintf(folders[0], PATH_MAX, "%s", first);
    snprintf(folders[1], PATH_MAX, "%s", second);
    return are_one_file(first, second) || (strcmp(last_part(first), last_part(second)) == 0 &&
                                           are_one_file(dirname(folders[0]), dirname(folders[1])));
}

allocsim_status output_spare_input(const char *path, const char *input,
                                   struct allocsim_error *error)
{
    struct stat out, in;
    int found = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &in) : stat(input, &in);

    if (found == 0)
        found = output_is_standard(path) ? fstat(STDOUT_FILENO, &out) : stat(path, &out);
    if (found == 0 && S_ISREG(in.st_mode) && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
        return FAIL(error, ALLOCSIM_INVALID, "%s: the output would replace an input", path);
    return ALLOCSIM_OK;
}
