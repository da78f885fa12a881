#include "traces/buffers.h"

#include <stdlib.h>

#include "base/hash.h"

const char *const lookahead_names[] = {
    [LOOKAHEAD_AUTO] = "auto", [LOOKAHEAD_NONE] = "none", [LOOKAHEAD_INFINITE] = "infinite", NULL};

static uint64_t hash_box(uint64_t hash, const struct box *box)
{
    for (int d = 0; d < BOX_DIMENSIONS; d++)
        hash = hash_word(hash_word(hash, box->begin[d]), box->end[d]);
    return hash;
}

uint64_t buffers_hash_declaration(uint64_t hash, const struct trace_buffers *buffers,
                                  uint32_t buffer)
{
    const struct virtual_buffer *declared = &buffers->declared.items[buffer];

    return hash_box(hash_word(hash_word(hash, declared->id), declared->element_size),
                    &declared->whole);
}

uint64_t buffers_hash_task(uint64_t hash, const struct trace_buffers *buffers, uint32_t task)
{
    const struct task *found = &buffers->tasks.items[task];

    hash = hash_word(hash, buffers->declared.items[found->buffer].id);
    FOR_EACH_TASK_BOX (each, buffers, found)
        hash = hash_box(hash_word(hash, each->mode), &each->box);
    return hash;
}

void buffers_free(struct trace_buffers *buffers)
{
    free(buffers->declared.items);
    free(buffers->tasks.items);
    free(buffers->boxes.items);
}
