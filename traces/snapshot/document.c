#include "traces/snapshot/document.h"

#include <stdlib.h>
#include <string.h>

enum {
    FOLDED_ENTRY = PICKLE_FIRST_FOLDED,
    FOLDED_FRAME,
    FOLDED_SITE,
    FOLDED_POOL
};

enum {
    ORIGIN_MASK = (1 << 22) - 1,
    MOST_KEYS = 256
};

static pickle_value find(struct pickle_items items, enum word key)
{
    /* A real dict has a dozen keys. The bound keeps a huge shared one from being searched often. */
    for (size_t i = 0; i + 1 < items.count && i < 2 * (size_t)MOST_KEYS; i += 2)
        if (items.values[i] == pickle_make(PICKLE_STRING, key))
            return items.values[i + 1];
    return PICKLE_NONE;
}

pickle_value document_get(const struct document *document, pickle_value dict, enum word key)
{
    return pickle_is_dict(dict) ? find(pickle_items_of(&document->pickle, dict), key) : PICKLE_NONE;
}

bool document_get_unsigned(const struct document *document, pickle_value dict, enum word key,
                           uint64_t *number)
{
    return pickle_unsigned(&document->pickle, document_get(document, dict, key), number);
}

/* Leaves `*value` alone unless the items are those of a frame. */
static allocsim_status fold_frame(struct document *document, struct pickle_items items,
                                  pickle_value *value)
{
    pickle_value function = find(items, WORD_name), file = find(items, WORD_filename);
    uint64_t line;
    uint32_t number;

    if (pickle_type(function) != PICKLE_STRING || pickle_type(file) != PICKLE_STRING ||
        find(items, WORD_line) == PICKLE_NONE)
        return ALLOCSIM_OK;
    if (!pickle_unsigned(&document->pickle, find(items, WORD_line), &line))
        line = 0;

    struct frame frame = {(uint32_t)pickle_payload(function), (uint32_t)pickle_payload(file),
                          (uint32_t)size_min(line, UINT32_MAX)};
    TRY(sites_add_frame(document->sites, frame, &number));
    *value = pickle_make(FOLDED_FRAME, number);
    return ALLOCSIM_OK;
}

static allocsim_status fold_site(struct document *document, struct pickle_items items,
                                 pickle_value *value)
{
    size_t depth = 0;
    uint32_t site;

    TRY(ARRAY_RESERVE(&document->stack, items.count));
    for (size_t i = 0; i < items.count; i++) {
        pickle_value frame = items.values[i];

        if (pickle_type(frame) == PICKLE_DICT)
            TRY(fold_frame(document, pickle_items_of(&document->pickle, frame), &frame));
        if (pickle_type(frame) == FOLDED_FRAME)
            document->stack.items[depth++] = (uint32_t)pickle_payload(frame);
    }
    TRY(sites_add(document->sites, (struct stack){document->stack.items, depth}, &site));
    *value = pickle_make(FOLDED_SITE, site);
    return ALLOCSIM_OK;
}

allocsim_status document_site(struct document *document, pickle_value frames, uint32_t *site)
{
    if (pickle_type(frames) == PICKLE_LIST) {
        pickle_value *folded = &document->pickle.containers.items[pickle_payload(frames)].folded;

        if (*folded == PICKLE_NONE)
            TRY(fold_site(document, pickle_items_of(&document->pickle, frames), folded));
        frames = *folded;
    }
    *site = pickle_type(frames) == FOLDED_SITE ? (uint32_t)pickle_payload(frames) : SITE_NONE;
    return ALLOCSIM_OK;
}

static bool is_pair_of_integers(struct pickle_items items)
{
    return items.count == 2 && pickle_type(items.values[0]) == PICKLE_INTEGER &&
           pickle_type(items.values[1]) == PICKLE_INTEGER;
}

static allocsim_status fold_pool(struct document *document, struct pickle_items pair,
                                 pickle_value *value)
{
    uint32_t number;

    TRY(interner_add(&document->pools, pair.values, 2 * sizeof *pair.values, &number));
    *value = pickle_make(FOLDED_POOL, number);
    return ALLOCSIM_OK;
}

allocsim_status document_pool(struct document *document, pickle_value pair, uint64_t *pool)
{
    struct pickle_items items = pickle_items_of(&document->pickle, pair);

    if (is_pair_of_integers(items))
        TRY(fold_pool(document, items, &pair));
    *pool = pickle_type(pair) == FOLDED_POOL ? pickle_payload(pair) : POOL_UNKNOWN;
    return ALLOCSIM_OK;
}

static allocsim_status set_origin(struct document *document, struct entry *entry,
                                  struct origin origin)
{
    if (memcmp(interner_bytes(&document->origins, document->last_origin), &origin, sizeof origin) !=
        0)
        TRY(interner_add(&document->origins, &origin, sizeof origin, &document->last_origin));
    if (document->last_origin > ORIGIN_MASK)
        return FAIL(document->error, ALLOCSIM_INVALID, "more than the limit of %d streams",
                    ORIGIN_MASK);
    entry->origin = document->last_origin & ORIGIN_MASK;
    return ALLOCSIM_OK;
}

/* Returns the entry_field flags that it earns. */
static unsigned read_number(const struct document *document, pickle_value value, uint64_t *number,
                            unsigned flag)
{
    if (pickle_unsigned(&document->pickle, value, number))
        return flag;
    return value == PICKLE_NONE ? 0 : HAS_BAD_NUMBER;
}

static allocsim_status fill_entry(struct document *document, struct entry *entry,
                                  struct pickle_items items)
{
    struct origin origin = *entry_origin(document, entry);
    unsigned fields = entry->fields;

