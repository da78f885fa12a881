/* MiniMalloc's CSV format, a buffer a row, described in docs/planning.md. */
#ifndef TRACES_MINIMALLOC_TABLE_H
#define TRACES_MINIMALLOC_TABLE_H

#include <stdio.h>

#include "base/packing.h"
#include "traces/reader.h"

/* What a row holds besides its buffer. */
struct buffer_row {
    size_t id_end; /* in `ids`; it starts where the row before ends */
    uint64_t line; /* 0 if it came from a trace */
    int64_t hint;  /* negative for none; only carried through */
};

/* A zeroed table is empty. */
struct buffer_table {
    struct packing packing;
    ARRAY(struct buffer_row) rows; /* one for each buffer */
    ARRAY(char) ids;
};

/* Fills read_options.table if there is one, and otherwise the trace. */
extern const struct reader minimalloc_reader;

allocsim_status buffer_table_add(struct buffer_table *table, struct text id,
                                 struct packing_buffer buffer, struct buffer_row row);
struct text buffer_table_id(const struct buffer_table *table, size_t row);
void buffer_table_free(struct buffer_table *table);

/* Requests are numbered by their rows. What a trace cannot express is left out, with a note. */
allocsim_status buffer_table_to_trace(const struct buffer_table *table, struct trace *trace);

/* `offsets` is NULL, or has one for each row. Write errors stay in the stream. */
allocsim_status buffer_table_write(const struct buffer_table *table, const uint64_t *offsets,
                                   FILE *file);

#endif
