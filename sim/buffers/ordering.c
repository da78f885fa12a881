/*
 * Each element of a backing has a last writer, and the readers since. A read waits for the writer;
 * a write or a free waits for the readers, or for the writer if there are none.
 *
 * A step waits for all earlier work, and once it is passed the step before it stands in for all
 * that is older; a sync stands in at once. That collapse is applied when an element is next looked
 * at, so a step costs O(1), and a sweep joins the boxes that it has made alike.
 */
#include "sim/buffers/ordering.h"

#include <stdlib.h>

#include "sim/buffers/box_map.h"

/* Steps and syncs divide time into eras. For several readers: the first era, and the last finish.
 */
struct stamp {
    uint32_t era, finish;
};

enum {
    LONG_AGO, /* the era of whatever has been collapsed */
    FIRST_ERA,
    FEW_BOXES = 16
};

#define NOBODY ((struct stamp){.era = UINT32_MAX})

struct users {
    struct stamp writer, readers;
};

struct history {
    struct box_map users; /* covers the backing */
    size_t boxes_after_sweep;
};

struct tracker {
    const struct trace_buffers *buffers;
    const struct lowered *lowered;
    struct history *histories; /* by backing */
    struct box_store store;
    box_list found;
    /* Each has the era that it began, and the time by which all earlier work is done. */
    struct stamp last_step, stand_in;
    uint32_t last_finish;
};

static uint64_t pack(struct stamp stamp)
{
    return (uint64_t)stamp.era << 32 | stamp.finish;
}

static struct box_entry entry_of(const struct box *box, struct users users)
{
    return (struct box_entry){*box, {pack(users.writer), pack(users.readers)}};
}

static struct stamp unpack_collapsed(const struct tracker *tracker, uint64_t packed)
{
    struct stamp stamp = {(uint32_t)(packed >> 32), (uint32_t)packed};

    if (stamp.era >= tracker->stand_in.era)
        return stamp;
    return (struct stamp){LONG_AGO, stamp.finish > tracker->stand_in.finish ? stamp.finish : 0};
}

static struct users users_of(const struct tracker *tracker, const struct box_entry *entry)
{
    return (struct users){unpack_collapsed(tracker, entry->value[0]),
                          unpack_collapsed(tracker, entry->value[1])};
}

static void raise_to(uint32_t *time, uint32_t least)
{
    if (*time < least)
        *time = least;
}

static void wait_for(const struct tracker *tracker, struct stamp stamp, uint32_t *start)
{
    raise_to(start, stamp.finish);
    if (stamp.era == LONG_AGO)
        raise_to(start, tracker->stand_in.finish);
}

static allocsim_status wait_to_use(struct tracker *tracker, uint32_t backing, const struct box *box,
                                   enum access_mode mode, uint32_t *start)
{
    TRY(box_map_collect(&tracker->histories[backing].users, box, &tracker->found));
    for (size_t i = 0; i < tracker->found.count; i++) {
        struct users users = users_of(tracker, &tracker->found.items[i]);

        if (mode & ACCESS_READ || users.readers.era == NOBODY.era)
            wait_for(tracker, users.writer, start);
        if (mode & ACCESS_WRITE)
            wait_for(tracker, users.readers, start);
    }
    return ALLOCSIM_OK;
}

/* Rebuilds the map around what is still worth knowing, whenever it has doubled. */
static allocsim_status sweep_if_due(struct tracker *tracker, uint32_t backing)
{
    const struct users forgotten = {{LONG_AGO, 0}, NOBODY};
    struct history *history = &tracker->histories[backing];

    if (history->users.count < 2 * history->boxes_after_sweep + FEW_BOXES ||
        tracker->stand_in.era == FIRST_ERA)
        return ALLOCSIM_OK;
    TRY(box_map_collect(&history->users, NULL, &tracker->found));
    box_map_clear(&history->users);
    TRY(box_map_assign(&history->users,
                       entry_of(&tracker->lowered->backings.items[backing].box, forgotten)));
    for (size_t i = 0; i < tracker->found.count; i++) {
        const struct box_entry *entry = &tracker->found.items[i];
        struct users users = users_of(tracker, entry);

        if (users.writer.era != LONG_AGO || users.readers.era != NOBODY.era)
            TRY(box_map_assign(&history->users, entry_of(&entry->box, users)));
    }
    history->boxes_after_sweep = history->users.count;
    return ALLOCSIM_OK;
}

static allocsim_status note_write(struct tracker *tracker, uint32_t backing, const struct box *box,
                                  uint32_t finish)
{
    struct users users = {{tracker->last_step.era, finish}, NOBODY};

    TRY(box_map_assign(&tracker->histories[backing].users, entry_of(box, users)));
    return sweep_if_due(tracker, backing);
}

