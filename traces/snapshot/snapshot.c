#include "traces/snapshot/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "traces/snapshot/parts.h"

enum {
    MOST_DEVICES = 1024
};

struct layout {
    pickle_value segments;
    struct pickle_items histories;
};

struct device_use {
    size_t entries;
    uint64_t reserved;
};

static allocsim_status find_layout(const struct document *document, struct layout *layout)
{
    pickle_value histories = document_get(document, document->root, WORD_device_traces);

    /* memory_snapshot() gives the bare list of segments. */
    layout->segments = pickle_is_list(document->root)
                           ? document->root
                           : document_get(document, document->root, WORD_segments);
    layout->histories = pickle_items_of(&document->pickle, histories);
    if (!pickle_is_list(layout->segments))
        return FAIL(document->error, ALLOCSIM_INVALID,
                    "this pickle is not a PyTorch memory snapshot: it has no list of segments");

    bool sound = histories == PICKLE_NONE ||
                 (pickle_is_list(histories) && layout->histories.count <= MOST_DEVICES);
    for (size_t i = 0; sound && i < layout->histories.count; i++)
        sound = pickle_is_list(layout->histories.values[i]);
    if (!sound)
        return FAIL(document->error, ALLOCSIM_INVALID,
                    "device_traces is not a list with one history for each of at most %d devices",
                    MOST_DEVICES);
    return ALLOCSIM_OK;
}

static void measure_devices(const struct document *document, const struct layout *layout,
                            struct device_use use[MOST_DEVICES])
{
    struct pickle_items segments = pickle_items_of(&document->pickle, layout->segments);

    for (size_t i = 0; i < layout->histories.count; i++)
        use[i].entries = pickle_items_of(&document->pickle, layout->histories.values[i]).count;
    for (size_t i = 0; i < segments.count; i++) {
        uint64_t device = 0, size = 0;

        document_get_unsigned(document, segments.values[i], WORD_device, &device);
        document_get_unsigned(document, segments.values[i], WORD_total_size, &size);
        if (device < MOST_DEVICES)
            use[device].reserved = size_saturate((wide_size)use[device].reserved + size);
    }
}

static bool is_used(struct device_use use)
{
    return use.entries || use.reserved;
}

static bool is_busier(struct device_use a, struct device_use b)
{
    return a.entries != b.entries ? a.entries > b.entries : a.reserved > b.reserved;
}

static allocsim_status choose_device(const struct document *document, const struct layout *layout,
                                     const char *wanted, struct trace *trace, uint64_t *device)
{
    struct device_use use[MOST_DEVICES] = {{0}};
    struct allocsim_error used = {""};
    size_t used_count = 0;

    measure_devices(document, layout, use);
    *device = 0;
    for (size_t i = 0; i < MOST_DEVICES; i++) {
        if (is_used(use[i]))
            error_append(&used, "%s%zu", used_count++ ? ", " : "", i);
        if (is_busier(use[i], use[*device]))
            *device = i;
    }
    if (!wanted && used_count > 1)
        return trace_add_note(trace,
                              "took device %" PRIu64 ", the busiest of %s; "
                              "--trace-device picks another",
                              *device, used.message);
    if (!wanted)
        return ALLOCSIM_OK;
    if (text_to_integer(text_of(wanted), device, document->error) != ALLOCSIM_OK ||
        *device >= MOST_DEVICES || !is_used(use[*device]))
        return FAIL(document->error, ALLOCSIM_INVALID, "no device '%.20s' in it; it has %s", wanted,
                    used_count ? used.message : "none");
    return ALLOCSIM_OK;
}

static allocsim_status convert(struct document *document, const struct read_options *options,
                               struct final_blocks *blocks, struct trace *trace)
{
    struct layout layout;
    uint64_t device;

    TRY(find_layout(document, &layout));
    TRY(choose_device(document, &layout, options->device, trace, &device));
    TRY(snapshot_read_segments(document, layout.segments, device, trace, blocks));
    TRY(snapshot_read_settings(document, trace));
    return snapshot_read_history(
        document, device < layout.histories.count ? layout.histories.values[device] : PICKLE_NONE,
        blocks, trace);
}

static allocsim_status read_snapshot(struct source *source, const struct read_options *options,
                                     struct trace *trace, struct allocsim_error *error)
{
    struct final_blocks blocks = {0};
    struct document document;
    allocsim_status status = document_load(&document, source, &trace->sites, error);

    if (status == ALLOCSIM_OK)
        status = convert(&document, options, &blocks, trace);
    free(blocks.list.items);
    document_free(&document);
    return status;
}

static bool is_pickle(struct text head)
{
    return head.length > 0 && head.start[0] == '\x80';
}

const struct reader snapshot_reader = {"pytorch-snapshot", is_pickle, read_snapshot};
