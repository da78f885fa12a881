/* The observers that a run's device and --check call for. */
#ifndef SIM_GUARDS_H
#define SIM_GUARDS_H

#include "sim/binder.h"
#include "sim/buffers/copier.h"
#include "sim/check/checker.h"
#include "sim/check/data_check.h"
#include "sim/run.h"

struct guards {
    struct checker checker;
    struct binder binder;
    struct data_check data_check;
    struct copier copier;
};

/* Puts them first in the list, so that the others see only answers that make sense. */
void guards_prepend(struct guards *guards, const struct run_config *config, struct observer **list);

#endif
