/* Results on standard output: JSON lines for programs, tables with units for people. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "base/array.h"
#include "base/error.h"
#include "base/value.h"
#include "traces/trace.h"

/* One object, on a line of its own. */
allocsim_status print_json(const struct named_value *values, size_t count);

/* For objects that hold others: "name":value,... without the braces. */
allocsim_status print_json_members(const struct named_value *values, size_t count);

/* One "name  value" line for each that is not null. */
allocsim_status print_list(const struct named_value *values, size_t count);

/* A paragraph for people, wrapped. Beside JSON it is one line on standard error instead. */
PRINTF_LIKE(2) void print_remark(bool json, const char *format, ...);

/* Saves it as text, and shows the progress of that. */
allocsim_status print_trace(const struct trace *trace, const char *path,
                            struct allocsim_error *error);

/* Says that a trace was written, unless it went to standard output itself. */
allocsim_status print_written(const char *path, uint64_t events, bool json);

struct cell {
    char *text;
    bool right_aligned;
};

/* Start from a zeroed table. */
struct table {
    bool markdown;
    size_t column_count;
    ARRAY(struct cell) cells;
};

/* The names of the first row become the headings. Columns that stay empty are left out. */
allocsim_status table_add_row(struct table *table, const struct named_value *values, size_t count);
/* Prints the table if `status` is success, and frees it. Returns the final status. */
allocsim_status table_finish(struct table *table, allocsim_status status);

#endif
