/* The memory that a snapshot's job was allowed, in words. */
#ifndef CLI_BUDGET_TEXT_H
#define CLI_BUDGET_TEXT_H

#include "analysis/budget.h"

/* For a budget that was read from a recorded oom. Returns its text. */
const char *budget_describe(const struct trace *trace, const struct budget *budget,
                            struct allocsim_error *text);

#endif
