#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"
#include "cli/message.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands/list.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands/list.inc"
#undef COMMAND
};

static enum exit_status print_help(void)
{
    puts("Usage: allocsim COMMAND [OPTION]...\n\n"
         "A laboratory for GPU memory allocators.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
    puts("\n'allocsim COMMAND --help' shows a command's options and an example.\n"
         "Exit status: 0 done; 1 a check or gate failed, or nothing fits; 2 bad usage or input.");
    return EXIT_DONE;
}

static enum exit_status dispatch(int argc, char **argv)
{
    struct allocsim_error names = {""};

    if (argc == 0)
        message_usage("usage: allocsim COMMAND [OPTION]... (see --help)");
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
        strcmp(argv[0], "help") == 0)
        return print_help();
    if (strcmp(argv[0], "--version") == 0) {
        puts("allocsim " ALLOCSIM_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[0], commands[i]->name) == 0)
            return commands[i]->run(commands[i], argc, argv);
        error_append(&names, "%s %s", i ? "," : "", commands[i]->name);
    }
    message_usage("unknown command '%s'; the commands are%s", argv[0], names.message);
}

static void do_nothing(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    /* A file past `ulimit -f` is then a failed write. Unlike SIG_IGN, children do not inherit it.
     */
    signal(SIGXFSZ, do_nothing);

    enum exit_status result = dispatch(argc - 1, argv + 1);

    message_clear_progress();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        message("cannot write to standard output: %s", strerror(errno));
        result = EXIT_BAD_INPUT;
    }
    return (int)result;
}
