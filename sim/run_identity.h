/* What tells one run from another. It is known before the run is made, and databases store it. */
#ifndef SIM_RUN_IDENTITY_H
#define SIM_RUN_IDENTITY_H

#include "sim/run.h"

enum {
    HASH_TEXT_SIZE = 17
};

struct run_identity {
    const char *trace;     /* the name given; borrowed */
    const char *policy;    /* as it was typed; borrowed */
    const char *lookahead; /* NULL for a trace without buffers, where it changes nothing */
    char options[2 * POLICY_MAX_TEXT];
    char trace_hash[HASH_TEXT_SIZE];
    char plugin_hash[HASH_TEXT_SIZE]; /* empty for a built-in */
    char key[HASH_TEXT_SIZE];
    char pairing_key[HASH_TEXT_SIZE]; /* the key without the plug-in's hash */
};

allocsim_status run_identify(struct run_identity *identity, const struct run_config *config,
                             const char *trace_name, uint64_t trace_hash, const char *policy_text,
                             struct allocsim_error *error);

#endif
