#include "cli/run_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/size.h"

static struct value column(const struct run_row *row, const char *name)
{
    const struct value *value = run_row_find(row, name);

    return value ? *value : NULL_VALUE;
}

/* A row recalled from a database has plain integers. */
static struct value bytes(const struct run_row *row, const char *name)
{
    struct value value = column(row, name);

    return value_if(value.type != VALUE_NULL, value_bytes(value.integer));
}

static const char *remarks_on(const struct run_row *row, struct allocsim_error *text)
{
    struct value ignored = column(row, "ignored");

    text->message[0] = '\0';
    if (column(row, "failures").integer)
        error_append(text, "; %" PRIu64 " refused, first ID %" PRIu64,
                     column(row, "failures").integer, column(row, "first_failure").integer);
    if (column(row, "offline").integer)
        error_append(text, "; offline");
    if (ignored.type == VALUE_TEXT)
        error_append(text, "; ignores %s", ignored.text);
    if (column(row, "approximate").integer)
        error_append(text, "; approximate: starts mid-run");
    return text->message[0] ? text->message + 2 : NULL;
}

allocsim_status run_table_add(struct table *table, const struct run_row *row)
{
    struct value requested = bytes(row, "peak_requested");
    struct value footprint = bytes(row, "peak_footprint");
    struct value per_op = column(row, "ns_per_op");
    bool has_ratio = requested.integer && !column(row, "failures").integer;
    struct allocsim_error remarks;
    char driver_heading[32];

    snprintf(driver_heading, sizeof driver_heading, "driver (%s)", column(row, "driver_time").text);
    if (per_op.type == VALUE_REAL)
        per_op = value_nanoseconds((uint64_t)(per_op.real + 0.5));

    const struct named_value cells[] = {
        {"policy", column(row, "policy")},
        {"capacity", bytes(row, "capacity")},
        {"requested", requested},
        {"footprint", footprint},
        {"ratio", has_ratio ? value_real((double)footprint.integer / (double)requested.integer)
                            : NULL_VALUE},
        {"fits in", bytes(row, "min_capacity")},
        {"device calls",
         value_count(column(row, "device_allocs").integer + column(row, "device_frees").integer)},
        {driver_heading, value_nanoseconds(column(row, "driver_ns").integer)},
        {"policy/op", per_op},
        {"remarks", value_text(remarks_on(row, &remarks))},
    };
    return table_add_row(table, cells, COUNT_OF(cells));
}
