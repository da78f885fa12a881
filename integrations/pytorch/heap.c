#include "integrations/pytorch/heap.h"

#include <assert.h>
#include <stdlib.h>

#include "base/size.h"

enum {
    PYTORCH_ALIGNMENT = 512,
    CUDA_ALIGNMENT = 256 /* what cudaMalloc promises, and kernels assume */
};

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, cold))
#define SELDOM(condition) __builtin_expect(!!(condition), false)

static uint64_t alignment_for(const struct policy *policy)
{
    uint64_t most = policy->table.max_alignment;

    return most ? size_min(most, PYTORCH_ALIGNMENT) : PYTORCH_ALIGNMENT;
}

allocsim_status heap_accepts(const struct policy *policy, struct allocsim_error *error)
{
    const char *name = policy->table.name;

    if (policy_is_offline(policy))
        return FAIL(error, ALLOCSIM_INVALID, "%s is offline: it needs the whole trace first", name);
    if (policy->resumes)
        return FAIL(error, ALLOCSIM_INVALID, "%s needs a snapshot; use caching", name);
    if (policy->hides_placements)
        return FAIL(error, ALLOCSIM_INVALID,
                    "PyTorch has %s already: set PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync",
                    name);
    if (policy->table.traits & ALLOCSIM_CALLS_CUDA)
        return FAIL(error, ALLOCSIM_INVALID, "%s runs only on the simulated CUDA runtime", name);
    if (alignment_for(policy) < CUDA_ALIGNMENT)
        return FAIL(error, ALLOCSIM_INVALID, "%s cannot align to %d bytes, as CUDA kernels assume",
                    name, CUDA_ALIGNMENT);
    return ALLOCSIM_OK;
}

allocsim_status heap_init(struct heap *heap, const struct policy *policy, struct device *device)
{
    *heap = (struct heap){
        .policy = policy, .device = device, .request = {.alignment = alignment_for(policy)}};
    pool_init(&heap->tensor_nodes, sizeof(struct tensor), NULL);
    pool_init(&heap->lane_nodes, sizeof(struct lane), NULL);
    pool_init(&heap->use_nodes, sizeof(struct use), NULL);
    pool_init(&heap->holding_nodes, sizeof(struct holding), NULL);
    device->listener = heap_hear_device;
    device->listener_context = heap;
    return tensors_grow(&heap->tensors);
}

static allocsim_status find_lane(struct heap *heap, uint64_t stream, struct lane **lane)
{
    for (*lane = heap->lanes; *lane; *lane = (*lane)->next)
        if ((*lane)->stream == stream)
            return ALLOCSIM_OK;
    TRY(pool_reserve(&heap->lane_nodes, 1));
    *lane = pool_take(&heap->lane_nodes);
    **lane = (struct lane){.next = heap->lanes, .stream = stream};
    heap->lanes = *lane;
    return ALLOCSIM_OK;
}

static bool shares_instance(const struct heap *heap)
{
    return heap->policy->table.traits & ALLOCSIM_HONOURS_STREAMS;
}

const struct lane *heap_next_instance(const struct heap *heap, const struct lane *lane)
{
    if (lane && shares_instance(heap))
        return NULL;
    lane = lane ? lane->next : heap->lanes;
    while (lane && !lane->has_instance)
        lane = lane->next;
    return lane;
}

static allocsim_status give_instance(struct heap *heap, struct lane *lane,
                                     struct allocsim_error *error)
{
    struct allocsim_value values[POLICY_MAX_OPTIONS] = {0};
    const struct lane *other = shares_instance(heap) ? heap_next_instance(heap, NULL) : NULL;

    options_values(&heap->policy->options, values);
    if (other)
        lane->instance = other->instance;
    else
        TRY(error_context(
            error,
            heap->policy->table.create(&heap->device->public, values, &lane->instance, error),
            "policy %s", heap->policy->table.name));
    lane->has_instance = true;
    return ALLOCSIM_OK;
}

