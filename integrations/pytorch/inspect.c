/* What a heap tells of itself: PyTorch's statistics, and the pieces of a snapshot. */
#include <stdlib.h>

#include "base/array.h"
#include "integrations/pytorch/heap.h"

_Static_assert((int)BACKEND_GAUGES == STAT_COUNT && BACKEND_POOLS == 1 + SIZE_CLASSES,
               "backend.h repeats these for C++");

/* ---- Statistics ---- */

struct split_memory {
    const struct heap *heap;
    uint64_t blocks[SIZE_CLASSES], bytes[SIZE_CLASSES];
};

/* Free memory that cannot go back to the device, since its segment is in use. */
static void add_split_piece(void *context, const struct allocsim_piece *piece)
{
    struct split_memory *split = context;
    const struct holding *segment =
        piece->state == ALLOCSIM_PIECE_FREE ? heap_segment(split->heap, piece->segment) : NULL;

    if (segment && !segment->is_reservation && piece->size < segment->size) {
        split->blocks[segment->size_class]++;
        split->bytes[segment->size_class] += piece->size;
    }
}

static void walk_policy(const struct heap *heap, allocsim_piece_visitor *visit, void *context)
{
    for (const struct lane *lane = NULL;
         heap->policy->table.walk && (lane = heap_next_instance(heap, lane));)
        heap->policy->table.walk(lane->instance, visit, context);
}

static void set_own_share(struct heap *heap, enum gauge_name name, enum size_class size_class,
                          uint64_t share)
{
    struct meter meter = meter_of(&heap->statistics, size_class);
    uint64_t wanted = share + heap->private_counts.gauges[name][1 + size_class].current;

    if (wanted > meter.own[name].current)
        gauge_raise(meter, name, wanted - meter.own[name].current);
    else
        gauge_lower(meter, name, meter.own[name].current - wanted);
}

/* Only the policy knows its free blocks, so these two gauges move only when they are read. */
static void sample_split_memory(struct heap *heap)
{
    struct split_memory split = {.heap = heap};

    if (heap->plain_segments)
        walk_policy(heap, add_split_piece, &split);
    for (enum size_class size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        set_own_share(heap, STAT_INACTIVE_SPLIT, size_class, split.blocks[size_class]);
        set_own_share(heap, STAT_INACTIVE_SPLIT_BYTES, size_class, split.bytes[size_class]);
    }
}

static struct backend_gauge exported(uint64_t current, uint64_t peak, uint64_t fallen)
{
    return (struct backend_gauge){current, peak, current + fallen, fallen};
}

static void count_from_start(struct heap *heap, struct backend_counts *counts)
{
    const struct statistics *statistics = &heap->statistics;
    const struct device_totals *totals = &heap->device->totals;
    const struct backend_counts *others = &heap->private_counts;

    sample_split_memory(heap);
    *counts = (struct backend_counts){.device_allocs = totals->allocs + others->device_allocs,
                                      .device_frees = totals->frees + others->device_frees,
                                      .retries = totals->refused_calls + others->retries,
                                      .flushes = statistics->flushes + others->flushes};
    for (enum gauge_name name = 0; name < STAT_COUNT; name++) {
        enum gauge_name counted = gauge_standing_for(statistics, name);
        struct gauge small = statistics->gauges[SMALL][counted];
        struct gauge large = statistics->gauges[LARGE][counted];

        counts->gauges[name][0] =
            exported(small.current + large.current, statistics->joint_peaks[counted],
                     small.fallen + large.fallen);
        counts->gauges[name][1 + SMALL] = exported(small.current, small.peak, small.fallen);
        counts->gauges[name][1 + LARGE] = exported(large.current, large.peak, large.fallen);
    }
}

