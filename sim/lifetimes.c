#include "sim/lifetimes.h"

#include <stdlib.h>

#include "base/size.h"

allocsim_status lifetimes_of(const struct trace *trace, uint64_t min_alignment,
                             struct allocsim_lifetime **lifetimes)
{
    struct allocsim_lifetime *all = calloc(trace->requests.count + 1, sizeof *all);
    uint32_t *in_slot = calloc((size_t)trace->summary.slot_count + 1, sizeof *in_slot);
    uint32_t count = 0;

    if (!all || !in_slot) {
        free(all);
        free(in_slot);
        return ALLOCSIM_NO_HOST_MEMORY;
    }
    for (size_t i = 0; i < trace->events.count; i++) {
        const struct event *event = &trace->events.items[i];

        if (event->kind == EVENT_FREE) {
            all[in_slot[event->slot]].end = i;
        } else if (event->kind == EVENT_ALLOC) {
            all[count] = (struct allocsim_lifetime){
                .size = trace->requests.items[event->index].size,
                .alignment = size_max(trace_traits(trace, event->traits)->alignment, min_alignment),
                .begin = i,
                .end = trace->events.count + count,
            };
            in_slot[event->slot] = count++;
        }
    }
    free(in_slot);
    *lifetimes = all;
    return ALLOCSIM_OK;
}