COLD void announce(const struct heap *heap, enum backend_action action, const struct tensor *tensor)
{
    heap_announce(heap, (struct backend_event){.action = action,
                                               .address = tensor->address,
                                               .size = tensor->size,
                                               .stream = tensor->lane->stream,
                                               .block_size = tensor->block.size});
}

void heap_close(struct heap *heap)
{
    heap->observer = NULL;
    for (const struct lane *lane = NULL; (lane = heap_next_instance(heap, lane));)
        heap->policy->table.destroy(lane->instance);
    heap->device->listener = NULL;
    free(heap->tensors.buckets);
    map_free(&heap->segments);
    map_free(&heap->handles);
    pool_free(&heap->tensor_nodes);
    pool_free(&heap->lane_nodes);
    pool_free(&heap->use_nodes);
    pool_free(&heap->holding_nodes);
}

/* ---- Freeing ---- */

HOT struct meter meter_for(struct heap *heap, const struct tensor *tensor)
{
    return meter_of(&heap->statistics, heap_size_class(tensor->size));
}

HOT void count_active_no_more(struct meter meter, const struct tensor *tensor)
{
    gauge_lower(meter, STAT_ACTIVE, 1);
    gauge_lower(meter, STAT_ACTIVE_BYTES, tensor->block.size);
    gauge_lower(meter, STAT_REQUESTED_BYTES, tensor->size);
}

HOT void count_live_no_more(struct meter meter, const struct tensor *tensor)
{
    gauge_lower(meter, STAT_ALLOCATION, 1);
    gauge_lower(meter, STAT_ALLOCATED_BYTES, tensor->block.size);
}

HOT allocsim_status give_back(struct heap *heap, struct tensor *tensor)
{
    allocsim_status answer =
        heap->policy->table.free(tensor->lane->instance, &tensor->block, tensor->lane->stream);

    pool_give(&heap->tensor_nodes, tensor);
    return answer;
}

static allocsim_status complete(struct heap *heap, struct tensor *tensor)
{
    count_active_no_more(meter_for(heap, tensor), tensor);
    if (heap->observer)
        announce(heap, BACKEND_FREE_COMPLETED, tensor);
    return give_back(heap, tensor);
}

static allocsim_status complete_after_uses(struct heap *heap, struct tensor *tensor)
{
    struct allocsim_device *device = &heap->device->public;

    for (struct use *use = tensor->uses, *next; use; use = next) {
        struct lane *lane = use->lane;

        next = use->next;
        use->fence = device->ops->fence_record(device, lane->stream);
        use->next = NULL;
        *(lane->oldest ? &lane->newest->next : &lane->oldest) = use;
        lane->newest = use;
        heap->unfinished++;
    }
    return tensor->use_count ? ALLOCSIM_OK : complete(heap, tensor);
}

COLD allocsim_status free_in_steps(struct heap *heap, struct tensor *tensor, bool postpones)
{
    if (!heap->statistics.counts_live)
        statistics_start_counting_live(&heap->statistics);
    count_live_no_more(meter_for(heap, tensor), tensor);
    if (heap->observer)
        announce(heap, BACKEND_FREE_REQUESTED, tensor);
    if (!postpones)
        return complete_after_uses(heap, tensor);
    tensor->next = heap->postponed;
    heap->postponed = tensor;
    heap->unfinished++;
    return ALLOCSIM_OK;
}

allocsim_status heap_free(struct heap *heap, struct tensor **link, bool postpones)
{
    struct tensor *tensor = *link;
    struct meter meter = meter_for(heap, tensor);

    tensors_unlink(&heap->tensors, link);
    if (SELDOM(tensor->uses || heap->observer || postpones))
        return free_in_steps(heap, tensor, postpones);
    count_active_no_more(meter, tensor);
    if (heap->statistics.counts_live)
        count_live_no_more(meter, tensor);
    return give_back(heap, tensor);
}