    for (size_t i = 0; i + 1 < items.count; i += 2) {
        pickle_value value = items.values[i + 1];

        switch (document_word(items.values[i])) {
        case WORD_action:
            entry->action = document_word(value) & 0x7fU;
            break;
        case WORD_addr:
        case WORD_device_free:
            fields |= read_number(document, value, &entry->address, HAS_ADDRESS);
            break;
        case WORD_size:
            fields |= read_number(document, value, &entry->size, HAS_SIZE);
            break;
        case WORD_stream:
            fields |= read_number(document, value, &origin.stream, 0);
            break;
        case WORD_time_us:
            read_number(document, value, &entry->time_us, 0);
            break;
        case WORD_frames:
            TRY(document_site(document, value, &entry->site));
            break;
        case WORD_pool_id:
            TRY(document_pool(document, value, &origin.pool));
            break;
        default:
            break;
        }
    }
    entry->fields = fields & 7U;
    return set_origin(document, entry, origin);
}

static allocsim_status fold_entry(struct document *document, struct pickle_items items,
                                  pickle_value *value)
{
    TRY(ARRAY_PUSH(&document->entries, (struct entry){0}));
    *value = pickle_make(FOLDED_ENTRY, document->entries.count - 1);
    return fill_entry(document, &document->entries.items[document->entries.count - 1], items);
}

static allocsim_status fold_dict(void *context, pickle_value *target, struct pickle_items items,
                                 bool *taken)
{
    struct document *document = context;

    if (pickle_type(*target) == FOLDED_ENTRY)
        TRY(fill_entry(document, &document->entries.items[pickle_payload(*target)], items));
    else if (pickle_is_dict(*target) && find(items, WORD_action) != PICKLE_NONE)
        TRY(fold_entry(document, items, target));
    else if (pickle_is_dict(*target))
        TRY(fold_frame(document, items, target));
    *taken = pickle_type(*target) == FOLDED_ENTRY || pickle_type(*target) == FOLDED_FRAME;
    return ALLOCSIM_OK;
}

/* A list that goes on after its first batch becomes an ordinary one again. */
static allocsim_status unfold_list(struct document *document, pickle_value *target)
{
    pickle_value folded = *target;
    uint32_t number = (uint32_t)pickle_payload(folded);

    if (pickle_type(folded) != FOLDED_POOL && pickle_type(folded) != FOLDED_SITE)
        return ALLOCSIM_OK;
    *target = pickle_make(PICKLE_EMPTY_LIST, 0);
    if (pickle_type(folded) == FOLDED_POOL)
        return pickle_extend(&document->pickle, target,
                             (struct pickle_items){interner_bytes(&document->pools, number), 2});

    struct stack stack = sites_stack(document->sites, number);
    for (size_t i = 0; i < stack.depth; i++) {
        pickle_value frame = pickle_make(FOLDED_FRAME, stack.frames[i]);

        TRY(pickle_extend(&document->pickle, target, (struct pickle_items){&frame, 1}));
    }
    return ALLOCSIM_OK;
}

static allocsim_status fold_list(void *context, pickle_value *target, struct pickle_items items,
                                 bool *taken)
{
    if (!pickle_is_list(*target))
        return unfold_list(context, target);
    if (pickle_type(items.values[0]) == FOLDED_FRAME)
        TRY(fold_site(context, items, target));
    else if (is_pair_of_integers(items))
        TRY(fold_pool(context, items, target));
    *taken = !pickle_is_list(*target);
    return ALLOCSIM_OK;
}

allocsim_status document_resolve_history(struct document *document, pickle_value list)
{
    struct pickle_container *containers = document->pickle.containers.items;

    for (size_t i = 0; i < pickle_items_of(&document->pickle, list).count; i++) {
        pickle_value *item = &containers[pickle_payload(list)].items.items[i];

        /* A writer that sets one key at a time leaves ordinary dicts. */
        if (document_get(document, *item, WORD_action) != PICKLE_NONE) {
            pickle_value *folded = &containers[pickle_payload(*item)].folded;

            if (*folded == PICKLE_NONE)
                TRY(fold_entry(document, pickle_items_of(&document->pickle, *item), folded));
            *item = *folded;
        }
        if (pickle_type(*item) != FOLDED_ENTRY)
            return FAIL(document->error, ALLOCSIM_INVALID,
                        "history entry %zu is not a dict with an action", i);
    }
    return ALLOCSIM_OK;
}

allocsim_status document_load(struct document *document, struct source *source, struct sites *sites,
                              struct allocsim_error *error)
{
#define SPELL_WORD(word) #word,
    static const char *const words[] = {SNAPSHOT_WORDS(SPELL_WORD)};
#undef SPELL_WORD
    const pickle_value zeros[] = {pickle_make(PICKLE_INTEGER, 0), pickle_make(PICKLE_INTEGER, 0)};
    const struct origin plain = {0, POOL_UNKNOWN};
    uint32_t number;

    *document = (struct document){
        .pickle = {.strings = &sites->strings,
                   .context = document,
                   .fold_dict = fold_dict,
                   .fold_list = fold_list},
        .sites = sites,
        .error = error,
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        TRY(interner_add(&sites->strings, words[i], strlen(words[i]), &number));
    TRY(interner_add(&document->pools, zeros, sizeof zeros, &number));
    TRY(interner_add(&document->origins, &plain, sizeof plain, &number));
    return pickle_load(&document->pickle, source, &document->root, error);
}

void document_free(struct document *document)
{
    pickle_free(&document->pickle);
    interner_free(&document->origins);
    interner_free(&document->pools);
    free(document->entries.items);
    free(document->stack.items);
}
