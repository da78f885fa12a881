/*
 * Replays a trace through the policies named, and prints the memory that each needs.
 *
 *   cc compare.c $(pkg-config --cflags --libs allocsim) -o compare
 *   ./compare snapshot.pickle caching caching:expandable_segments:True
 */
#include <allocsim.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct allocsim_error error = {"usage: compare TRACE POLICY..."};
    struct allocsim_trace *trace = NULL;
    allocsim_status status =
        argc < 3 ? ALLOCSIM_INVALID : allocsim_trace_open(argv[1], NULL, &trace, &error);

    for (int i = 2; i < argc && status == ALLOCSIM_OK; i++) {
        struct allocsim_result *result;
        uint64_t peak;

        status = allocsim_replay(trace, argv[i], "check=true", &result, &error);
        if (status == ALLOCSIM_OK && allocsim_result_integer(result, "peak_reserved", &peak))
            printf("%s %" PRIu64 "\n", argv[i], peak);
        allocsim_result_free(result);
    }
    allocsim_trace_close(trace);
    if (status != ALLOCSIM_OK)
        fprintf(stderr, "%s\n", error.message);
    return status != ALLOCSIM_OK;
}
