/* JSON, through yajl. No other file includes that library. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdio.h>

#include "base/error.h"

/* Writes `string` in quotes. Control characters and malformed UTF-8 become '?'. */
allocsim_status json_write_string(FILE *file, const char *string);

#endif
