/* A monotonic clock. Policies never read it. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)

uint64_t clock_read_ns(clockid_t clock);
uint64_t clock_ns(void);
/* The time for which this thread has run. A reading is a system call. */
uint64_t clock_cpu_ns(void);

/* What one reading adds to an interval, in nanoseconds. Measured on each call. */
double clock_overhead_ns(void);

#endif
