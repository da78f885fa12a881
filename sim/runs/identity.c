#include "sim/runs/row.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "sim/devices/device.h"
#include "sim/devices/profile.h"

/*
 * Runs pair across releases whatever the default's costs have become, whether it is named or not.
 * These are the hashes that release 0.1.0 gave the two.
 */
#define NO_PROFILE_GIVEN UINT64_C(0xd1f91cf8a68bb35)
#define DEFAULT_PROFILE_NAMED UINT64_C(0x2ebc7c1ae49704e4)

static bool has_default_costs(const struct device_config *device)
{
    return !device_is_real(device) && profile_hash(profile_or_default(device->profile)) ==
                                          profile_hash(profile_or_default(NULL));
}

static uint64_t hash_string(uint64_t hash, const char *string)
{
    return hash_bytes(hash, string, strlen(string));
}

static uint64_t hash_device(uint64_t hash, const struct device_config *device)
{
    hash = hash_string(hash, device_name(device));
    if (device_is_real(device))
        hash = hash_word(hash, device->gpu);
    else if (has_default_costs(device))
        hash = hash_word(hash, device->profile ? DEFAULT_PROFILE_NAMED : NO_PROFILE_GIVEN);
    else
        hash = hash_word(hash, profile_hash(device->profile));
    hash = hash_word(hash_word(hash, device->has_capacity), device->capacity);
    hash = hash_word(hash, device->address_seed);
    return hash_bytes(hash, device->refused_calls, device->refused_call_count * sizeof(uint64_t));
}

static void spell_hash(char text[HASH_TEXT_SIZE], uint64_t hash)
{
    snprintf(text, HASH_TEXT_SIZE, "%016" PRIx64, hash);
}

allocsim_status run_identify(struct run_identity *identity, const struct run_config *config,
                             const char *trace_name, uint64_t trace_hash, const char *policy_text,
                             struct allocsim_error *error)
{
    const struct policy *policy = config->policy;
    const struct trace *trace = &config->workload->trace;

    *identity = (struct run_identity){
        .trace = trace_name,
        .policy = policy_text,
        .lookahead = trace_has_buffers(trace) ? lookahead_names[trace->buffers.lookahead] : NULL,
    };
    TRY(options_spell_out(&policy->options, identity->options, sizeof identity->options, error));

    uint64_t key = hash_string(hash_string(trace_hash, policy->table.name), identity->options);
    key = hash_word(hash_device(key, &config->device), config->stop_at_failure);
    if (identity->lookahead)
        key = hash_string(key, identity->lookahead);
    spell_hash(identity->trace_hash, trace_hash);
    spell_hash(identity->pairing_key, key);
    for (size_t i = 0; policy->start && i < policy->start->blocks.count; i++)
        key = hash_word(key, policy->start->blocks.items[i].size);
    if (has_default_costs(&config->device))
        key = hash_word(key, profile_hash(profile_or_default(NULL)));
    if (config->device.card[0])
        key = hash_string(key, config->device.card);
    spell_hash(identity->key, hash_word(key, policy->plugin_hash));
    if (policy->plugin_hash)
        spell_hash(identity->plugin_hash, policy->plugin_hash);
    return ALLOCSIM_OK;
}
