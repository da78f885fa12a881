/* A scenario and its verdict in a file, between allocsim and a program that it has just built. */
#ifndef FUZZ_HARNESS_DOSSIER_H
#define FUZZ_HARNESS_DOSSIER_H

#include "fuzz/harness/trial.h"

/* Start from a zeroed one. The scenario's device is the simulated one, with the default profile. */
struct dossier {
    struct scenario scenario;
    struct verdict verdict;
    uint64_t patience_ns;
    uint64_t refused_calls[MOST_REFUSALS]; /* those that the scenario's device lists */
};

allocsim_status dossier_save(const struct dossier *dossier, const char *path,
                             struct allocsim_error *error);
/* The dossier must then stay where it is. Free its scenario even on failure. */
allocsim_status dossier_load(struct dossier *dossier, const char *path,
                             struct allocsim_error *error);

#endif
