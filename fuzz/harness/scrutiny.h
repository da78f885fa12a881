/* Rules that cost too much for --check: `bad-walk` and `lost-memory`. See docs/fuzzing.md. */
#ifndef FUZZ_HARNESS_SCRUTINY_H
#define FUZZ_HARNESS_SCRUTINY_H

#include "sim/replay.h"

struct scrutiny {
    struct observer observer;
    bool saw_private_pool;
    bool as_new; /* nothing is held, and it has been synchronised and trimmed */
    bool synced;
    uint64_t calls_before; /* refusable ones, before this event */
};

void scrutiny_init(struct scrutiny *scrutiny);

#endif