static allocsim_status note_read(struct tracker *tracker, uint32_t backing, const struct box *box,
                                 uint32_t finish)
{
    struct box_map *map = &tracker->histories[backing].users;

    TRY(box_map_collect(map, box, &tracker->found));
    for (size_t i = 0; i < tracker->found.count; i++) {
        struct box_entry *entry = &tracker->found.items[i];
        struct users users = users_of(tracker, entry);

        if (users.readers.era == NOBODY.era)
            users.readers.era = tracker->last_step.era;
        raise_to(&users.readers.finish, finish);
        box_clip(&entry->box, box);
        TRY(box_map_assign(map, entry_of(&entry->box, users)));
    }
    return sweep_if_due(tracker, backing);
}

static allocsim_status order_copy(struct tracker *tracker, const struct resize_copy *copy,
                                  uint32_t *start)
{
    TRY(wait_to_use(tracker, copy->from, &copy->box, ACCESS_READ, start));
    TRY(wait_to_use(tracker, copy->to, &copy->box, ACCESS_WRITE, start));
    raise_to(&tracker->last_finish, *start + 1);
    TRY(note_read(tracker, copy->from, &copy->box, *start + 1));
    return note_write(tracker, copy->to, &copy->box, *start + 1);
}

static allocsim_status order_task(struct tracker *tracker, const struct task *task, uint32_t *start)
{
    const struct trace_buffers *buffers = tracker->buffers;
    const uint32_t *backings = tracker->lowered->backing_of_box;
    const struct task_box *first = buffers->boxes.items;

    FOR_EACH_TASK_BOX (each, buffers, task)
        if (box_volume(&each->box))
            TRY(wait_to_use(tracker, backings[each - first], &each->box, each->mode, start));
    raise_to(&tracker->last_finish, *start + 1);
    FOR_EACH_TASK_BOX (each, buffers, task)
        if (box_volume(&each->box) && each->mode == ACCESS_READ)
            TRY(note_read(tracker, backings[each - first], &each->box, *start + 1));
    FOR_EACH_TASK_BOX (each, buffers, task)
        if (box_volume(&each->box) && each->mode & ACCESS_WRITE)
            TRY(note_write(tracker, backings[each - first], &each->box, *start + 1));
    return ALLOCSIM_OK;
}

static allocsim_status order(struct tracker *tracker, const struct operation *operation,
                             uint32_t *start)
{
    const struct lowered *lowered = tracker->lowered;
    uint32_t subject = operation->subject;
    struct stamp mark = {tracker->last_step.era + 1, tracker->last_finish};

    switch (operation->kind) {
    case OPERATION_ALLOC:
        *start = tracker->stand_in.finish;
        tracker->histories[subject].users.store = &tracker->store;
        return note_write(tracker, subject, &lowered->backings.items[subject].box, *start);
    case OPERATION_FREE:
        TRY(wait_to_use(tracker, subject, NULL, ACCESS_WRITE, start));
        box_map_clear(&tracker->histories[subject].users);
        return ALLOCSIM_OK;
    case OPERATION_COPY:
        return order_copy(tracker, &lowered->copies.items[subject], start);
    case OPERATION_TASK:
        return order_task(tracker, &tracker->buffers->tasks.items[subject], start);
    default:
        *start = mark.finish;
        tracker->stand_in = operation->kind == OPERATION_SYNC ? mark : tracker->last_step;
        tracker->last_step = mark;
        return ALLOCSIM_OK;
    }
}

allocsim_status ordering_find(const struct trace_buffers *buffers, const struct lowered *lowered,
                              struct ordering *ordering, uint32_t *starts)
{
    struct tracker tracker = {
        .buffers = buffers,
        .lowered = lowered,
        .histories = calloc(lowered->backings.count + 1, sizeof *tracker.histories),
        .last_step.era = FIRST_ERA,
        .stand_in.era = FIRST_ERA,
    };
    allocsim_status status = tracker.histories ? ALLOCSIM_OK : ALLOCSIM_NO_HOST_MEMORY;

    box_store_init(&tracker.store);
    for (size_t i = 0; i < lowered->operations.count && status == ALLOCSIM_OK; i++) {
        uint32_t start = 0;

        status = order(&tracker, &lowered->operations.items[i], &start);
        if (starts)
            starts[i] = start;
    }
    *ordering =
        (struct ordering){status == ALLOCSIM_OK, tracker.last_finish, tracker.store.peak_count};
    box_store_free(&tracker.store);
    free(tracker.histories);
    free(tracker.found.items);
    return status == ALLOCSIM_REFUSED ? ALLOCSIM_OK : status;
}
