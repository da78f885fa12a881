#include "bench/peers/script.h"

#include <stdlib.h>

#include "base/size.h"

/* Until the script is played, a slot only says whether it is in use. */
static void add_call(struct script *script, struct call *calls, size_t slot, uint64_t size)
{
    if (size || script->slots[slot])
        calls[script->count++] = (struct call){size, slot};
    script->slots[slot] = size ? script : NULL;
}

allocsim_status script_write(struct script *script, const struct trace *trace, uint64_t alignment)
{
    size_t slot_count = trace->summary.slot_count;
    struct call *calls = calloc(trace->events.count + slot_count + 1, sizeof *calls);

    *script = (struct script){
        .calls = calls, .slots = calloc(slot_count + 1, sizeof(void *)), .slot_count = slot_count};
    if (!calls || !script->slots)
        return ALLOCSIM_NO_HOST_MEMORY;
    for (size_t at = 0; at < trace->events.count; at++) {
        const struct event *event = &trace->events.items[at];
        uint64_t size = 0;

        if (event->kind == EVENT_ALLOC &&
            !size_align(trace->requests.items[event->index].size, alignment, &size))
            return ALLOCSIM_REFUSED;
        if (event->kind == EVENT_ALLOC || event->kind == EVENT_FREE)
            add_call(script, calls, event->slot, size);
    }
    for (size_t slot = 0; slot < slot_count; slot++)
        add_call(script, calls, slot, 0);
    return ALLOCSIM_OK;
}

void script_free(struct script *script)
{
    free((void *)script->calls);
    free(script->slots);
}
