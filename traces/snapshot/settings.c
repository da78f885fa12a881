/*
 * The settings of a snapshot, spelled as options of `caching`.
 *
 * The fields of allocator_settings are what was in force. Its text is only what was last applied,
 * but some options are found nowhere else. Options with no effect on placement are dropped.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/string.h"
#include "traces/builder.h"
#include "traces/snapshot/parts.h"

enum {
    DIVISION_SLOTS = 16,
    LONGEST_NAME = 40,
    LONGEST_VALUE = 1024
};

struct speller {
    const struct document *document;
    pickle_value settings;
    struct text conf;
    struct string out; /* each item after a comma */
};

static void copy_from_text(struct speller *speller, const char *key)
{
    struct text rest = speller->conf, last = {0};

    while (rest.length) {
        struct text value = text_take_item(&rest), name;

        if (text_take_until(&value, ':', &name) && text_is(text_trim(name), key))
            last = value;
    }
    if (!last.start)
        return;
    string_add(&speller->out, ",%s:", key);
    for (size_t i = 0; i < last.length && i < LONGEST_VALUE; i++)
        if (last.start[i] > ' ' && last.start[i] != '#')
            string_add(&speller->out, "%c", last.start[i]);
}

/* False if the snapshot has no such field, in which case the text has been consulted. */
static bool find_field(struct speller *speller, enum word field, const char *key,
                       pickle_value *value)
{
    *value = document_get(speller->document, speller->settings, field);
    if (*value == PICKLE_NONE)
        copy_from_text(speller, key);
    return *value != PICKLE_NONE;
}

static void spell_divisions(struct speller *speller, pickle_value table)
{
    const struct pickle *pickle = &speller->document->pickle;
    struct pickle_items items = pickle_items_of(pickle, table);
    uint64_t counts[DIVISION_SLOTS] = {0};
    size_t last_change = 0;

    for (size_t i = 0; i + 1 < items.count; i += 2) {
        struct allocsim_error ignored;
        uint64_t mebibytes;

        if (pickle_type(items.values[i]) == PICKLE_STRING &&
            text_to_integer(
                text_of(interner_bytes(pickle->strings, (uint32_t)pickle_payload(items.values[i]))),
                &mebibytes, &ignored) == ALLOCSIM_OK &&
            mebibytes && size_log2(mebibytes) < DIVISION_SLOTS)
            pickle_unsigned(pickle, items.values[i + 1], &counts[size_log2(mebibytes)]);
    }
    for (size_t slot = 1; slot < DIVISION_SLOTS; slot++)
        last_change = counts[slot] != counts[slot - 1] ? slot : last_change;
    if (last_change == 0) {
        if (counts[0] > 1)
            string_add(&speller->out, ",roundup_power2_divisions:%" PRIu64, counts[0]);
        return;
    }
    string_add(&speller->out, ",roundup_power2_divisions:[");
    for (size_t slot = 0; slot < last_change; slot++)
        string_add(&speller->out, "%u:%" PRIu64 ",", 1U << slot, counts[slot]);
    string_add(&speller->out, ">:%" PRIu64 "]", counts[last_change]);
}

static void spell_all(struct speller *speller)
{
    const struct pickle *pickle = &speller->document->pickle;
    pickle_value value;
    uint64_t number;
    double real;

    if (find_field(speller, WORD_expandable_segments, "expandable_segments", &value) &&
        pickle_unsigned(pickle, value, &number) && number)
        string_add(&speller->out, ",expandable_segments:True");
    if (find_field(speller, WORD_max_split_size, "max_split_size_mb", &value) &&
        pickle_unsigned(pickle, value, &number) && number < INT64_MAX)
        string_add(&speller->out, ",max_split_size_mb:%" PRIu64, number / MIB);
    if (find_field(speller, WORD_garbage_collection_threshold, "garbage_collection_threshold",
                   &value) &&
        pickle_real(pickle, value, &real) && real > 0)
        string_add(&speller->out, ",garbage_collection_threshold:%.15g", real);
    if (find_field(speller, WORD_roundup_power2_divisions, "roundup_power2_divisions", &value))
        spell_divisions(speller, value);
    copy_from_text(speller, "max_non_split_rounding_mb");
    copy_from_text(speller, "large_segment_size_mb");
    copy_from_text(speller, "per_process_memory_fraction");
    copy_from_text(speller, "throw_on_cudamalloc_oom");
}

allocsim_status snapshot_read_settings(const struct document *document, struct trace *trace)
{
    struct speller speller = {
        .document = document,
        .settings = document_get(document, document->root, WORD_allocator_settings),
    };

    speller.conf = document_get_text(document, speller.settings, WORD_PYTORCH_CUDA_ALLOC_CONF);
    if (speller.conf.length == 0) /* as XPU names it */
        speller.conf = document_get_text(document, speller.settings, WORD_PYTORCH_ALLOC_CONF);

    struct text policy = speller.conf;
    if (text_take_prefix(&policy, "backend:allocsim,policy:")) {
        trace->origin = "pytorch";
        return trace_add_note(
            trace,
            "the job ran under allocsim's policy %.*s, so only its requests and what "
            "it reserved are read; -p names the policy to replay, and PyTorch's settings help only "
            "without that policy",
            (int)size_min(policy.length, LONGEST_NAME), policy.start);
    }
    facts_set_text(trace->facts.conf, sizeof trace->facts.conf, speller.conf);
    /* Some versions had expandable segments before they wrote their settings down. */
    for (size_t i = 0; speller.settings == PICKLE_NONE && i < trace->final_segments.count; i++)
        if (trace->final_segments.items[i].expandable)
            speller.conf = text_of("expandable_segments:True");
    spell_all(&speller);

    struct text settings = text_of(string_text(&speller.out));
    text_take_prefix(&settings, ",");
    return string_finish(&speller.out, trace_set_recording(trace, "pytorch", settings));
}
