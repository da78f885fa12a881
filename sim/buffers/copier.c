#include "sim/buffers/copier.h"

#include "sim/buffers/residence.h"
#include "sim/copy/transfer.h"

static struct copier *copier_of(struct observer *self)
{
    return CONTAINER_OF(self, struct copier, observer);
}

/* The part `box` of a backing. Counting from its corner keeps every number small. */
static struct strided_buffer view_of(const struct residence *residence, const struct box *box,
                                     struct strided_dimension dimensions[BOX_DIMENSIONS])
{
    uint64_t stride = 1;

    for (int i = 0, d = BOX_DIMENSIONS - 1; d >= 0; i++, d--) {
        dimensions[i] = (struct strided_dimension){0, (int64_t)box_extent(box, d), (int64_t)stride};
        stride *= box_extent(&residence->backing->box, d);
    }
    return (struct strided_buffer){residence->memory->address +
                                       residence_offset_of(residence, box->begin),
                                   residence->buffer->element_size, BOX_DIMENSIONS, dimensions};
}

static void add_bytes(uint64_t *total, uint64_t bytes)
{
    *total = size_saturate((wide_size)*total + bytes);
}

static allocsim_status run_copy(struct replay *replay, const struct resize_copy *copy,
                                struct allocsim_error *error)
{
    struct driver *driver = replay->config.device->driver;
    struct buffer_totals *totals = &replay->totals.buffers;
    struct strided_dimension to_dimensions[BOX_DIMENSIONS], from_dimensions[BOX_DIMENSIONS];
    struct residence to, from;
    struct copy_plan plan;

    TRY(residence_find(replay, copy->to, &to, error));
    TRY(residence_find(replay, copy->from, &from, error));

    struct strided_buffer to_view = view_of(&to, &copy->box, to_dimensions);
    struct strided_buffer from_view = view_of(&from, &copy->box, from_dimensions);
    copy_plan_make(&plan, &to_view, &from_view);
    copy_plan_improve(&plan);

    uint64_t calls_before = driver->copy_calls;
    allocsim_status status =
        transfer_run(&(struct transfer){driver, to.memory, from.memory}, &plan, &totals->copy_ns);
    if (status != ALLOCSIM_OK)
        *error = driver->error;
    totals->copy_calls += driver->copy_calls - calls_before;
    add_bytes(&totals->bytes_copied, box_volume(&copy->box) * to.buffer->element_size);
    return error_context(error, status, "copying to a new backing");
}

static allocsim_status run_operation(struct copier *copier, struct replay *replay,
                                     const struct operation *operation,
                                     struct allocsim_error *error)
{
    const struct lowered *lowered = &replay->config.workload->lowered;

    if (operation->kind != OPERATION_COPY)
        return copier->checks_contents
                   ? contents_follow(&copier->contents, replay, operation, error)
                   : ALLOCSIM_OK;

    const struct resize_copy *copy = &lowered->copies.items[operation->subject];
    if (replay->buffer_ended[lowered->backings.items[copy->to].buffer])
        return ALLOCSIM_OK;
    return run_copy(replay, copy, error);
}

static allocsim_status before_event(struct observer *self, struct replay *replay,
                                    const struct event *event, struct allocsim_error *error)
{
    struct copier *copier = copier_of(self);
    const struct lowered *lowered = &replay->config.workload->lowered;

    (void)event;
    while (copier->next_operation < lowered->operations.count &&
           lowered->operations.items[copier->next_operation].event <= replay->position) {
        TRY(run_operation(copier, replay, &lowered->operations.items[copier->next_operation++],
                          error));
        if (replay->config.progress)
            *replay->config.progress += 1;
    }
    return ALLOCSIM_OK;
}

static allocsim_status after_event(struct observer *self, struct replay *replay,
                                   const struct event *event, struct allocsim_error *error)
{
    struct buffer_totals *totals = &replay->totals.buffers;

    (void)self;
    (void)error;
    if (event->kind == EVENT_ALLOC && event->flags & EVENT_BACKING && !replay->refused) {
        totals->backings++;
        add_bytes(&totals->bytes_allocated, replay->slots[event->slot].requested);
    }
    return ALLOCSIM_OK;
}

static allocsim_status on_open(struct observer *self, struct replay *replay,
                               struct allocsim_error *error)
{
    (void)error;
    return contents_open(&copier_of(self)->contents, &replay->trace->buffers);
}

static void on_close(struct observer *self)
{
    contents_close(&copier_of(self)->contents);
}

void copier_init(struct copier *copier, bool checks_contents)
{
    *copier = (struct copier){
        .observer = {.open = checks_contents ? on_open : NULL,
                     .before = before_event,
                     .after = after_event,
                     .close = on_close},
        .checks_contents = checks_contents,
    };
}
