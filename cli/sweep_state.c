#include "cli/sweep_state.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/size.h"

static struct sweep_state *volatile current;

struct sweep_state *sweep_state_open(void)
{
    void *state = mmap(NULL, sizeof(struct sweep_state), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    current = state == MAP_FAILED ? NULL : state;
    return current;
}

void sweep_state_close(struct sweep_state *state)
{
    sweep_catch_signals(false);
    if (state->signal) {
        fflush(stdout);
        raise(state->signal);
    }
    munmap(state, sizeof *state);
    current = NULL;
}

static void note_signal(int number)
{
    current->signal = number;
}

void sweep_catch_signals(bool on)
{
    static const int signals[] = {SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = on ? note_signal : SIG_DFL,
                               .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    struct sigaction before;

    /* A background job starts with SIGINT ignored, and should stay so. */
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}
