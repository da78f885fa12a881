/* Files that the program needs at run time, found from where the program itself is. */
#ifndef BASE_OWN_FILES_H
#define BASE_OWN_FILES_H

#include <limits.h>

#include "base/error.h"

/*
 * The absolute path of a file or folder that a makefile lists in INSTALLED_DATA (by its path in the
 * checkout) or INSTALLED_HELPERS (by its path in the build folder). Works in a checkout, an
 * installed copy and a bundle.
 */
allocsim_status own_file_find(const char *name, char path[PATH_MAX], struct allocsim_error *error);

#endif
