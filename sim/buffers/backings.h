/* Running the events of virtual buffers, as Celerity's instruction graph generator does. */
#ifndef SIM_BUFFERS_BACKINGS_H
#define SIM_BUFFERS_BACKINGS_H

#include "sim/buffers/lowered.h"
#include "sim/buffers/wanted.h"

struct buffer_state {
    struct box_map backings; /* the value is the backing's number */
    struct box_map live;     /* the elements that hold written data */
    struct wanted anticipated;
    uint32_t latest_backing, backings_made;
};

struct backer {
    const struct trace_buffers *buffers;
    struct trace *plain;
    struct lowered *lowered;
    struct buffer_state *states;
    struct box_store store;
    struct wanted fresh;
    box_list retired, found;
};

/* Close it even on failure. */
allocsim_status backer_open(struct backer *backer, const struct trace_buffers *buffers,
                            struct trace *plain, struct lowered *lowered);
void backer_close(struct backer *backer);

/* Notes the boxes that nothing covers yet. If there are any, the task is `growing`. */
allocsim_status backer_anticipate(struct backer *backer, const struct task *task, bool *growing);

/* Runs an access or a buffer's free, and passes other events on. Past a limit, it refuses. */
allocsim_status backer_run(struct backer *backer, const struct event *event);

/* Takes from `live` what the task writes without reading it. */
allocsim_status discard_overwritten(struct box_map *live, const struct trace_buffers *buffers,
                                    const struct task *task, box_list *scratch);

#endif
