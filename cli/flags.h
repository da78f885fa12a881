/* Command-line flags: declared once, for both the parser and --help. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "base/error.h"
#include "cli/command.h"

enum {
    FLAGS_MAX = 40,
    FLAG_LIST_MAX = 256
};

struct flag_list {
    const char *items[FLAG_LIST_MAX];
    size_t count;
};

/* Set exactly one of the destinations. It keeps its value unless the flag is given. */
struct flag {
    const char *name;
    char letter;
    const char *value_name; /* for the help; absent for `on` */
    const char *help;

    bool *on;
    const char **text;
    uint64_t *integer;
    uint64_t *size;
    uint64_t *seconds_as_ns;
    double *real;
    struct flag_list *list; /* the flag may be repeated */
    unsigned *choice;       /* a position in `choices`, which ends in NULL */
    const char *const *choices;

    bool *given; /* optional */
};

/* Start from a zeroed set. */
struct flags {
    struct flag items[FLAGS_MAX];
    size_t count;
};

struct operands {
    char **items;
    size_t count;
};

#define FLAG(flags, ...) flags_add(flags, (struct flag){__VA_ARGS__})
void flags_add(struct flags *flags, struct flag flag);
/* The flag must be there. */
struct flag *flags_find(struct flags *flags, const char *name);
void flags_add_json(struct flags *flags, bool *json);

/* Exits after --help, and on bad usage. Operands may stand anywhere; "--" ends the flags. */
struct operands flags_parse(const struct flags *flags, const struct command *command, int argc,
                            char **argv, size_t least_operands, size_t most_operands);

#endif
