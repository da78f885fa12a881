/* Running the user's command as if they had typed it. */
#ifndef CLI_CHILD_H
#define CLI_CHILD_H

#include "base/error.h"

/*
 * Waits for the command, and outlives the signals that are meant to end it. `exit_status` is as a
 * shell gives it: 128 plus the signal for a command that was killed.
 */
allocsim_status child_run(char *const *command, int *exit_status, struct allocsim_error *error);

#endif
