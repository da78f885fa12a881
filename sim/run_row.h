/* A run as a row of named values: the keys of `replay --json`, and the columns of `runs`. */
#ifndef SIM_RUN_ROW_H
#define SIM_RUN_ROW_H

#include "base/value.h"
#include "sim/run_identity.h"

enum {
    RUN_ROW_MAX_VALUES = 64,
    RUN_ROW_TEXT_SIZE = 16 * 1024
};

/* It holds its own text, made printable, so copy it with run_row_copy. */
struct run_row {
    struct named_value values[RUN_ROW_MAX_VALUES];
    size_t count;
    size_t text_used;
    char text[RUN_ROW_TEXT_SIZE];
};

void run_row_clear(struct run_row *row);
/* `name` is a string literal. Text longer than a path can be is cut. */
void run_row_add(struct run_row *row, const char *name, struct value value);
void run_row_copy(struct run_row *to, const struct run_row *from);

void run_row_fill(struct run_row *row, const struct run_identity *identity,
                  const struct run_config *config, const struct run_result *result);

/* Null if there is no such column. */
struct value run_row_value(const struct run_row *row, const char *name);

#endif
