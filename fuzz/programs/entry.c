/* What both engines call. AFL++ links a driver that calls it in persistent mode. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/targets/target.h"

ALLOCSIM_EXPORT int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct choices input = {bytes, size};
    struct allocsim_error error = {""};
    allocsim_status status = fuzz_target(&input, &error);

    if (status != ALLOCSIM_OK) {
        fprintf(stderr, "finding: %s\n", error_text(&error, status));
        abort();
    }
    return 0;
}
