/* An explanation on standard output. */
#ifndef CLI_EXPLANATION_H
#define CLI_EXPLANATION_H

#include "analysis/budget.h"
#include "analysis/explain/explain.h"
#include "base/value.h"

struct explanation_style {
    size_t most_rows;
    bool statistics, blocks; /* add the policy's own */
};

/* `members` come first in the object. */
allocsim_status explanation_print_json(const struct explanation *explanation,
                                       const struct named_value *members, size_t member_count,
                                       struct explanation_style style);

allocsim_status explanation_print(const struct explanation *explanation, const struct trace *trace,
                                  const struct budget *budget, struct explanation_style style);

#endif
