/* Making and removing folders. */
#ifndef BASE_FOLDER_H
#define BASE_FOLDER_H

#include <limits.h>

#include "base/error.h"

/* With any parents that it lacks. It may exist already. */
allocsim_status folder_make(const char *path, struct allocsim_error *error);

/* A new one under TMPDIR, by its absolute path. On failure the path is empty. */
allocsim_status folder_make_temporary(char path[PATH_MAX], struct allocsim_error *error);

/* With all that it holds, as far as it can. Follows no link. */
void folder_remove(const char *path);

#endif
