#include "base/json.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/text.h"

static allocsim_status write_quoted(FILE *file, const char *string)
{
    yajl_gen generator = yajl_gen_alloc(NULL);
    const unsigned char *quoted;
    size_t length;

    if (!generator)
        return ALLOCSIM_NO_HOST_MEMORY;

    bool written = yajl_gen_string(generator, (const unsigned char *)string, strlen(string)) ==
                       yajl_gen_status_ok &&
                   yajl_gen_get_buf(generator, &quoted, &length) == yajl_gen_status_ok &&
                   fwrite(quoted, 1, length, file) == length;
    yajl_gen_free(generator);
    return written ? ALLOCSIM_OK : ALLOCSIM_SYSTEM_ERROR;
}

allocsim_status json_write_string(FILE *file, const char *string)
{
    char *copy = strdup(string);

    if (!copy)
        return ALLOCSIM_NO_HOST_MEMORY;
    text_make_printable(copy);

    allocsim_status status = write_quoted(file, copy);
    free(copy);
    return status;
}
