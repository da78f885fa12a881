/* What the processes of one sweep share, and the signals that stop it. */
#ifndef CLI_SWEEP_STATE_H
#define CLI_SWEEP_STATE_H

#include <signal.h>
#include <stdatomic.h>

#include "cli/variants.h"

struct sweep_state {
    volatile sig_atomic_t signal; /* the one that interrupted it, or 0 */
    atomic_bool abandoned; /* the device or the database cannot be used, and one has said so */
    atomic_bool unusable[MOST_VARIANTS]; /* likewise, for a policy that cannot be created */
    volatile size_t traces_at_work;
    atomic_size_t runs_done, runs_recalled;
};

/* NULL for lack of memory. One is open at a time. */
struct sweep_state *sweep_state_open(void);
/* If the sweep was interrupted, this ends the program by the same signal. */
void sweep_state_close(struct sweep_state *state);

/* While on, the first SIGINT or SIGTERM only sets `signal`, so that finished runs are kept. */
void sweep_catch_signals(bool on);

static inline bool sweep_is_stopped(const struct sweep_state *state)
{
    return state->signal || state->abandoned;
}

#endif
