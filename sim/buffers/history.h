/*
 * The last writer of each element of one backing, and the readers since.
 *
 * Steps and syncs divide time into eras. One of them, the *stand-in*, replaces every writer and
 * reader of the eras before its own. That is applied when an element is next looked at, so that a
 * step costs O(1).
 */
#ifndef SIM_BUFFERS_HISTORY_H
#define SIM_BUFFERS_HISTORY_H

#include "sim/buffers/box_map.h"
#include "traces/buffers.h"

enum {
    LONG_AGO, /* the era of whatever has been collapsed */
    FIRST_ERA
};

/* For several readers: the era of the first, and the finish of the last. */
struct stamp {
    uint32_t era, finish;
};

/* What all histories share. */
struct chronicle {
    struct box_store store;
    box_list writers, readers; /* scratch */
    struct stamp stand_in;     /* the era that it began, and when all earlier work is done */
};

struct history {
    struct stamp allocation; /* the writer of every element that `writers` lacks */
    struct box_map writers, readers;
    size_t boxes_after_sweep;
};

void history_open(struct history *history, struct chronicle *chronicle, struct stamp allocation);
void history_close(struct history *history);

/* Raises `start` to the finish of all that a use of `box` depends on. */
allocsim_status history_wait(struct history *history, struct chronicle *chronicle,
                             const struct box *box, enum access_mode mode, uint32_t *start);
allocsim_status history_note(struct history *history, struct chronicle *chronicle,
                             const struct box *box, enum access_mode mode, struct stamp user);

#endif
