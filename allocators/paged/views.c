/*
 * Views: second mappings that make scattered handles contiguous.
 *
 * A view outlives its block, so that the same pieces cost no driver call the next time. An idle one
 * is unmapped only when there are too many or its memory is to go, and only behind a fence.
 */
#include <assert.h>

#include "allocators/paged/state.h"
#include "base/hash.h"

static uint64_t content_key(const struct paged *paged, const struct span *first)
{
    uint64_t key = 0;

    for (const struct span *piece = first; piece; piece = piece->next_piece) {
        struct stretch under = handles_under(paged, piece);

        key = hash_word(hash_word(key, under.begin), under.end);
    }
    return key;
}

static bool shows(const struct paged *paged, const struct view *view, const struct span *piece)
{
    for (size_t i = 0; i < view->stretch_count; i++, piece = piece->next_piece) {
        struct stretch under = piece ? handles_under(paged, piece) : (struct stretch){0};

        if (!piece || under.begin != view->stretches[i].begin ||
            under.end != view->stretches[i].end)
            return false;
    }
    return !piece;
}

static void unmake(struct paged *paged, struct view *view, uint64_t mapped)
{
    struct allocsim_device *device = paged->device;

    if (mapped)
        device->ops->unmap(device, view->segment.id, 0, mapped);
    device->ops->unreserve(device, view->segment.id);
    device->ops->host_free(device, view);
}

static void leave_idle(struct view *view)
{
    struct heap *heap = view->idle_in;

    assert(heap->idle_mappings >= view->handle_count);
    tree_remove(&heap->idle_views, &view->by_age);
    heap->idle_mappings -= view->handle_count;
}

static void drop(struct paged *paged, struct view *view)
{
    tree_remove(&paged->views, &view->by_content);
    unmake(paged, view, view->segment.size);
}

static struct view *oldest_idle(const struct heap *heap)
{
    struct tree_node *node = tree_first(&heap->idle_views);

    return node ? CONTAINER_OF(node, struct view, by_age) : NULL;
}

static void drop_safe_views(struct paged *paged, struct heap *heap, uint64_t mappings_to_keep)
{
    for (struct view *view; heap->idle_mappings > mappings_to_keep && (view = oldest_idle(heap)) &&
                            view->by_age.key <= heap->safe_clock;) {
        leave_idle(view);
        drop(paged, view);
    }
}

static void record_fences(struct paged *paged, struct heap *heap)
{
    struct allocsim_device *device = paged->device;

    heap->fences.own = device->ops->fence_record(device, heap->stream);
    if (is_side_heap(paged, heap))
        heap->fences.main = device->ops->fence_record(device, paged->main_heap->stream);
    heap->fence_clock = heap->clock;
}

static void await_fences(struct allocsim_device *device, struct fences fences)
{
    device->ops->fence_wait(device, fences.own);
    if (fences.main)
        device->ops->fence_wait(device, fences.main);
}

static bool have_passed(struct allocsim_device *device, struct fences fences)
{
    return device->ops->fence_query(device, fences.own) &&
           (!fences.main || device->ops->fence_query(device, fences.main));
}

static void note_fences_passed(struct heap *heap)
{
    heap->safe_clock = heap->fence_clock;
    heap->fences = (struct fences){0};
}

void views_settle(struct paged *paged, struct heap *heap)
{
    if (heap->safe_clock < heap->clock) {
        record_fences(paged, heap);
        await_fences(paged->device, heap->fences);
        note_fences_passed(heap);
    }
    drop_safe_views(paged, heap, 0);
}

/*
 * Unmaps the oldest idle views beyond the limit, as far as it can without waiting. Those of a
 * private pool stay, since a graph may replay into them.
 */
static void thin_out(struct paged *paged, struct heap *heap)
{
    if (heap->pool || heap->idle_mappings <= paged->most_idle_mappings)
        return;
    if (heap->fences.own && have_passed(paged->device, heap->fences))
        note_fences_passed(heap);
    drop_safe_views(paged, heap, paged->most_idle_mappings);
    if (!heap->fences.own && heap->idle_mappings > paged->most_idle_mappings)
        record_fences(paged, heap);
}

/* Handles with consecutive numbers go in one call. */
static allocsim_status map_stretch(struct paged *paged, struct view *view, struct stretch stretch,
                                   uint64_t *mapped)
{
    const struct handle *handle = handle_at(paged, stretch.begin);

    while (handle && handle->node.key < stretch.end) {
        struct allocsim_handles run = {handle->number, 0};
        uint64_t bytes = 0;

        for (; handle && handle->node.key < stretch.end && handle->number == run.first + run.count;
             handle = HANDLE_OF(tree_next(&handle->node))) {
            run.count++;
            bytes += handle->size;
        }
        TRY(paged->device->ops->map(paged->device, view->segment.id, *mapped, run));
        *mapped += bytes;
        view->handle_count += run.count;
    }
    return ALLOCSIM_OK;
}

static allocsim_status make(struct paged *paged, const struct span *first, struct view **made)
{
    struct allocsim_device *device = paged->device;
    size_t count = 0;
    uint64_t size = 0, mapped = 0;

    for (const struct span *piece = first; piece; piece = piece->next_piece)
        count++;

    struct view *view =
        device->ops->host_alloc(device, 1, sizeof *view + count * sizeof *view->stretches);
    if (!view)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (const struct span *piece = first; piece; piece = piece->next_piece) {
        view->stretches[view->stretch_count] = handles_under(paged, piece);
        size += stretch_size(view->stretches[view->stretch_count++]);
    }

    allocsim_status status = device->ops->reserve(device, size, &view->segment);
    if (status != ALLOCSIM_OK) {
        device->ops->host_free(device, view);
        return status;
    }
    for (size_t i = 0; i < count && status == ALLOCSIM_OK; i++)
        status = map_stretch(paged, view, view->stretches[i], &mapped);
    if (status == ALLOCSIM_OK)
        *made = view;
    else
        unmake(paged, view, mapped);
    return status;
}

/* A view of the same handles must be idle: a block that used it would overlap these pieces. */
allocsim_status view_acquire(struct paged *paged, struct span *first)
{
    assert(first->next_piece && !first->view);

    struct heap *heap = first->heap;
    uint64_t key = content_key(paged, first);

    for (struct tree_node *node; (node = tree_find(&paged->views, key)); key++) {
        struct view *view = CONTAINER_OF(node, struct view, by_content);

        if (shows(paged, view, first)) {
            leave_idle(view);
            first->view = view;
            return ALLOCSIM_OK;
        }
    }
    thin_out(paged, heap);
    TRY(make(paged, first, &first->view));
    tree_insert(&paged->views, &first->view->by_content, key, 0);
    paged->views_made++;
    return ALLOCSIM_OK;
}

void view_release(struct heap *heap, struct view *view)
{
    view->idle_in = heap;
    tree_insert(&heap->idle_views, &view->by_age, heap->clock, 0);
    heap->idle_mappings += view->handle_count;
}

void views_destroy(struct paged *paged)
{
    while (paged->views.root)
        drop(paged, CONTAINER_OF(paged->views.root, struct view, by_content));
}
