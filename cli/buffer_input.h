/* Opening a MiniMalloc CSV, or any trace, as a table of buffers with lifetimes. */
#ifndef CLI_BUFFER_INPUT_H
#define CLI_BUFFER_INPUT_H

#include "traces/minimalloc/table.h"

/* Pins that collide are an error. `table` starts zeroed; free it even on failure. */
allocsim_status input_read_buffers(const char *path, const struct read_options *options,
                                   struct buffer_table *table, struct allocsim_error *error);

#endif
