/* What the files of the exact search share. */
#ifndef ALLOCATORS_PLANNER_SEARCH_STATE_H
#define ALLOCATORS_PLANNER_SEARCH_STATE_H

#include "allocators/planner/search.h"

/* The sections [first, end). */
struct stretch {
    uint32_t first, end;
};

/*
 * A `low` is twice the lowest bottom still open to an item, plus 1 if the item may be put just
 * there, which makes it *supported*. Otherwise it has to rest on an item that is not yet placed.
 * So the stronger of two facts is the greater number.
 */
#define LOW_PLACED UINT64_MAX

static inline uint64_t low_supported(uint64_t bottom)
{
    return 2 * bottom + 1;
}

static inline uint64_t low_waiting(uint64_t bottom)
{
    return 2 * bottom;
}

enum slot_flag {
    SLOT_CHOOSY = 1 << 0, /* its alignment or some pins rule out certain heights */
    SLOT_PINNED = 1 << 1,
    SLOT_LINKED = 1 << 2,
    SLOT_TWIN = 1 << 3, /* it differs in nothing from the item before it, and is placed after it */
};

/* An item, as the inner loops need it. */
struct slot {
    struct stretch span;
    uint64_t size;
    uint64_t low;
    uint64_t limit; /* its highest bottom */
    uint64_t bottom;
    uint32_t flags;
    uint32_t first_band; /* its bands ascend, and end with one at NO_HEIGHT */
};

struct section {
    uint64_t floor;    /* all that is unplaced here lies at or above it */
    uint64_t room;     /* the capacity, less the unplaced items here */
    uint32_t crossing; /* unplaced items that come from the section before */
    uint32_t witness;  /* an item that lately could still be the lowest here */
};

enum move_kind {
    MOVE_LIFT,  /* give up the floor of a valley that has no candidate */
    MOVE_FORCE, /* place the only candidate for a section that cannot stay empty */
    MOVE_TRY,
    MOVE_BAN,
};

/* What to do about a valley: a run of sections at one height, with higher ones on both sides. */
struct move {
    struct stretch valley;
    enum move_kind kind;
    uint32_t item;
    uint64_t height;
    uint64_t next_height; /* the least above `height` at which anything can lie here */
    float score;          /* the least goes first */
};

struct step {
    struct move move;
    struct stretch reason; /* what made it necessary */
    size_t changes;        /* their number before it */
};

struct change {
    uint64_t *where, was;
};

/* These two are for valleys.c to work in. */
struct candidate {
    struct stretch span;
    uint32_t item;
};

struct border {
    bool reached, leads_out; /* by a tiling from the valley's left end, and to its right end */
    int32_t more_candidates; /* over the section after it than over the one before */
};

/* Heights that pinned items take from an item. Those with no room for it between them are one. */
struct band {
    uint64_t bottom, top;
};

struct search {
    const struct part *part;
    struct workspace *space;
    const struct attempt *attempt;
    uint64_t capacity; /* in units */

    struct slot *slots;
    struct section *sections; /* and one more, which nothing crosses into */
    uint64_t *loads;
    uint32_t *starting; /* for each section, the first item that starts there or later */

    ARRAY(struct band) bands;

    /* Sets of items, of `words` words each. */
    uint32_t words;
    uint64_t *unplaced;
    uint64_t *covering;   /* one set for each section */
    uint32_t *first_word; /* for each section, the first of that set that is not empty */
    uint32_t placed;

    ARRAY(struct step) steps;
    ARRAY(struct change) changes;
    struct stretch conflict; /* what explains the latest dead end */
    bool exhaustive;         /* nothing was skipped, so running out of steps to undo is a proof */
    bool overflowed;

    /* The move for each valley, from left to right. Those at or next to `stale` are out of date. */
    struct move *moves, *new_moves;
    uint32_t move_count;
    struct stretch stale;
    struct border *borders;
    struct candidate *candidates;
};

#define NO_STRETCH ((struct stretch){UINT32_MAX, 0})

static inline struct stretch stretch_join(struct stretch a, struct stretch b)
{
    return (struct stretch){a.first < b.first ? a.first : b.first, a.end > b.end ? a.end : b.end};
}

static inline struct stretch stretch_meet(struct stretch a, struct stretch b)
{
    return (struct stretch){a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end};
}

static inline bool stretches_overlap(struct stretch a, struct stretch b)
{
    return a.first < b.end && b.first < a.end;
}

/* A valley with the neighbours that unplaced items reach. */
static inline struct stretch with_walls(const struct search *search, struct stretch valley)
{
    return (struct stretch){valley.first - (search->sections[valley.first].crossing != 0),
                            valley.end + (search->sections[valley.end].crossing != 0)};
}

/* The lowest bottom from `bottom` up that suits an item's alignment and keeps it off the pins. */
static inline uint64_t lowest_allowed(const struct search *search, uint32_t index, uint64_t bottom)
{
    const struct slot *slot = &search->slots[index];

    if (!(slot->flags & SLOT_CHOOSY))
        return bottom;

    const struct item *item = &search->part->items[index];
    bottom = item_align(item, bottom);
    for (const struct band *band = &search->bands.items[slot->first_band];
         band->bottom < bottom + slot->size; band++)
        if (band->top > bottom)
            bottom = item_align(item, band->top);
    return bottom;
}

/* Goes through the unplaced items that are in `set` or have an index in [from, to). */
struct scan {
    const uint64_t *unplaced, *set;
    uint32_t word, from, to;
    uint64_t bits;
};

static inline uint64_t scan_word(const struct scan *scan)
{
    uint64_t bits = scan->set ? scan->set[scan->word] : 0;

    if (scan->word >= scan->from / 64)
        bits |= scan->word == scan->from / 64 ? UINT64_MAX << scan->from % 64 : UINT64_MAX;
    if (scan->word == scan->to / 64)
        bits &= ~(UINT64_MAX << scan->to % 64);
    return bits & scan->unplaced[scan->word];
}

static inline bool scan_next(struct scan *scan, uint32_t *index)
{
    while (!scan->bits) {
        if (++scan->word > scan->to / 64)
            return false;
        scan->bits = scan_word(scan);
    }
    *index = 64 * scan->word + (uint32_t)__builtin_ctzll(scan->bits);
    scan->bits &= scan->bits - 1;
    return true;
}

static inline struct scan scan_starting_in(const struct search *search, struct stretch stretch)
{
    uint32_t from = search->starting[stretch.first];

    return (struct scan){.unplaced = search->unplaced,
                         .word = from / 64 - 1,
                         .from = from,
                         .to = search->starting[stretch.end]};
}

static inline struct scan scan_touching(const struct search *search, struct stretch stretch)
{
    struct scan scan = scan_starting_in(search, stretch);

    scan.set = &search->covering[(size_t)stretch.first * search->words];
    scan.word = search->first_word[stretch.first] - 1;
    return scan;
}

/* These return false at a dead end, with `conflict` set. */

/* valleys.c: the most urgent move. Some item is unplaced. */
bool choose_move(struct search *search, struct move *move);

/* moves.c: makes the move of the newest step, which can be undone even if it fails. */
bool make_move(struct search *search, const struct move *move);
/* Returns whether the step has a share in `conflict`. */
bool undo_step(struct search *search, const struct step *step);

/* search.c: makes room for one more entry in one of its arrays, or sets `overflowed`. */
void *search_grow(struct search *search, void *entries, size_t size, size_t *capacity);

#endif
