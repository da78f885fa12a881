/* Running the gnuplot scripts of analysis/plots/, which are compiled into the program. */
#ifndef ANALYSIS_REPORT_PLOTS_H
#define ANALYSIS_REPORT_PLOTS_H

#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/monitor.h"

struct figure {
    const char *script; /* "timeline", for timeline.gp */
    char name[160];     /* of its files, without the extension */
    /* The script's settings; empty ones take their defaults. */
    char trace[24], policy[24];
    const char *time;
};

struct plot_order {
    const char *database;
    const char *folder; /* gets plots/ and gnuplot/, the scripts */
    const struct figure *figures;
    size_t count;
    const struct monitor *monitor;
};

/* Draws each figure as SVG and as PNG, on all cores. Makes the folder if need be. */
allocsim_status plots_draw(const struct plot_order *order, struct allocsim_error *error);

allocsim_status plots_path(const char *folder, const struct figure *figure, const char *format,
                           char path[PATH_MAX], struct allocsim_error *error);

/* How many scripts plots_draw writes, and where. */
size_t plots_script_count(void);
allocsim_status plots_script_path(const char *folder, size_t script, char path[PATH_MAX],
                                  struct allocsim_error *error);

allocsim_status plots_check_gnuplot(struct allocsim_error *error);

/* Draws a script that holds its own data. It is a tmpfile(), which gnuplot inherits. */
allocsim_status plots_run_script(FILE *script, const char *path, struct allocsim_error *error);

#endif
