/*
 * Stream capture, as far as an allocator meets it: which streams are being captured, and which of
 * its calls would spoil that. No graph is built, and none can be launched.
 */
#include "sim/runtime/runtime.h"

/* One for each stream of a capture. */
struct member {
    struct tree_node by_stream;
    uint64_t capture;
    unsigned mode;
    bool is_origin, is_spoilt;
};

static _Thread_local unsigned mode_of_thread = CU_CAPTURE_GLOBAL;

static struct member *member_of(struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct member, by_stream) : NULL;
}

static struct member *find_member(const struct gpu *gpu, uint64_t stream)
{
    return gpu ? member_of(tree_find(&gpu->captured, stream)) : NULL;
}

static struct member *find_any_member(const struct gpu *gpu, uint64_t capture)
{
    TREE_FOR_EACH (node, &gpu->captured)
        if (member_of(node)->capture == capture)
            return member_of(node);
    return NULL;
}

static cu_result add_member(struct gpu *gpu, uint64_t stream, struct member like)
{
    struct member *member = object_new(sizeof *member);

    if (!member)
        return gpu_result(gpu, ALLOCSIM_NO_HOST_MEMORY);
    *member = like;
    tree_insert(&gpu->captured, &member->by_stream, stream, 0);
    return CU_OK;
}

static void drop_member(struct gpu *gpu, struct member *member)
{
    tree_remove(&gpu->captured, &member->by_stream);
    object_delete(member);
}

cu_result capture_begin(struct gpu *gpu, cu_stream name, unsigned mode)
{
    uint64_t stream;

    CU_TRY(stream_number(gpu, name, &stream));
    if (mode > CU_CAPTURE_RELAXED)
        return CU_INVALID_VALUE;
    if (!name || name == CU_LEGACY_STREAM)
        return CU_NOT_IN_CAPTURE;
    if (find_member(gpu, stream))
        return CU_ILLEGAL_STATE;
    return add_member(gpu, stream,
                      (struct member){.capture = object_name(), .mode = mode, .is_origin = true});
}

cu_result capture_end(struct gpu *gpu, cu_stream name, void **graph)
{
    uint64_t stream;

    CU_TRY(stream_number(gpu, name, &stream));

    struct member *member = find_member(gpu, stream);
    if (!member)
        return CU_ILLEGAL_STATE;
    if (!member->is_origin)
        return capture_spoil(gpu, member->capture, CU_CAPTURE_UNMATCHED);

    const struct member ended = *member;
    while ((member = find_any_member(gpu, ended.capture)))
        drop_member(gpu, member);
    if (graph)
        *graph = ended.is_spoilt ? NULL : (void *)ended.capture;
    return ended.is_spoilt ? CU_CAPTURE_SPOILT : CU_OK;
}

cu_result capture_status(struct gpu *gpu, cu_stream name, unsigned *status, uint64_t *capture)
{
    uint64_t stream;

    CU_TRY(stream_number(gpu, name, &stream));
    if (!status)
        return CU_INVALID_VALUE;

    const struct member *member = find_member(gpu, stream);
    *status = !member ? CU_NOT_CAPTURING : member->is_spoilt ? CU_CAPTURING_IN_VAIN : CU_CAPTURING;
    if (member && capture)
        *capture = member->capture;
    return CU_OK;
}

cu_result capture_exchange_mode(unsigned *mode)
{
    unsigned before = mode_of_thread;

    if (!mode || *mode > CU_CAPTURE_RELAXED)
        return CU_INVALID_VALUE;
    mode_of_thread = *mode;
    *mode = before;
    return CU_OK;
}

uint64_t capture_of(const struct gpu *gpu, uint64_t stream)
{
    const struct member *member = find_member(gpu, stream);

    return member ? member->capture : 0;
}

static cu_result misuse_ended(struct gpu *gpu)
{
    return gpu_misuse(gpu, CU_INVALID_VALUE, "the event's capture has ended");
}

cu_result capture_join(struct gpu *gpu, uint64_t stream, uint64_t capture)
{
    const struct member *other = find_any_member(gpu, capture);

    if (!other)
        return misuse_ended(gpu);
    if (find_member(gpu, stream))
        return capture_of(gpu, stream) == capture ? CU_OK
                                                  : gpu_unsimulated(gpu, " between two captures");
    return add_member(
        gpu, stream,
        (struct member){.capture = capture, .mode = other->mode, .is_spoilt = other->is_spoilt});
}

cu_result capture_spoil(struct gpu *gpu, uint64_t capture, cu_result result)
{
    if (!find_any_member(gpu, capture))
        return misuse_ended(gpu);
    TREE_FOR_EACH (node, &gpu->captured)
        member_of(node)->is_spoilt |= member_of(node)->capture == capture;
    return gpu_misuse(gpu, result, "it is not allowed while a stream is being captured");
}

cu_result capture_check(struct gpu *gpu, enum hazard hazard)
{
    cu_result result = CU_OK;

    if (hazard == UNSAFE_IN_CAPTURE && mode_of_thread == CU_CAPTURE_RELAXED)
        return CU_OK;
    TREE_FOR_EACH (node, &gpu->captured)
        if (hazard == ILLEGAL_IN_CAPTURE || member_of(node)->mode != CU_CAPTURE_RELAXED)
            result = capture_spoil(gpu, member_of(node)->capture, CU_NOT_IN_CAPTURE);
    return result;
}

void captures_close(struct gpu *gpu)
{
    while (gpu->captured.root)
        drop_member(gpu, member_of(gpu->captured.root));
}