void heap_count(struct heap *heap, struct backend_counts *counts)
{
    const struct backend_counts *before = &heap->counts_at_reset;

    count_from_start(heap, counts);
    for (size_t name = 0; name < BACKEND_GAUGES; name++) {
        for (size_t pool = 0; pool < BACKEND_POOLS; pool++) {
            counts->gauges[name][pool].allocated -= before->gauges[name][pool].allocated;
            counts->gauges[name][pool].freed -= before->gauges[name][pool].freed;
        }
    }
    counts->device_allocs -= before->device_allocs;
    counts->device_frees -= before->device_frees;
    counts->retries -= before->retries;
    counts->flushes -= before->flushes;
}

/* It only ever rises. */
static uint64_t traffic_of(const struct backend_counts *counts)
{
    uint64_t sum = 0;

    for (size_t name = 0; name < BACKEND_GAUGES; name++)
        sum += counts->gauges[name][0].allocated + counts->gauges[name][0].freed;
    return sum;
}

void heap_count_private(struct heap *heap, const struct backend_counts *counts)
{
    if (traffic_of(counts) < traffic_of(&heap->private_counts))
        return; /* another thread has brought later ones */
    if (!heap->statistics.counts_live)
        statistics_start_counting_live(&heap->statistics);
    for (enum size_class size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        struct meter meter = meter_of(&heap->statistics, size_class);

        for (enum gauge_name name = 0; name < STAT_COUNT; name++) {
            struct backend_gauge now = counts->gauges[name][1 + size_class];
            struct backend_gauge before = heap->private_counts.gauges[name][1 + size_class];

            /* This may wrap below 0, but the next line brings it back before any peak is taken. */
            gauge_lower(meter, name, now.freed - before.freed);
            gauge_raise(meter, name, now.allocated - before.allocated);
        }
    }
    heap->private_counts = *counts;
}

void heap_reset_peaks(struct heap *heap)
{
    struct statistics *statistics = &heap->statistics;
    struct device_totals *totals = &heap->device->totals;

    sample_split_memory(heap);
    for (enum gauge_name name = 0; name < STAT_COUNT; name++) {
        struct gauge *small = &statistics->gauges[SMALL][name];
        struct gauge *large = &statistics->gauges[LARGE][name];

        small->peak = small->current;
        large->peak = large->current;
        statistics->joint_peaks[name] = small->current + large->current;
    }
    totals->peak_footprint = totals->footprint;
}

void heap_reset_totals(struct heap *heap)
{
    count_from_start(heap, &heap->counts_at_reset);
}

void heap_word_refusal(const struct heap *heap, uint64_t size, uint64_t unused, uint64_t limit,
                       struct allocsim_error *text)
{
    uint64_t total = heap->device->driver->total;
    uint64_t allocated = gauge_total(&heap->statistics, STAT_ALLOCATED_BYTES);
    uint64_t reserved = gauge_total(&heap->statistics, STAT_RESERVED_BYTES);

    error_set(
        text,
        "CUDA out of memory. Tried to allocate %s. GPU %d has a total capacity of %s of which "
        "%s is free. %s%s%s is allocated by PyTorch, and %s is reserved by PyTorch but "
        "unallocated.",
        size_format(size).text, (int)heap->device->config.gpu, size_format(total).text,
        size_format(unused).text, limit < total ? size_format(limit).text : "",
        limit < total ? " allowed; " : "", size_format(allocated).text,
        size_format(reserved - size_min(reserved, allocated)).text);
}

/* ---- Pieces ---- */

struct survey {
    const struct heap *heap;
    ARRAY(struct backend_piece) pieces;
    allocsim_status status;
};

static struct backend_piece free_piece(const struct holding *segment, uint64_t address,
                                       uint64_t size)
{
    return (struct backend_piece){.address = address,
                                  .size = size,
                                  .stream = segment->stream,
                                  .segment_address = segment->address,
                                  .segment_size = segment->size,
                                  .state = ALLOCSIM_PIECE_FREE,
                                  .is_mapped = segment->is_reservation,
                                  .is_small = segment->size_class == SMALL};
}

struct backend_piece heap_piece_of(const struct heap *heap, const struct tensor *tensor)
{
    const struct holding *segment = heap_segment(heap, tensor->block.segment);
    struct holding lost = {.is_reservation = true}; /* by a plug-in that broke the rules */
    struct backend_piece piece =
        free_piece(segment ? segment : &lost, tensor->address, tensor->block.size);

