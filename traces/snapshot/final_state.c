/* The `segments` of a snapshot: the allocator's state at the end of its history. */
#include "traces/snapshot/parts.h"

/* Around version 2.0, a block kept its request in a `history` list. */
static allocsim_status read_request(struct document *document, pickle_value block,
                                    struct new_request *request)
{
    struct pickle_items history =
        pickle_items_of(&document->pickle, document_get(document, block, WORD_history));
    pickle_value frames = document_get(document, block, WORD_frames);

    if (history.count) {
        document_get_unsigned(document, history.values[0], WORD_real_size, &request->size);
        frames = document_get(document, history.values[0], WORD_frames);
    }
    document_get_unsigned(document, block, WORD_requested_size, &request->size);
    return document_site(document, frames, &request->site);
}

static allocsim_status read_blocks(struct document *document, struct pickle_items list,
                                   const struct final_segment *segment, struct final_blocks *blocks)
{
    uint64_t used = 0;

    for (size_t i = 0; i < list.count; i++) {
        enum word state = document_word(document_get(document, list.values[i], WORD_state));
        struct final_block block = {
            .request = {.address = segment->address + used,
                        .traits = {.alignment = 1,
                                   .stream = segment->stream,
                                   .pool = segment->pool}},
            .deferred = state != WORD_active_allocated,
        };

        if (!document_get_unsigned(document, list.values[i], WORD_size, &block.block_size) ||
            block.block_size == 0 || block.block_size > segment->size - used)
            return FAIL(document->error, ALLOCSIM_INVALID,
                        "block %zu has no size, or does not fit in the segment", i);
        used += block.block_size;
        if (state == WORD_inactive)
            continue;
        block.request.size = block.block_size;
        TRY(read_request(document, list.values[i], &block.request));
        TRY(ARRAY_PUSH(&blocks->list, block));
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
    return read_blocks(document, pickle_items_of(&document->pickle, list), &segment, blocks);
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
