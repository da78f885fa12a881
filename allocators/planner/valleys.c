/*
 * Choosing the next move of the exact search.
 *
 * A valley's candidates are the supported items that lie wholly inside it at its height. Its floor
 * must be tiled by some of them, leaving bare only sections that have room to spare. Tilings are
 * paths from its left end to its right, so two sweeps find the candidates that are in any.
 */
#include <math.h>
#include <string.h>

#include "allocators/planner/search_state.h"

/* Tuned on generated problems (make bench-plan). None of them affects what is proved. */
#define FLUSH_BONUS 10.0F    /* for a candidate whose top continues a neighbour's */
#define HEIGHT_WEIGHT 4.0F   /* the top of the packing counts as this many more choices */
#define CONFLICT_WEIGHT 0.3F /* a valley at the latest dead end goes sooner */

static bool is_placed(const struct search *search, uint32_t index)
{
    return search->slots[index].low == LOW_PLACED;
}

/* Also lowers next_height to the least at which an item inside could lie. */
static uint32_t list_candidates(struct search *search, struct move *move)
{
    struct scan scan = scan_starting_in(search, move->valley);
    uint64_t wanted = low_supported(move->height), next = move->next_height, steps = 0;
    uint32_t count = 0;

    for (uint32_t i; scan_next(&scan, &i); steps++) {
        const struct slot *slot = &search->slots[i];

        if (slot->span.end > move->valley.end || slot->low % 2 == 0)
            continue;
        if (slot->low != wanted) {
            next = size_min(next, slot->low / 2);
        } else if (!(slot->flags & SLOT_TWIN) || is_placed(search, i - 1)) {
            next = size_min(next, move->height + (slot->flags & SLOT_LINKED ? 1 : slot->size));
            search->candidates[count++] = (struct candidate){slot->span, i};
        }
    }
    search->space->steps += steps;
    move->next_height = next;
    return count;
}

static bool may_stay_bare(const struct search *search, const struct move *move, uint32_t at)
{
    return move->next_height <= search->sections[at].room;
}

/* Returns false if there is no tiling. */
static bool find_tilings(struct search *search, const struct move *move, uint32_t count)
{
    struct border *borders = search->borders;
    const struct candidate *next = search->candidates, *stop = next + count;
    struct stretch valley = move->valley;

    memset(&borders[valley.first], 0, (valley.end - valley.first + 1) * sizeof *borders);
    borders[valley.first].reached = borders[valley.end].leads_out = true;
    for (uint32_t at = valley.first; at < valley.end; at++) {
        borders[at + 1].reached |= borders[at].reached & may_stay_bare(search, move, at);
        for (; next < stop && next->span.first == at; next++)
            borders[next->span.end].reached |= borders[at].reached;
    }
    if (!borders[valley.end].reached)
        return false;
    for (uint32_t at = valley.end; at-- > valley.first;) {
        borders[at].leads_out = borders[at + 1].leads_out & may_stay_bare(search, move, at);
        for (; next > search->candidates && next[-1].span.first == at; next--)
            borders[at].leads_out |= borders[next[-1].span.end].leads_out;
    }
    return true;
}

static uint32_t keep_useful(struct search *search, uint32_t count)
{
    struct border *borders = search->borders;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++) {
        struct stretch span = search->candidates[i].span;

        if (borders[span.first].reached && borders[span.end].leads_out) {
            borders[span.first].more_candidates++;
            borders[span.end].more_candidates--;
            search->candidates[kept++] = search->candidates[i];
        }
    }
    return kept;
}

/* The section with the fewest choices. Those of one that may stay bare count double. */
static uint32_t tightest_section(const struct search *search, struct move *move)
{
    const struct border *borders = search->borders;
    uint32_t tightest = 0;
    int32_t candidates = 0, fewest = INT32_MAX;

    for (uint32_t at = move->valley.first; at < move->valley.end; at++) {
        bool bare =
            may_stay_bare(search, move, at) & borders[at].reached & borders[at + 1].leads_out;

        candidates += borders[at].more_candidates;

        int32_t choices = bare ? 2 * (candidates + 1) : candidates;
        if (candidates && choices < fewest) {
            fewest = choices;
            tightest = at;
        }
    }
    move->kind = fewest == 1 ? MOVE_FORCE : MOVE_TRY;
    if (move->kind == MOVE_TRY)
        move->score = (float)fewest + HEIGHT_WEIGHT * (float)move->height / (float)search->capacity;
    return tightest;
}

