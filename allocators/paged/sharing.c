/*
 * Passing idle handles from one stream's heap to another's. They stay mapped where they are, so
 * all that it takes is order: the new stream must follow the old one's last use of them.
 *
 * Fences are recorded as handles fall idle, and a handle is passed on once its fence has passed.
 * To wait for it instead would keep the two streams from overlapping, since the host may be a whole
 * step ahead of the GPU. So a stream waits only when the device is full, and the host never does.
 * Private pools take no part.
 *
 * The main stream may still read what a side stream has freed. FSDP frees gradients so while the
 * optimizer runs, and makes the side stream wait only before it allocates again. Memory therefore
 * leaves a side stream, for another or for the device, only behind a fence of the main one too.
 */
#include <assert.h>

#include "allocators/paged/state.h"

enum {
    REQUESTS_PER_FENCE = 2,
    MOST_HOLES_SEEN = 32 /* in each heap */
};

static void note_use(struct paged *paged, struct handle *handle, struct heap *heap)
{
    if (!handle->unfenced_in) {
        handle->next_unfenced = paged->unfenced;
        paged->unfenced = handle;
    }
    handle->unfenced_in = heap;
}

void sharing_note_idle(struct paged *paged, struct heap *heap, struct stretch stretch)
{
    for (struct handle *handle = handle_at(paged, stretch.begin);
         !heap->pool && handle && handle->node.key < stretch.end;
         handle = HANDLE_OF(tree_next(&handle->node)))
        note_use(paged, handle, heap);
}

void sharing_admit(struct paged *paged, struct heap *heap)
{
    if (heap->pool || paged->is_shared)
        return;
    if (!paged->main_heap) {
        paged->main_heap = heap;
        return;
    }
    paged->is_shared = true;
    TREE_FOR_EACH (node, &paged->handles)
        note_use(paged, HANDLE_OF(node), paged->main_heap);
}

static uint64_t fence_of_round(struct paged *paged, struct heap *heap)
{
    if (heap->fence_round != paged->fence_round) {
        heap->fence_round = paged->fence_round;
        heap->shared_fence = paged->device->ops->fence_record(paged->device, heap->stream);
    }
    return heap->shared_fence;
}

void sharing_record_fences(struct paged *paged)
{
    paged->fence_round++;
    for (struct handle *handle = paged->unfenced; handle; handle = handle->next_unfenced) {
        struct heap *heap = handle->unfenced_in;

        handle->fences.own = fence_of_round(paged, heap);
        handle->fences.main =
            is_side_heap(paged, heap) ? fence_of_round(paged, paged->main_heap) : 0;
        handle->unfenced_in = NULL;
    }
    paged->unfenced = NULL;
    paged->next_fences_at = paged->requests + REQUESTS_PER_FENCE;
}

/* What a hole can give. */
struct offer {
    struct span *hole;
    struct stretch part;
    struct fences fences;
};

static bool follows(struct allocsim_device *device, const struct heap *heap, uint64_t fence)
{
    return !fence || device->ops->stream_follows(device, heap->stream, fence);
}

static bool is_done_with(const struct paged *paged, const struct claim *claim,
                         const struct handle *handle)
{
    struct allocsim_device *device = paged->device;
    const struct fences fences = handle->fences;

    return (follows(device, claim->heap, fences.own) ||
            device->ops->fence_query(device, fences.own)) &&
           (follows(device, claim->heap, fences.main) ||
            device->ops->fence_query(device, fences.main));
}

/* From the top, since its own stream takes from the bottom and has used that last. */
static struct offer offer_of(const struct paged *paged, const struct claim *claim,
                             struct span *hole)
{
    struct stretch idle = handles_within(paged, hole);
    struct offer offer = {hole, {idle.end, idle.end}, {0}};

    while (offer.part.begin > idle.begin && stretch_size(offer.part) < claim->bytes) {
        const struct handle *handle = handle_at(paged, offer.part.begin - 1);

        if (handle->unfenced_in || !(claim->may_wait || is_done_with(paged, claim, handle)))
            break;
        offer.part.begin = handle->node.key;
        offer.fences.own = size_max(offer.fences.own, handle->fences.own);
        offer.fences.main = size_max(offer.fences.main, handle->fences.main);
    }
    return offer;
}

static void put_behind(struct allocsim_device *device, const struct heap *heap, uint64_t fence)
{
    if (!follows(device, heap, fence))
        device->ops->stream_wait(device, heap->stream, fence);
}

static allocsim_status accept(struct paged *paged, struct heap *heap, struct offer offer)
{
    assert(offer.hole->heap != heap && !offer.hole->heap->pool && !heap->pool);
    TRY(pool_reserve(&paged->span_nodes, 2));
    put_behind(paged->device, heap, offer.fences.own);
    put_behind(paged->device, heap, offer.fences.main);

    struct span *span = span_carve(paged, offer.hole, offer.part);
    span->heap = heap;
    span_vacate(paged, span, SPAN_HOLE);
    /* The old stream's work now counts as the new one's, as if that had freed the memory. */
    heap->clock++;
    sharing_note_idle(paged, heap, offer.part);
    paged->bytes_reclaimed += stretch_size(offer.part);
    return ALLOCSIM_OK;
}

static bool may_give(const struct heap *other, const struct heap *heap)
{
    return other != heap && !other->pool && !heap->pool;
}

allocsim_status sharing_take_hole(struct paged *paged, struct claim claim)
{
    struct offer best = {0};

    TREE_FOR_EACH (node, &paged->heaps) {
        const struct heap *other = HEAP_OF(node);
        struct span *hole = may_give(other, claim.heap) ? span_best_hole(other, claim.bytes) : NULL;

        for (int seen = 0; hole && seen < MOST_HOLES_SEEN; hole = span_larger_hole(hole), seen++) {
            struct offer offer = offer_of(paged, &claim, hole);

            if (stretch_size(offer.part) < claim.bytes)
                continue;
            best = !best.hole || hole->size < best.hole->size ? offer : best;
            break;
        }
    }
    return best.hole ? accept(paged, claim.heap, best) : ALLOCSIM_OK;
}

allocsim_status sharing_take_pieces(struct paged *paged, struct claim claim)
{
    TREE_FOR_EACH (node, &paged->heaps) {
        const struct heap *other = HEAP_OF(node);
        struct span *hole = may_give(other, claim.heap) ? span_largest_hole(other) : NULL;

        for (int seen = 0; claim.bytes && hole && seen < MOST_HOLES_SEEN;) {
            struct offer offer = offer_of(paged, &claim, hole);

            hole = span_smaller_hole(hole);
            if (stretch_size(offer.part))
                TRY(accept(paged, claim.heap, offer));
            seen += stretch_size(offer.part) == 0;
            claim.bytes -= size_min(claim.bytes, stretch_size(offer.part));
        }
    }
    return ALLOCSIM_OK;
}
