/* The report's page: the answer first, then the plots. */
#ifndef ANALYSIS_REPORT_PAGE_H
#define ANALYSIS_REPORT_PAGE_H

#include <stdio.h>

#include "analysis/report/figures.h"

/* The figures have been drawn into `folder`. */
allocsim_status page_write(FILE *file, struct database *database, const char *folder,
                           const figure_array *figures, struct allocsim_error *error);

#endif
