/* Files and folders: outputs that appear whole or not at all, and the program's own files. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include <limits.h>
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

/* Whether output_open would fail, for work that writes only at its end. Leaves a pipe unopened. */
allocsim_status output_check_writable(const char *path, struct allocsim_error *error);

/* Whether two outputs are one file, which need not exist yet. */
bool outputs_collide(const char *first, const char *second);

/* Fails if `path` and `input` name one file. */
allocsim_status output_spare_input(const char *path, const char *input,
                                   struct allocsim_error *error);

/* ---- Folders ---- */

/* With any parents that it lacks. It may exist already. */
allocsim_status folder_make(const char *path, struct allocsim_error *error);

/* A new one under TMPDIR, by its absolute path. On failure the path is empty. */
allocsim_status folder_make_temporary(char path[PATH_MAX], struct allocsim_error *error);

/* With all that it holds, as far as it can. Follows no link. */
void folder_remove(const char *path);

/* ---- Files that the program needs at run time, found from where the program itself is ---- */

/*
 * The absolute path of a file or folder that a makefile lists in INSTALLED_DATA (by its path in the
 * checkout) or INSTALLED_HELPERS (by its path in the build folder). Works in a checkout, an
 * installed copy and a bundle.
 */
allocsim_status own_file_find(const char *name, char path[PATH_MAX], struct allocsim_error *error);
/* For a program that allocsim has built elsewhere: the path of that allocsim, which must last. */
void own_files_look_beside(const char *program);

#endif
