/* A command of the program. Each has one file in commands/, and a line in list.inc. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

enum exit_status {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1, /* also a gate that failed, or nothing that fits */
    EXIT_BAD_INPUT = 2,
};

struct command {
    const char *name;
    const char *operands; /* "TRACE..." */
    const char *summary;
    const char *example; /* what follows "allocsim " */
    enum exit_status (*run)(const struct command *command, int argc, char **argv);
};

#endif
