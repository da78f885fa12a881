#include "fuzz/models/ordering.h"

#include <stdlib.h>

/* All that one operation does to one backing. */
struct use {
    size_t operation;
    uint32_t backing;
    uint64_t read, written;
};

struct history {
    const struct trace_buffers *buffers;
    const struct lowered *lowered;
    const struct grid *grid;
    const uint32_t *starts;
    ARRAY(struct use) uses;
    size_t stand_in; /* the operation that stands in for all before it */
};

static uint32_t finish_of(const struct history *history, size_t operation)
{
    enum operation_kind kind = history->lowered->operations.items[operation].kind;

    return history->starts[operation] + (kind == OPERATION_COPY || kind == OPERATION_TASK);
}

static allocsim_status add_use(struct history *history, size_t operation, uint32_t backing,
                               const struct box *box, enum access_mode mode)
{
    uint64_t cells = cells_of(history->grid, box);
    struct use use = {operation, backing, mode & ACCESS_READ ? cells : 0,
                      mode & ACCESS_WRITE ? cells : 0};

    for (size_t i = history->uses.count;
         i-- > 0 && history->uses.items[i].operation == operation;) {
        if (history->uses.items[i].backing == backing) {
            history->uses.items[i].read |= use.read;
            history->uses.items[i].written |= use.written;
            return ALLOCSIM_OK;
        }
    }
    return ARRAY_PUSH(&history->uses, use);
}

static allocsim_status add_uses(struct history *history, size_t number)
{
    const struct lowered *lowered = history->lowered;
    const struct operation *operation = &lowered->operations.items[number];
    uint32_t subject = operation->subject;

    if (operation->kind == OPERATION_ALLOC || operation->kind == OPERATION_FREE)
        return add_use(history, number, subject, &lowered->backings.items[subject].box,
                       ACCESS_WRITE);
    if (operation->kind == OPERATION_COPY) {
        const struct resize_copy *copy = &lowered->copies.items[subject];

        TRY(add_use(history, number, copy->from, &copy->box, ACCESS_READ));
        return add_use(history, number, copy->to, &copy->box, ACCESS_WRITE);
    }
    if (operation->kind == OPERATION_TASK)
        FOR_EACH_TASK_BOX (each, history->buffers, &history->buffers->tasks.items[subject])
            if (box_volume(&each->box))
                TRY(add_use(history, number,
                            lowered->backing_of_box[each - history->buffers->boxes.items],
                            &each->box, each->mode));
    return ALLOCSIM_OK;
}

/* Raises `due` to the end of what the use depends on, and `safe` to that of all it conflicts with.
 */
static void look_back(const struct history *history, size_t number, uint64_t *due, uint64_t *safe)
{
    const struct use *use = &history->uses.items[number];
    uint64_t pending = use->read | use->written; /* their last writer is yet to be met */
    uint64_t read_since = 0;

    while (number-- > 0) {
        const struct use *earlier = &history->uses.items[number];
        uint64_t written = earlier->written & pending, read = earlier->read & pending & ~written;

        if (earlier->backing != use->backing)
            continue;
        if (earlier->written & (use->read | use->written) || earlier->read & use->written)
            *safe = size_max(*safe, finish_of(history, earlier->operation));
        if (read & use->written || written & (use->read | ~read_since))
            *due =
                size_max(*due, finish_of(history, size_max(earlier->operation, history->stand_in)));
        read_since |= read;
        pending &= ~written;
    }
}

static allocsim_status check_all(struct history *history, struct allocsim_error *error)
{
    const struct lowered *lowered = history->lowered;
    uint64_t all_done = 0;
    size_t last_mark = 0;

    for (size_t i = 0; i < lowered->operations.count; i++) {
        enum operation_kind kind = lowered->operations.items[i].kind;
        size_t first_use = history->uses.count;
        uint64_t due = 0, safe = 0;

        TRY(add_uses(history, i));
        for (size_t use = first_use; use < history->uses.count; use++)
            look_back(history, use, &due, &safe);
        if (kind == OPERATION_ALLOC && history->stand_in)
            due = finish_of(history, history->stand_in);
        if (kind == OPERATION_STEP || kind == OPERATION_SYNC) {
            due = all_done;
            history->stand_in = kind == OPERATION_SYNC ? i : last_mark;
            last_mark = i;
        }
        if (history->starts[i] != due || due < safe)
            return FAIL(error, ALLOCSIM_BROKEN_RULE,
                        "operation %zu starts at %u; it is due at %u, and safe from %u", i,
                        history->starts[i], (unsigned)due, (unsigned)safe);
        all_done = size_max(all_done, finish_of(history, i));
    }
    if (lowered->ordering.longest_chain != all_done)
        return FAIL(error, ALLOCSIM_BROKEN_RULE, "the longest chain is %u", (unsigned)all_done);
    return ALLOCSIM_OK;
}

allocsim_status model_check_ordering(const struct trace_buffers *buffers,
                                     const struct lowered *lowered, const struct grid *grid,
                                     const uint32_t *starts, struct allocsim_error *error)
{
    struct history history = {
        .buffers = buffers, .lowered = lowered, .grid = grid, .starts = starts};
    allocsim_status status = check_all(&history, error);

    free(history.uses.items);
    return status;
}
