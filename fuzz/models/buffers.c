#include "fuzz/models/buffers.h"

#include <string.h>

#include "base/hash.h"

struct list {
    struct box items[2 * 64 + MODEL_MOST_TASK_BOXES]; /* two disjoint lists, and a task */
    size_t count;
};

struct buffer {
    struct list backings, anticipated;
    uint64_t live, made;
};

struct model {
    const struct trace_buffers *source;
    const struct grid *grid;
    struct buffer buffers[MODEL_MOST_BUFFERS];
    struct event queue[MODEL_MOST_EVENTS];
    size_t queued;
    uint64_t steps, held;
    struct buffer_outcome outcome;
};

uint64_t backing_mark(uint32_t task, uint64_t cells)
{
    return hash_word(hash_word(0, task), cells);
}

uint64_t copy_mark(uint32_t task, uint64_t cells)
{
    return (hash_word(0, task) | 1) * cells;
}

static void append(struct list *list, const struct box *box)
{
    list->items[list->count++] = *box;
}

static bool is_covered(const struct list *list, const struct box *box)
{
    for (size_t i = 0; i < list->count; i++)
        if (box_contains(&list->items[i], box))
            return true;
    return box_volume(box) == 0;
}

static bool is_listed(const struct list *list, const struct box *box)
{
    for (size_t i = 0; i < list->count; i++)
        if (memcmp(&list->items[i], box, sizeof *box) == 0)
            return true;
    return false;
}

static bool abuts(const struct box *a, const struct box *b, int dimension)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++)
        if (d != dimension && (a->begin[d] != b->begin[d] || a->end[d] != b->end[d]))
            return false;
    return a->end[dimension] == b->begin[dimension] || b->end[dimension] == a->begin[dimension];
}

/* Two boxes that abut along `dimension`, or that overlap if it is negative, become one. */
static bool combine_a_pair(struct list *list, int dimension)
{
    struct box *boxes = list->items;

    for (size_t i = 0; i < list->count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (dimension < 0 ? box_overlaps(&boxes[i], &boxes[j])
                              : abuts(&boxes[i], &boxes[j], dimension)) {
                box_widen(&boxes[j], &boxes[i]);
                boxes[i] = boxes[--list->count];
                return true;
            }
        }
    }
    return false;
}

static void fuse(struct list *list)
{
    while (combine_a_pair(list, -1))
        continue;
}

static void join(struct list *list)
{
    for (int d = BOX_DIMENSIONS - 1; d >= 0; d--)
        while (combine_a_pair(list, d))
            continue;
}

static bool anticipate(struct model *model, const struct task *task)
{
    struct buffer *buffer = &model->buffers[task->buffer];
    size_t before = buffer->anticipated.count;

    FOR_EACH_TASK_BOX (each, model->source, task)
        if (!is_covered(&buffer->backings, &each->box) &&
            !is_covered(&buffer->anticipated, &each->box))
            append(&buffer->anticipated, &each->box);
    if (buffer->anticipated.count == before)
        return false;
    fuse(&buffer->anticipated);
    join(&buffer->anticipated);
    return true;
}

static void resize(struct model *model, uint32_t number, struct list *wanted)
{
    const struct task *task = &model->source->tasks.items[number];
    uint64_t element_size = model->source->declared.items[task->buffer].element_size;
    struct buffer *buffer = &model->buffers[task->buffer];
    struct buffer_outcome *outcome = &model->outcome;
    struct list fresh = {.count = 0}, kept = {.count = 0};
    uint64_t retired = 0;

    for (size_t i = 0; i < buffer->anticipated.count; i++)
        append(wanted, &buffer->anticipated.items[i]);
    for (size_t i = 0; i < buffer->backings.count; i++) {
        append(wanted, &buffer->backings.items[i]);
        retired |= cells_of(model->grid, &buffer->backings.items[i]);
    }
    buffer->anticipated.count = 0;
    fuse(wanted);
    for (size_t i = 0; i < wanted->count; i++)
        append(is_listed(&buffer->backings, &wanted->items[i]) ? &kept : &fresh, &wanted->items[i]);
    for (size_t i = 0; i < kept.count; i++)
        retired &= ~cells_of(model->grid, &kept.items[i]);
    join(&fresh);

    for (size_t i = 0; i < fresh.count; i++) {
        append(&kept, &fresh.items[i]);
        outcome->backings++;
        outcome->warnings += ++buffer->made == OFTEN_ALLOCATED;
        outcome->backing_marks += backing_mark(number, cells_of(model->grid, &fresh.items[i]));
        outcome->bytes_allocated += box_volume(&fresh.items[i]) * element_size;
        model->held += box_volume(&fresh.items[i]) * element_size;
    }
    outcome->peak_bytes = size_max(outcome->peak_bytes, model->held);
    outcome->copy_marks += copy_mark(number, retired & buffer->live);
    outcome->bytes_copied += cells_volume(model->grid, retired & buffer->live) * element_size;
    model->held -= cells_volume(model->grid, retired) * element_size;
    buffer->backings = kept;
}

static void run_access(struct model *model, uint32_t number)
{
    const struct task *task = &model->source->tasks.items[number];
    struct buffer *buffer = &model->buffers[task->buffer];
    uint64_t cells[ACCESS_READWRITE + 1] = {0};
    struct list wanted = {.count = 0};
    bool covered = true;

    FOR_EACH_TASK_BOX (each, model->source, task) {
        cells[each->mode] |= cells_of(model->grid, &each->box);
        covered &= is_covered(&buffer->backings, &each->box);
        if (box_volume(&each->box))
            append(&wanted, &each->box);
    }
    buffer->live &= ~(cells[ACCESS_WRITE] & ~cells[ACCESS_READ] & ~cells[ACCESS_READWRITE]);
    if (!covered)
        resize(model, number, &wanted);
    buffer->live |= cells[ACCESS_WRITE] | cells[ACCESS_READWRITE];
}

static void run_free(struct model *model, uint32_t number)
{
    const struct list *backings = &model->buffers[number].backings;

    for (size_t i = 0; i < backings->count; i++)
        model->held -=
            box_volume(&backings->items[i]) * model->source->declared.items[number].element_size;
}

static void drain(struct model *model)
{
    for (size_t i = 0; i < model->queued; i++)
        (model->queue[i].kind == EVENT_ACCESS ? run_access : run_free)(model,
                                                                       model->queue[i].index);
    model->queued = 0;
}

static void read_event(struct model *model, const struct event *event)
{
    enum lookahead lookahead = model->source->lookahead;
    bool waits = model->queued > 0;

    if (event->kind == EVENT_EXPECT)
        anticipate(model, &model->source->tasks.items[event->index]);
    if (event->kind == EVENT_ACCESS && lookahead != LOOKAHEAD_NONE &&
        anticipate(model, &model->source->tasks.items[event->index])) {
        model->steps = 0;
        waits = true;
    }
    if (event->kind == EVENT_ACCESS || event->kind == EVENT_BUFFER_FREE)
        model->queue[model->queued++] = *event;
    if (!waits || event->kind == EVENT_SYNC)
        drain(model);
    if (event->kind == EVENT_STEP && ++model->steps >= 2 && lookahead == LOOKAHEAD_AUTO)
        drain(model);
}

struct buffer_outcome model_buffers(const struct trace *trace, const struct grid *grid)
{
    struct model model = {.source = &trace->buffers, .grid = grid};

    for (size_t i = 0; i < trace->events.count; i++)
        read_event(&model, &trace->events.items[i]);
    drain(&model);
    return model.outcome;
}
