/* The rules of docs/buffers.md, followed word for word, with lists and scans. */
#ifndef FUZZ_MODELS_BUFFERS_H
#define FUZZ_MODELS_BUFFERS_H

#include "fuzz/models/cells.h"
#include "sim/buffers/lowered.h"

enum {
    MODEL_MOST_BUFFERS = 8,
    MODEL_MOST_EVENTS = 64,
    MODEL_MOST_TASK_BOXES = 6
};

struct buffer_outcome {
    uint64_t backings, bytes_allocated, peak_bytes, bytes_copied;
    uint64_t warnings;
    /* The sums of backing_mark and copy_mark over all backings and copies. */
    uint64_t backing_marks, copy_marks;
};

/* Both tell what was done for which task, in a way that can be summed in any order. */
uint64_t backing_mark(uint32_t task, uint64_t cells);
uint64_t copy_mark(uint32_t task, uint64_t cells);

/* The trace keeps within the limits above. Plain requests are left out. */
struct buffer_outcome model_buffers(const struct trace *trace, const struct grid *grid);

#endif
