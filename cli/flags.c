#include "cli/flags.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"
#include "cli/message.h"

/* getopt_long's answer for the flag at index 0: past every letter. */
enum {
    FIRST_LONG_CODE = 256
};

void flags_add(struct flags *flags, struct flag flag)
{
    if (flags->count == FLAGS_MAX)
        message_usage("this command declares more than %d flags", FLAGS_MAX);
    flags->items[flags->count++] = flag;
}

struct flag *flags_find(struct flags *flags, const char *name)
{
    struct flag *flag = flags->items;

    while (!text_is(text_of(flag->name), name))
        flag++;
    return flag;
}

void flags_add_json(struct flags *flags, bool *json)
{
    FLAG(flags, .name = "json", .on = json,
         .help = "one JSON object a line, in bytes and nanoseconds");
}

static _Noreturn void print_help(const struct flags *flags, const struct command *command)
{
    printf("Usage: allocsim %s%s%s%s\n\n%s.\n", command->name, flags->count ? " [OPTION]..." : "",
           command->operands[0] ? " " : "", command->operands, command->summary);
    if (flags->count)
        puts("\nOptions:");
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = &flags->items[i];
        char letter[] = {'-', flag->letter, ',', '\0'}, spelling[64];

        snprintf(spelling, sizeof spelling, "--%s %s", flag->name,
                 flag->value_name ? flag->value_name : "");
        printf("  %-3s %-24s %s\n", flag->letter ? letter : "", spelling, flag->help);
    }
    printf("\nExample:\n  allocsim %s\n", command->example);
    exit(fflush(stdout) == 0 ? EXIT_DONE : EXIT_BAD_INPUT);
}

static allocsim_status parse_seconds(struct text text, uint64_t *ns, struct allocsim_error *error)
{
    const double most_seconds = 1e9;
    double seconds;

    TRY(text_to_real(text, &seconds, error));
    if (seconds < 0 || seconds > most_seconds)
        return FAIL(error, ALLOCSIM_INVALID, "give between 0 and %.0f seconds", most_seconds);
    *ns = (uint64_t)(seconds * (double)NS_PER_SECOND);
    return ALLOCSIM_OK;
}

static allocsim_status choose(const struct flag *flag, struct text text,
                              struct allocsim_error *error)
{
    for (unsigned i = 0; flag->choices[i]; i++) {
        if (text_is(text, flag->choices[i])) {
            *flag->choice = i;
            return ALLOCSIM_OK;
        }
    }
    error_set(error, "'%.*s' is not one of", TEXT_SHOWN(text));
    for (size_t i = 0; flag->choices[i]; i++)
        error_append(error, "%s %s", i ? "," : "", flag->choices[i]);
    return ALLOCSIM_INVALID;
}

static allocsim_status store(const struct flag *flag, const char *value,
                             struct allocsim_error *error)
{
    struct text text = text_trim(text_of(value ? value : ""));

    if (flag->given)
        *flag->given = true;
    if (flag->integer)
        return text_to_integer(text, flag->integer, error);
    if (flag->size)
        return size_parse(text, flag->size, error);
    if (flag->seconds_as_ns)
        return parse_seconds(text, flag->seconds_as_ns, error);
    if (flag->real)
        return text_to_real(text, flag->real, error);
    if (flag->choice)
        return choose(flag, text, error);
    if (flag->on)
        *flag->on = true;
    else if (flag->text)
        *flag->text = value;
    else if (flag->list->count < FLAG_LIST_MAX)
        flag->list->items[flag->list->count++] = value;
    else
        return FAIL(error, ALLOCSIM_INVALID, "given more than %d times", FLAG_LIST_MAX);
    return ALLOCSIM_OK;
}

static const struct flag *flag_for(const struct flags *flags, int code)
{
    for (size_t i = 0; i < flags->count; i++)
        if (code == FIRST_LONG_CODE + (int)i || (code && code == flags->items[i].letter))
            return &flags->items[i];
    return NULL;
}

static _Noreturn void refuse_flag(const struct flags *flags, const struct command *command,
                                  const char *word)
{
    const struct flag *flag = flag_for(flags, optopt);
    struct allocsim_error valid = {""};
    char letter[] = {'-', (char)optopt, '\0'};

    if (flag)
        message_usage("--%s %s", flag->name, flag->on ? "takes no value" : "needs a value");
    for (size_t i = 0; i < flags->count; i++)
        error_append(&valid, "--%s, ", flags->items[i].name);
    message_usage("unknown option '%s'; %s takes %s--help", optopt ? letter : word, command->name,
                  valid.message);
}

struct operands flags_parse(const struct flags *flags, const struct command *command, int argc,
                            char **argv, size_t least_operands, size_t most_operands)
{
    struct option options[FLAGS_MAX + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * FLAGS_MAX + 3] = ":h", *letter = letters + 2;

    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = &flags->items[i];

        options[i + 1] = (struct option){flag->name, flag->on ? no_argument : required_argument,
                                         NULL, FIRST_LONG_CODE + (int)i};
        if (flag->letter)
            *letter++ = flag->letter;
        if (flag->letter && !flag->on)
            *letter++ = ':';
    }
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        const struct flag *flag = flag_for(flags, code);
        struct allocsim_error error = {""};

        if (code == 'h')
            print_help(flags, command);
        if (!flag)
            refuse_flag(flags, command, argv[optind - 1]);

        allocsim_status status = store(flag, optarg, &error);
        if (status != ALLOCSIM_OK)
            message_usage("--%s: %s", flag->name, error_text(&error, status));
    }

    struct operands operands = {argv + optind, (size_t)(argc - optind)};
    if (operands.count < least_operands || operands.count > most_operands)
        message_usage("usage: allocsim %s [OPTION]... %s (see --help)", command->name,
                      command->operands);
    return operands;
}
