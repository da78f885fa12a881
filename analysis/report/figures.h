/* Which plots a report holds. They are limited, so that the page stays small and quick to make. */
#ifndef ANALYSIS_REPORT_FIGURES_H
#define ANALYSIS_REPORT_FIGURES_H

#include "analysis/database.h"
#include "analysis/plots.h"
#include "base/array.h"

enum {
    MOST_PLOTTED_TRACES = 14
};

typedef ARRAY(struct figure) figure_array;

/* `detailed_runs` of the runs get a timeline and a map, shared out evenly between the traces. */
allocsim_status figures_choose(struct database *database, uint64_t detailed_runs,
                               figure_array *figures, struct allocsim_error *error);

#endif
