/*
 * A command: it declares its flags once, for the parser and for --help, and fills in an answer.
 *
 * Those in api/commands/ serve the program and the library alike. Those in cli/commands/ need a
 * terminal or start other programs. Each folder lists its own in list.inc.
 */
#ifndef API_COMMAND_H
#define API_COMMAND_H

#include "analysis/input.h"
#include "sim/devices/profile.h"

struct operands {
    const char **items; /* ends in NULL */
    size_t count;
};

struct command;

/* One use of a command. */
struct call {
    const struct command *command;
    const char *const *arguments; /* ends in NULL */
    struct answer answer;
    /* Set by flags_parse. */
    struct operands operands;
    bool json;
    bool wants_help;
    bool force;
};

struct command {
    const char *name;
    const char *operands; /* "TRACE..." */
    const char *summary;
    const char *example; /* what follows "allocsim " */
    allocsim_status (*run)(struct call *call, struct allocsim_error *error);
};

/* The library's. NULL past the last. */
const struct command *command_at(size_t index);
/* Runs the command on an open answer. A failure is left to the caller to report. */
allocsim_status call_run(struct call *call, struct allocsim_error *error);

/* Answers for each operand as a trace. One that fails is reported, and the others go on. */
allocsim_status call_answer_each(struct call *call, const struct read_options *options,
                                 allocsim_status (*answer)(const struct input *input,
                                                           struct answer *answer,
                                                           struct allocsim_error *error));
/* Saves a trace as text, and says so. */
allocsim_status call_save_trace(struct call *call, const struct trace *trace, const char *path,
                                struct allocsim_error *error);
/* Says that a trace was written, unless it went to standard output itself. */
void call_show_written(struct call *call, const char *path, uint64_t events);

/* ---- outputs.c ---- */

enum file_format {
    FILE_TEXT_TRACE,
    FILE_BUFFERS,
    FILE_PLACEMENTS,
    FILE_PROFILE,
    FILE_PAGE,
    FILE_PICTURE,
    FILE_PLOT_SCRIPT,
    FILE_FOLDED_STACKS
};

/*
 * Call it before the work, for each file that the user named for writing; NULL is none. Fails if it
 * cannot be written and, without --force, if a read-only file or one of another format is there.
 */
allocsim_status call_check_output(const struct call *call, const char *path,
                                  enum file_format format, struct allocsim_error *error);

/* ---- flags.c ---- */

enum {
    FLAGS_MAX = 48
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
    struct text_list *list; /* the flag may be repeated */
    unsigned *choice;       /* a position in `choices`, which ends in NULL */
    const char *const *choices;

    bool *given;       /* optional */
    bool has_any_unit; /* a capacity that is no device's, so a small one is not questioned */
};

/* Start from a zeroed set. */
struct flags {
    struct flag items[FLAGS_MAX];
    size_t count;
};

#define FLAG(flags, ...) flags_add(flags, (struct flag){__VA_ARGS__})

void flags_add(struct flags *flags, struct flag flag);
/* The flag must be there. */
struct flag *flags_find(struct flags *flags, const char *name);
/* For a command that calls call_check_output. */
void flags_add_force(struct flags *flags, struct call *call);
/* Those of every command that reads a trace. */
void flags_add_input(struct flags *flags, struct read_options *options);

/*
 * Adds --json and --help. Operands may stand anywhere, and "--" ends the flags. After --help it
 * returns ALLOCSIM_CANCELLED, with the help as the answer.
 */
allocsim_status flags_parse(struct flags *flags, struct call *call, size_t least_operands,
                            size_t most_operands, struct allocsim_error *error);

/* ---- run_flags.c: the flags that describe a run, shared by the commands that make runs ---- */

enum {
    MOST_REFUSED_CALLS = 1024
};

struct run_flags {
    struct run_config config; /* without its workload and policy */
    struct text_list policies;
    uint64_t patience_ns;

    struct text_list refusals;
    uint64_t refused_calls[MOST_REFUSED_CALLS];
    const char *profile_path;
    struct profile profile;
};

/* Sets the defaults too. */
void run_flags_add(struct flags *flags, struct run_flags *run);
/* Call it after parsing. From then on `config` points into the structure. */
allocsim_status run_flags_finish(struct run_flags *run, struct allocsim_error *error);
/* Fails if writing to `output` would replace the profile or a plug-in. */
allocsim_status run_flags_spare_inputs(const struct run_flags *run, const char *output,
                                       struct allocsim_error *error);

#endif
