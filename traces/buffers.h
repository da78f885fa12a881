/* Virtual buffers as a trace declares and touches them. sim/buffers/ turns them into requests. */
#ifndef TRACES_BUFFERS_H
#define TRACES_BUFFERS_H

#include "base/array.h"
#include "traces/box.h"

enum lookahead {
    LOOKAHEAD_AUTO,
    LOOKAHEAD_NONE,
    LOOKAHEAD_INFINITE
};

enum access_mode {
    ACCESS_READ = 1 << 0,
    ACCESS_WRITE = 1 << 1,
    ACCESS_READWRITE = ACCESS_READ | ACCESS_WRITE
};

/* Its size in bytes fits in 64 bits. */
struct virtual_buffer {
    uint64_t id;
    uint64_t element_size;
    struct box whole;
    int dimensions;
};

/* Within its buffer, and possibly empty. */
struct task_box {
    struct box box;
    enum access_mode mode; /* ACCESS_READ in an `expect` */
};

/* An `access` or an `expect`. */
struct task {
    uint32_t buffer;
    uint32_t first_box, box_count;
};

struct trace_buffers {
    ARRAY(struct virtual_buffer) declared;
    ARRAY(struct task) tasks;
    ARRAY(struct task_box) boxes;
    uint32_t traits;    /* of every backing */
    unsigned lookahead; /* the user's choice: no part of the file, or of its hash */
};

#define FOR_EACH_TASK_BOX(each, buffers, task)                                       \
    for (const struct task_box *(each) = (buffers)->boxes.items + (task)->first_box; \
         (each) < (buffers)->boxes.items + (task)->first_box + (task)->box_count; (each)++)

/* In the enumeration's order, and ending in NULL. */
extern const char *const lookahead_names[];

uint64_t buffers_hash_declaration(uint64_t hash, const struct trace_buffers *buffers,
                                  uint32_t buffer);
uint64_t buffers_hash_task(uint64_t hash, const struct trace_buffers *buffers, uint32_t task);
void buffers_free(struct trace_buffers *buffers);

#endif
