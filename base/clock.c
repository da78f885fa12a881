#include "base/clock.h"

#include <time.h>

#include "base/size.h"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now); /* cannot fail for these clocks */
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

double clock_overhead_ns(void)
{
    enum {
        ROUNDS = 8,
        READINGS = 128
    };
    uint64_t best = UINT64_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_ns(), end = start;

        for (int i = 0; i < READINGS; i++)
            end = clock_ns();
        best = size_min(best, end - start);
    }
    return (double)best / READINGS;
}
