/* A policy as the user names it: "NAME", "NAME:KEY=VALUE,..." or "./plugin.so:KEY=VALUE". */
#ifndef SIM_POLICY_H
#define SIM_POLICY_H

#include "allocators/options.h"

/* Can be copied; a plug-in stays loaded for the life of the process. */
struct policy {
    struct allocsim_policy table; /* an older plug-in's is padded with zeros */
    struct policy_options options;
    uint64_t plugin_hash; /* of the file; 0 for a built-in */
};

allocsim_status policy_parse(struct policy *policy, const char *text, struct allocsim_error *error);

/* From a table at hand, which is checked as a plug-in's would be. */
allocsim_status policy_init(struct policy *policy, const struct allocsim_policy *table,
                            const char *options, struct allocsim_error *error);

static inline bool policy_is_offline(const struct policy *policy)
{
    return policy->table.plan != NULL;
}

struct traits_text {
    char text[48];
};

/* "streams,pools", for a set of ALLOCSIM_HONOURS_ flags. */
struct traits_text policy_describe_traits(uint32_t traits);

#endif