allocsim_status heap_note_use(struct heap *heap, struct tensor *tensor, uint64_t stream)
{
    struct lane *lane;

    if (tensor->lane->stream == stream)
        return ALLOCSIM_OK;
    for (const struct use *use = tensor->uses; use; use = use->next)
        if (use->lane->stream == stream)
            return ALLOCSIM_OK;
    TRY(find_lane(heap, stream, &lane));
    TRY(pool_reserve(&heap->use_nodes, 1));

    struct use *use = pool_take(&heap->use_nodes);
    *use = (struct use){.next = tensor->uses, .tensor = tensor, .lane = lane};
    tensor->uses = use;
    tensor->use_count++;
    return ALLOCSIM_OK;
}

/* The tensor goes back on its own stream, so it is enough for that stream to follow the use. */
static bool is_over(struct allocsim_device *device, const struct use *use)
{
    return device->ops->stream_follows(device, use->tensor->lane->stream, use->fence) ||
           device->ops->fence_query(device, use->fence);
}

static allocsim_status finish_uses(struct heap *heap, struct lane *lane, bool wait)
{
    struct allocsim_device *device = &heap->device->public;

    while (lane->oldest) {
        struct use *use = lane->oldest;
        struct tensor *tensor = use->tensor;

        if (wait)
            device->ops->fence_wait(device, use->fence);
        else if (!is_over(device, use))
            break;
        lane->oldest = use->next;
        pool_give(&heap->use_nodes, use);
        heap->unfinished--;
        if (--tensor->use_count == 0)
            TRY(complete(heap, tensor));
    }
    return ALLOCSIM_OK;
}

static allocsim_status collect(struct heap *heap, bool wait)
{
    while (heap->postponed) {
        struct tensor *tensor = heap->postponed;

        heap->postponed = tensor->next;
        heap->unfinished--;
        TRY(complete_after_uses(heap, tensor));
    }
    for (struct lane *lane = heap->lanes; lane && heap->unfinished; lane = lane->next)
        TRY(finish_uses(heap, lane, wait));
    return ALLOCSIM_OK;
}

allocsim_status heap_trim(struct heap *heap)
{
    heap->statistics.flushes++;
    TRY(collect(heap, true));
    for (const struct lane *lane = NULL;
         heap->policy->table.trim && (lane = heap_next_instance(heap, lane));)
        TRY(heap->policy->table.trim(lane->instance));
    return ALLOCSIM_OK;
}

/* ---- Allocating ---- */

/* Sets the recent lane, takes back what has become free, and makes room for one more tensor. */
__attribute__((noinline)) static allocsim_status prepare(struct heap *heap,
                                                         struct allocsim_error *error)
{
    struct lane *lane;

    TRY(device_outcome(heap->device, find_lane(heap, heap->request.stream, &lane), error));
    if (!lane->has_instance)
        TRY(give_instance(heap, lane, error));
    heap->recent_lane = lane;
    TRY(device_outcome(heap->device, collect(heap, false), error));
    TRY(pool_reserve(&heap->tensor_nodes, 1));
    return heap->tensors.room ? ALLOCSIM_OK : tensors_grow(&heap->tensors);
}

HOT allocsim_status ask(struct heap *heap, struct tensor *tensor)
{
    tensor->block = (struct allocsim_block){0};
    return heap->policy->table.alloc(tensor->lane->instance, &heap->request, &tensor->block);
}

static allocsim_status refuse(struct heap *heap, const struct tensor *tensor,
                              struct allocsim_error *error)
{
    const struct allocsim_policy *table = &heap->policy->table;
    const char *why = table->why_refused ? table->why_refused(tensor->lane->instance) : NULL;
    uint64_t private_bytes = heap->private_counts.gauges[STAT_REQUESTED_BYTES][0].current;

    heap->refusals++;
    return FAIL(
        error, ALLOCSIM_REFUSED,
        "the policy %s holds %s of the %s that it may take, and %s of that is in tensors%s%s",
        table->name, size_format(heap->device->totals.footprint).text,
        size_format(heap->device->public.total).text,
        size_format(gauge_total(&heap->statistics, STAT_REQUESTED_BYTES) - private_bytes).text,
        why ? ": " : "", why ? why : "");
}

