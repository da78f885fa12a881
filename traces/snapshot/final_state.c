/* The `segments` of a snapshot: the allocator's state at the end of its history. */
#include "traces/snapshot/parts.h"

static allocsim_status check_blocks(struct document *document, struct pickle_items dicts,
                                    uint64_t room, bool *some_are_deferred)
{
    for (size_t i = 0; i < dicts.count; i++) {
        struct snapshot_block block;

        TRY(document_block(document, dicts.values[i], &block));
        if (block.size == 0 || block.size > room)
            return FAIL(document->error, ALLOCSIM_INVALID,
                        "block %zu has no size, or does not fit in the segment", i);
        room -= block.size;
        *some_are_deferred |= block.state != WORD_inactive && block.state != WORD_active_allocated;
    }
    return ALLOCSIM_OK;
}

/* Otherwise a small file could name one long list of blocks in every segment. */
static allocsim_status claim_list(struct document *document, pickle_value list)
{
    if (pickle_type(list) != PICKLE_LIST)
        return ALLOCSIM_OK;

    pickle_value *claimed = &document->pickle.containers.items[pickle_payload(list)].folded;
    if (*claimed != PICKLE_NONE)
        return FAIL(document->error, ALLOCSIM_INVALID, "it shares its blocks with another");
    *claimed = list;
    return ALLOCSIM_OK;
}

static allocsim_status read_segment(struct document *document, pickle_value dict,
                                    struct trace *trace, struct final_blocks *blocks)
{
    pickle_value list = document_get(document, dict, WORD_blocks);
    struct final_segment segment = {
        .small = document_word(document_get(document, dict, WORD_segment_type)) == WORD_small,
        .expandable =
            document_get(document, dict, WORD_is_expandable) == pickle_make(PICKLE_INTEGER, 1),
    };

    if (!document_get_unsigned(document, dict, WORD_address, &segment.address) ||
        !document_get_unsigned(document, dict, WORD_total_size, &segment.size) ||
        segment.size > UINT64_MAX - segment.address || !pickle_is_list(list))
        return FAIL(
            document->error, ALLOCSIM_INVALID,
            "it lacks a sound address, total_size or blocks; is this a PyTorch memory snapshot?");
    document_get_unsigned(document, dict, WORD_stream, &segment.stream);
    TRY(document_pool(document, document_get(document, dict, WORD_segment_pool_id), &segment.pool));
    if (segment.pool == POOL_UNKNOWN)
        segment.pool = 0;
    TRY(ARRAY_PUSH(&trace->final_segments, segment));
    TRY(claim_list(document, list));

    struct pickle_items dicts = pickle_items_of(&document->pickle, list);
    TRY(check_blocks(document, dicts, segment.size, &blocks->some_are_deferred));
    blocks->count += dicts.count;
    return ARRAY_PUSH(&blocks->segments, (struct segment_blocks){segment, dicts});
}

allocsim_status snapshot_read_segments(struct document *document, pickle_value segments,
                                       uint64_t device, struct trace *trace,
                                       struct final_blocks *blocks)
{
    struct pickle_items list = pickle_items_of(&document->pickle, segments);

    for (size_t i = 0; i < list.count; i++) {
        uint64_t its_device = 0;

        document_get_unsigned(document, list.values[i], WORD_device, &its_device);
        if (its_device == device)
            TRY(error_context(document->error,
                              read_segment(document, list.values[i], trace, blocks), "segment %zu",
                              i));
    }
    return trace_order_final_segments(trace, document->error);
}
