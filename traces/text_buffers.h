/* The lines `buffer`, `access` and `expect` of the text format. */
#ifndef TRACES_TEXT_BUFFERS_H
#define TRACES_TEXT_BUFFERS_H

#include <stdio.h>

#include "traces/trace.h"

/* Both take what follows the ID, and leave in `rest` the KEY=VALUE fields, if any. */
allocsim_status line_take_buffer_shape(struct text *rest, struct virtual_buffer *buffer,
                                       struct allocsim_error *error);
/* Adds the access or expect to the trace. */
allocsim_status line_take_task(struct text *rest, enum event_kind kind, uint32_t buffer,
                               struct trace *trace, struct allocsim_error *error);

/* One of those lines or a buffer's `free`, up to its fields. */
void put_buffer_event(FILE *file, const struct trace_buffers *buffers, const struct event *event);

#endif