/* The policy has done what it can before it refuses; held blocks and other instances remain. */
static allocsim_status insist(struct heap *heap, struct tensor *tensor)
{
    if (!heap->unfinished && (shares_instance(heap) || !heap->lanes->next))
        return ALLOCSIM_REFUSED;
    TRY(heap_trim(heap));
    return ask(heap, tensor);
}

HOT struct recent_segment *recent_segment_of(struct heap *heap, const struct tensor *tensor)
{
    return &heap->recent_segments[tensor->block.segment % HEAP_RECENT_SEGMENTS];
}

HOT bool lies_in(const struct tensor *tensor, const struct recent_segment *segment)
{
    const struct allocsim_block *block = &tensor->block;

    return block->segment == segment->id && block->offset < segment->size &&
           tensor->size <= segment->size - block->offset;
}

/* All but the usual answer, which is a block in a recent segment. Success makes it that. */
COLD allocsim_status weigh_answer(struct heap *heap, struct tensor *tensor, allocsim_status answer,
                                  struct allocsim_error *error)
{
    answer = device_outcome(heap->device,
                            answer == ALLOCSIM_REFUSED ? insist(heap, tensor) : answer, error);
    TRY(answer == ALLOCSIM_REFUSED ? refuse(heap, tensor, error) : answer);

    const struct holding *segment = heap_segment(heap, tensor->block.segment);
    struct recent_segment *recent = recent_segment_of(heap, tensor);
    if (segment)
        *recent = (struct recent_segment){tensor->block.segment, segment->address, segment->size};
    if (!lies_in(tensor, recent))
        return FAIL(error, ALLOCSIM_BROKEN_RULE,
                    "the policy %s placed a block outside its segments", heap->policy->table.name);
    return ALLOCSIM_OK;
}

HOT void count_alloc(struct heap *heap, struct tensor *tensor)
{
    struct meter meter = meter_for(heap, tensor);

    gauge_raise(meter, STAT_ACTIVE, 1);
    gauge_raise(meter, STAT_ACTIVE_BYTES, tensor->block.size);
    gauge_raise(meter, STAT_REQUESTED_BYTES, tensor->size);
    if (heap->statistics.counts_live) {
        gauge_raise(meter, STAT_ALLOCATION, 1);
        gauge_raise(meter, STAT_ALLOCATED_BYTES, tensor->block.size);
    }
}

allocsim_status heap_alloc(struct heap *heap, uint64_t size, uint64_t stream, uint64_t *address,
                           struct allocsim_error *error)
{
    assert(size > 0);
    heap->request.size = size;
    heap->request.stream = stream;
    if (SELDOM(!heap->recent_lane || heap->recent_lane->stream != stream || heap->unfinished ||
               !heap->tensors.room || !heap->tensor_nodes.spare_count || heap->device->fault))
        TRY(prepare(heap, error));

    struct tensor *tensor = pool_take(&heap->tensor_nodes);
    tensor->size = size;
    tensor->lane = heap->recent_lane;
    tensor->uses = NULL;
    tensor->use_count = 0;

    allocsim_status status = ask(heap, tensor);
    if (SELDOM(status || heap->device->fault ||
               !lies_in(tensor, recent_segment_of(heap, tensor))) &&
        (status = weigh_answer(heap, tensor, status, error)) != ALLOCSIM_OK) {
        pool_give(&heap->tensor_nodes, tensor);
        return status;
    }
    *address = tensor->address = recent_segment_of(heap, tensor)->address + tensor->block.offset;
    tensors_add(&heap->tensors, tensor);
    count_alloc(heap, tensor);
    if (SELDOM(heap->observer))
        announce(heap, BACKEND_ALLOC, tensor);
    return ALLOCSIM_OK;
}
