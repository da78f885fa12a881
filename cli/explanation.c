#include "cli/explanation.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/size.h"
#include "cli/print.h"

static const struct {
    const char *key, *words;
} causes[CAUSE_COUNT] = {
    [CAUSE_LIVE] = {"live", "live: asked for, and held by the program"},
    [CAUSE_ROUNDING] = {"rounding", "rounding: set aside beyond what was asked for"},
    [CAUSE_DEFERRED] = {"deferred", "deferred: dropped, but another stream still uses it"},
    [CAUSE_PINNED] = {"pinned", "holes pinned by live neighbours"},
    [CAUSE_OTHER_STREAM] = {"other_stream", "cached for another stream"},
    [CAUSE_PRIVATE_POOLS] = {"private_pools", "free in private pools"},
    [CAUSE_RELEASABLE] = {"releasable", "releasable: whole free segments or pages"},
};

static const char *const moments[] = {[MOMENT_FAILURE] = "failure",
                                      [MOMENT_PEAK] = "peak",
                                      [MOMENT_CHOSEN] = "event",
                                      [MOMENT_ONLY] = "final"};

static allocsim_status print_shares_json(const char *key, const share_array *shares, size_t most)
{
    printf(",\"%s\":[", key);
    for (size_t i = 0; i < size_min(shares->count, most); i++) {
        const struct site_share *share = &shares->items[i];
        const struct named_value members[] = {
            {"site", value_text(share->site.text)},
            {"bytes", value_bytes(share->bytes)},
            {"blocks", value_count(share->blocks)},
            {"block_bytes", value_bytes(share->block_bytes)},
        };

        fputs(i ? ",{" : "{", stdout);
        TRY(print_json_members(members, COUNT_OF(members)));
        putchar('}');
    }
    putchar(']');
    return ALLOCSIM_OK;
}

/* Into the table, or without one as a JSON object. */
static allocsim_status print_piece(const struct allocsim_piece *piece, struct table *table)
{
    static const char *const states[] = {"live", "deferred", "free", "unmapped"};
    bool is_active = piece->state == ALLOCSIM_PIECE_LIVE || piece->state == ALLOCSIM_PIECE_DEFERRED;
    const struct named_value row[] = {
        {"segment", value_count(piece->segment)},
        {"offset", value_count(piece->offset)},
        {"size", value_count(piece->size)},
        {"requested_size", value_count(piece->requested_size)},
        {"state", value_text(states[piece->state % COUNT_OF(states)])},
        {"allocated", value_boolean(piece->state == ALLOCSIM_PIECE_LIVE)},
        {"active", value_boolean(is_active)},
        {"stream", value_count(piece->stream)},
        {"pool", value_count(piece->pool)},
        {"gc_counter", value_count(piece->gc_counter)},
    };

    return table ? table_add_row(table, row, COUNT_OF(row))
                 : print_json_members(row, COUNT_OF(row));
}

static allocsim_status print_internals_json(const struct explanation *explanation,
                                            struct explanation_style style)
{
    fputs(style.statistics ? ",\"statistics\":{" : "", stdout);
    for (size_t i = 0; style.statistics && i < explanation->statistics.count; i++) {
        const struct statistic *statistic = &explanation->statistics.items[i];

        fputs(i ? "," : "", stdout);
        TRY(print_json_members(
            &(struct named_value){statistic->name, value_count(statistic->value)}, 1));
    }
    fputs(style.statistics ? "}" : "", stdout);
    fputs(style.blocks ? ",\"blocks\":[" : "", stdout);
    for (size_t i = 0; style.blocks && i < explanation->pieces.count; i++) {
        fputs(i ? ",{" : "{", stdout);
        TRY(print_piece(&explanation->pieces.items[i], NULL));
        putchar('}');
    }
    fputs(style.blocks ? "]" : "", stdout);
    return ALLOCSIM_OK;
}

allocsim_status explanation_print_json(const struct explanation *explanation,
                                       const struct named_value *members, size_t member_count,
                                       struct explanation_style style)
{
    const struct request *request = explanation->request;
    const struct named_value values[] = {
        {"moment", value_text(moments[explanation->moment])},
        {"event", value_count(explanation->events_done)},
        {"request", request ? value_count(request->id) : NULL_VALUE},
        {"request_size", request ? value_bytes(request->size) : NULL_VALUE},
        {"refusal", value_if(explanation->refusal[0], value_text(explanation->refusal))},
        {"reserved", value_bytes(explanation->reserved)},
        {"usable_free", value_bytes(explanation->usable_free)},
        {"largest_free", value_bytes(explanation->largest_free)},
    };
    struct named_value breakdown[CAUSE_COUNT];

    for (size_t i = 0; i < CAUSE_COUNT; i++)
        breakdown[i] = (struct named_value){causes[i].key, value_bytes(explanation->causes[i])};
    putchar('{');
    TRY(print_json_members(members, member_count));
    putchar(',');
    TRY(print_json_members(values, COUNT_OF(values)));
    fputs(",\"breakdown\":{", stdout);
    TRY(print_json_members(breakdown, CAUSE_COUNT));
    putchar('}');
    TRY(print_shares_json("holders", &explanation->holders, style.most_rows));
    TRY(print_shares_json("pins", &explanation->pins, style.most_rows));
    TRY(print_internals_json(explanation, style));
    puts("}");
    return ALLOCSIM_OK;
}