static bool is_level_with(const struct search *search, uint32_t at, uint64_t top)
{
    return at < search->part->sections && search->sections[at].floor == top;
}

static uint32_t best_candidate(const struct search *search, const struct move *move, uint32_t count,
                               uint32_t at)
{
    uint32_t best = 0;
    float best_rank = -1;

    for (const struct candidate *next = search->candidates; next < search->candidates + count;
         next++) {
        if (next->span.first > at || next->span.end <= at)
            continue;

        const struct slot *slot = &search->slots[next->item];
        float rank = search->attempt->ranks[next->item];
        if (slot->limit == move->height)
            return next->item;
        if (is_level_with(search, next->span.first - 1, move->height + slot->size))
            rank *= FLUSH_BONUS;
        if (is_level_with(search, next->span.end, move->height + slot->size))
            rank *= FLUSH_BONUS;
        if (rank > best_rank) {
            best = next->item;
            best_rank = rank;
        }
    }
    return best;
}

static bool assess(struct search *search, struct move *move)
{
    uint32_t count = list_candidates(search, move);

    search->space->steps += 8 + 3 * (count + move->valley.end - move->valley.first);
    if (!find_tilings(search, move, count)) {
        search->conflict = with_walls(search, move->valley);
        return false;
    }
    count = keep_useful(search, count);
    if (count)
        move->item = best_candidate(search, move, count, tightest_section(search, move));
    return true;
}

static bool run_goes_on(const struct section *sections, uint32_t border)
{
    return sections[border].crossing && sections[border].floor == sections[border - 1].floor;
}

/* Assesses the valleys in `zone`, which holds whole runs. Returns their number, or -1. */
static int64_t assess_zone(struct search *search, struct stretch zone)
{
    const struct section *sections = search->sections;
    int64_t count = 0;

    search->space->steps += zone.end - zone.first;
    for (uint32_t first = zone.first, end; first < zone.end; first = end) {
        for (end = first + 1; run_goes_on(sections, end);)
            end++;

        uint64_t wall =
            size_min(sections[first].crossing ? sections[first - 1].floor : 2 * MAX_UNITS,
                     sections[end].crossing ? sections[end].floor : 2 * MAX_UNITS);
        if (wall < sections[first].floor || sections[first].room == search->capacity)
            continue;
        search->new_moves[count] = (struct move){.valley = {first, end},
                                                 .kind = MOVE_LIFT,
                                                 .height = sections[first].floor,
                                                 .next_height = wall};
        if (!assess(search, &search->new_moves[count++]))
            return -1;
    }
    return count;
}

static bool refresh_moves(struct search *search)
{
    struct stretch zone = {search->stale.first - (search->stale.first > 0),
                           search->stale.end + (search->stale.end < search->part->sections)};
    struct move *moves = search->moves;
    uint32_t from = 0, to;

    while (run_goes_on(search->sections, zone.first))
        zone.first--;
    while (run_goes_on(search->sections, zone.end))
        zone.end++;

    int64_t count = assess_zone(search, zone);
    if (count < 0)
        return false;
    while (from < search->move_count && moves[from].valley.end <= zone.first)
        from++;
    for (to = from; to < search->move_count && moves[to].valley.first < zone.end;)
        to++;
    memmove(&moves[from + count], &moves[to], (search->move_count - to) * sizeof *moves);
    memcpy(&moves[from], search->new_moves, (size_t)count * sizeof *moves);
    search->move_count += (uint32_t)count - (to - from);
    search->stale = NO_STRETCH;
    return true;
}

bool choose_move(struct search *search, struct move *move)
{
    if (!refresh_moves(search))
        return false;

    const struct move *best = search->moves;
    float best_score = INFINITY;
    for (const struct move *other = best; other < search->moves + search->move_count; other++) {
        float score = other->score *
                      (stretches_overlap(other->valley, search->conflict) ? CONFLICT_WEIGHT : 1);
        /* With linked items the lowest goes first: one may be carried up by a sibling there. */
        bool by_height = search->part->linked && other->height != best->height;

        if (by_height ? other->height < best->height : score < best_score) {
            best = other;
            best_score = score;
        }
    }
    search->space->steps += 16 + search->move_count;
    *move = *best;
    return true;
}
