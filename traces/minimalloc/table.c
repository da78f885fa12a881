#include "traces/minimalloc/table.h"

#include <stdlib.h>
#include <string.h>

allocsim_status buffer_table_add(struct buffer_table *table, struct text id,
                                 struct packing_buffer buffer, struct buffer_row row)
{
    TRY(ARRAY_RESERVE(&table->ids, id.length + 1));
    memcpy(table->ids.items + table->ids.count, id.start, id.length);
    row.id_end = table->ids.count += id.length;
    TRY(ARRAY_PUSH(&table->rows, row));
    return ARRAY_PUSH(&table->packing.buffers, buffer);
}

struct text buffer_table_id(const struct buffer_table *table, size_t row)
{
    size_t start = row ? table->rows.items[row - 1].id_end : 0;

    return (struct text){table->ids.items + start, table->rows.items[row].id_end - start};
}

void buffer_table_free(struct buffer_table *table)
{
    packing_free(&table->packing);
    free(table->rows.items);
    free(table->ids.items);
    *table = (struct buffer_table){0};
}