    piece.gpu = (int)heap->device->config.gpu;
    piece.requested = tensor->size;
    piece.stream = tensor->lane->stream;
    piece.state = ALLOCSIM_PIECE_LIVE;
    return piece;
}

static void add(struct survey *survey, struct backend_piece piece)
{
    if (survey->status == ALLOCSIM_OK)
        survey->status = ARRAY_PUSH(&survey->pieces, piece);
}

static void add_tensor(struct survey *survey, const struct tensor *tensor,
                       enum allocsim_piece_state state)
{
    struct backend_piece piece = heap_piece_of(survey->heap, tensor);

    piece.state = state;
    add(survey, piece);
}

static void add_tensors(struct survey *survey)
{
    const struct heap *heap = survey->heap;

    for (size_t i = 0; i < heap->tensors.bucket_count; i++)
        for (const struct tensor *tensor = heap->tensors.buckets[i]; tensor; tensor = tensor->next)
            add_tensor(survey, tensor, ALLOCSIM_PIECE_LIVE);
    for (const struct tensor *tensor = heap->postponed; tensor; tensor = tensor->next)
        add_tensor(survey, tensor, ALLOCSIM_PIECE_DEFERRED);
    for (const struct lane *lane = heap->lanes; lane; lane = lane->next)
        for (const struct use *use = lane->oldest; use; use = use->next)
            add_tensor(survey, use->tensor, ALLOCSIM_PIECE_DEFERRED);
}

/* Blocks are left to add_tensors: one that is stitched lies elsewhere than the policy's pieces. */
static void add_free_pages(void *context, const struct allocsim_piece *piece)
{
    struct survey *survey = context;
    const struct holding *segment = heap_segment(survey->heap, piece->segment);

    if (segment && segment->is_reservation && piece->state == ALLOCSIM_PIECE_FREE)
        add(survey, free_piece(segment, segment->address + piece->offset, piece->size));
}

/* An empty piece marks the end of each plain segment, so that all before it gets filled. */
static void add_ends(struct survey *survey)
{
    MAP_FOR_EACH (entry, &survey->heap->segments) {
        const struct holding *segment = heap_segment(survey->heap, entry->key);

        if (!segment->is_reservation)
            add(survey, free_piece(segment, segment->address + segment->size, 0));
    }
}

static int compare_pieces(const void *first, const void *second)
{
    const struct backend_piece *a = first, *b = second;

    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : compare_u64(a->size, b->size);
}

/* Fills the gaps of plain segments, and drops the repeats of a tensor with several uses. */
static void tile(const struct survey *found, struct survey *tiled)
{
    uint64_t end = 0;

    for (size_t i = 0; i < found->pieces.count; i++) {
        struct backend_piece piece = found->pieces.items[i], gap = piece;

        gap.address = size_max(end, piece.segment_address);
        gap.size = piece.address - gap.address;
        gap.requested = 0;
        gap.state = ALLOCSIM_PIECE_FREE;
        if (!piece.is_mapped && gap.address < piece.address)
            add(tiled, gap);
        if (piece.size && piece.address >= end)
            add(tiled, piece);
        end = size_max(end, piece.address + piece.size);
    }
}

allocsim_status heap_list_pieces(const struct heap *heap, backend_visitor *visit, void *context)
{
    struct survey found = {.heap = heap};

    add_tensors(&found);
    add_ends(&found);
    walk_policy(heap, add_free_pages, &found);
    array_sort(found.pieces.items, found.pieces.count, sizeof *found.pieces.items, compare_pieces);

    struct survey tiled = {.status = found.status};
    tile(&found, &tiled);
    if (tiled.status == ALLOCSIM_OK)
        visit(context, tiled.pieces.items, tiled.pieces.count);
    free(found.pieces.items);
    free(tiled.pieces.items);
    return tiled.status;
}
