/* read_once TRACE: prints the microseconds of CPU time that reading it takes, and the peak KiB. */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "traces/reader.h"

int main(int argc, char **argv)
{
    struct allocsim_error error = {"usage: read_once TRACE"};
    struct trace trace;
    struct rusage usage;
    clock_t start = clock();

    if (argc != 2 ||
        trace_read(argv[1], &(struct read_options){0}, &trace, &error) != ALLOCSIM_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }

    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    getrusage(RUSAGE_SELF, &usage);
    printf("%.0f %ld\n", seconds * 1e6, usage.ru_maxrss);
    trace_free(&trace);
    return 0;
}
