/* A picture of a plan: each buffer as a rectangle of offset against time. */
#ifndef ANALYSIS_PACKING_PLOT_H
#define ANALYSIS_PACKING_PLOT_H

#include "allocators/planner/planner.h"

/* The name must end in .svg or .png. */
allocsim_status packing_plot_check_name(const char *path, struct allocsim_error *error);
allocsim_status packing_plot(const struct packing *packing, const uint64_t *offsets,
                             const struct plan_result *result, const char *path,
                             struct allocsim_error *error);

#endif