static void tell_refusal(const struct explanation *explanation, const struct trace *trace,
                         const struct budget *budget)
{
    uint64_t allowed = budget->high;
    const struct request *request = explanation->request;
    wide_size needed = (wide_size)explanation->causes[CAUSE_LIVE] + request->size;
    struct allocsim_error text;

    error_set(&text, "Request %" PRIu64 " for %s (event %zu)", request->id,
              size_format(request->size).text, explanation->events_done);
    if (request->site != SITE_NONE)
        error_append(&text, ", from %s,", sites_describe(&trace->sites, request->site).text);
    error_append(
        &text, " was refused%s%s. Of %s free for its stream and pool, the largest piece is %s",
        explanation->refusal[0] ? ": " : "", explanation->refusal,
        size_format(explanation->usable_free).text, size_format(explanation->largest_free).text);
    error_append(&text, "%s.",
                 explanation->largest_free >= request->size
                     ? ", which the policy's rules keep from it"
                     : "");
    if (budget->kind == BUDGET_CAPACITY)
        error_append(&text, " The device had %s left.",
                     size_format(allowed - size_min(allowed, explanation->footprint)).text);
    else if (budget->kind == BUDGET_LIMIT && !explanation->refusal[0])
        error_append(&text, " Taking more would have passed the limit.");
    if (allowed && needed > allowed)
        error_append(&text, " With it, live memory alone is %s over: no policy or setting helps.",
                     size_format(size_saturate(needed - allowed)).text);
    print_remark(false, "%s", text.message);
}

static allocsim_status print_causes(const struct explanation *explanation)
{
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i <= CAUSE_COUNT && status == ALLOCSIM_OK; i++) {
        uint64_t bytes = i < CAUSE_COUNT ? explanation->causes[i] : explanation->reserved;
        char share[16];

        snprintf(share, sizeof share, "%5.1f%%",
                 100.0 * (double)bytes / (double)size_max(explanation->reserved, 1));

        const struct named_value row[] = {
            {"bytes", value_bytes(bytes)},
            {" share", value_text(share)},
            {"where", value_text(i < CAUSE_COUNT ? causes[i].words : "reserved in all")},
        };
        if (bytes || i == CAUSE_COUNT)
            status = table_add_row(&table, row, COUNT_OF(row));
    }
    putchar('\n');
    return table_finish(&table, status);
}

static allocsim_status print_shares(const share_array *shares, bool pins, size_t most)
{
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i < size_min(shares->count, most) && status == ALLOCSIM_OK; i++) {
        const struct site_share *share = &shares->items[i];
        const struct named_value row[] = {
            {pins ? "pins free" : "holds", value_bytes(share->bytes)},
            {pins ? "with blocks" : "in blocks", value_count(share->blocks)},
            {"of", value_if(pins, value_bytes(share->block_bytes))},
            {"call site", value_text(share->site.text)},
        };

        status = table_add_row(&table, row, COUNT_OF(row));
    }
    if (shares->count)
        putchar('\n');
    return table_finish(&table, status);
}

static allocsim_status print_segments(const struct explanation *explanation, size_t most)
{
    size_t count = explanation->segments.count;
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i < size_min(count, most) && status == ALLOCSIM_OK; i++) {
        const struct segment_picture *segment = &explanation->segments.items[i];
        bool is_foreign = segment->free && segment->stream != explanation->stream;
        char bar[PICTURE_WIDTH + 3];

        snprintf(bar, sizeof bar, "[%s]", segment->cells);

        const struct named_value row[] = {
            {"segment", value_bytes(segment->reserved)},
            {"free", value_bytes(segment->free)},
            {"# in use   + partly   . free   blank: unmapped", value_text(bar)},
            {"kept for", value_text(segment->pool ? "a private pool"
                                    : is_foreign  ? "another stream"
                                                  : NULL)},
        };
        status = table_add_row(&table, row, COUNT_OF(row));
    }
    if (count)
        putchar('\n');
    TRY(table_finish(&table, status));
    if (count > most)
        printf("and %zu more segments with less free; --rows shows more\n", count - most);
    return ALLOCSIM_OK;
}

static allocsim_status print_statistics(const struct explanation *explanation)
{
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i < explanation->statistics.count && status == ALLOCSIM_OK; i++) {
        const struct statistic *statistic = &explanation->statistics.items[i];
        const struct named_value row[] = {{"statistic", value_text(statistic->name)},
                                          {"value", value_count(statistic->value)}};

        status = table_add_row(&table, row, COUNT_OF(row));
    }
    putchar('\n');
    return table_finish(&table, status);
}

static allocsim_status print_pieces(const struct explanation *explanation)
{
    struct table table = {0};
    allocsim_status status = ALLOCSIM_OK;

    for (size_t i = 0; i < explanation->pieces.count && status == ALLOCSIM_OK; i++)
        status = print_piece(&explanation->pieces.items[i], &table);
    putchar('\n');
    return table_finish(&table, status);
}

allocsim_status explanation_print(const struct explanation *explanation, const struct trace *trace,
                                  const struct budget *budget, struct explanation_style style)
{
    if (explanation->moment == MOMENT_FAILURE)
        tell_refusal(explanation, trace, budget);
    else if (explanation->moment == MOMENT_PEAK)
        print_remark(false, "No request failed. This is the peak, at event %zu.",
                     explanation->events_done);
    else if (explanation->moment == MOMENT_CHOSEN)
        print_remark(false, "After event %zu.", explanation->events_done);
    TRY(print_causes(explanation));
    TRY(print_shares(&explanation->holders, false, style.most_rows));
    TRY(print_shares(&explanation->pins, true, style.most_rows));
    TRY(print_segments(explanation, style.most_rows));
    if (style.statistics)
        TRY(print_statistics(explanation));
    return style.blocks ? print_pieces(explanation) : ALLOCSIM_OK;
}
