#include "fuzz/harness/ingredients.h"

#include <stdio.h>
#include <string.h>

#define HUGE_SIZE (UINT64_C(1) << 48) /* beyond any device */
#define LARGE_SIZE ((uint64_t)INT32_MAX)
#define HUGE_ALIGNMENT GIB

enum {
    ROUND_SIZE = 512
};

/* Equal sizes stay equal. Cutting all to the bound would make dull runs. */
static uint64_t fold_size(uint64_t size, uint64_t most)
{
    if (size <= most)
        return size;
    return size % most ? size % most : size_max(1, most >> size_log2(size) % 8);
}

static bool replace(uint64_t *field, uint64_t value)
{
    bool differs = *field != value;

    *field = value;
    return differs;
}

static bool clear(uint32_t *field)
{
    bool was_set = *field != 0;

    *field = 0;
    return was_set;
}

/* Each of these takes an ingredient out, and says whether it was there. */

static bool strip_huge_size(struct step *step)
{
    return replace(&step->size, fold_size(step->size, HUGE_SIZE));
}

static bool strip_large_size(struct step *step)
{
    return step->size > LARGE_SIZE && replace(&step->size, fold_size(step->size, GIB));
}

static bool strip_odd_size(struct step *step)
{
    return replace(&step->size,
                   size_max(ROUND_SIZE, step->size - step->size % ROUND_SIZE) * (step->size > 0));
}

static bool strip_huge_alignment(struct step *step)
{
    return replace(&step->traits.alignment, size_min(step->traits.alignment, HUGE_ALIGNMENT));
}

static bool strip_alignment(struct step *step)
{
    return replace(&step->traits.alignment, size_min(step->traits.alignment, 1));
}

static bool strip_refusal(struct step *step)
{
    return clear(&step->faults.refused_calls);
}

static bool strip_host_failure(struct step *step)
{
    return clear(&step->faults.host_alloc);
}

static bool strip_thread(struct step *step)
{
    bool had_pause = clear(&step->pause);

    return replace(&step->thread, 0) || had_pause;
}

static bool strip_stream(struct step *step)
{
    return step_has_request(step) && replace(&step->traits.stream, 0);
}

static bool strip_pool(struct step *step)
{
    return replace(&step->traits.pool, 0);
}

static bool strip_kind(struct step *step)
{
    bool had = step->traits.kind || step->traits.dedicated || step->traits.image;

    step->traits.kind = 0;
    step->traits.dedicated = step->traits.image = 0;
    return had;
}

/* The event `step` asks nothing of a policy. */
static bool strip_event(struct step *step, enum event_kind kind)
{
    if (step->kind != kind)
        return false;
    *step = (struct step){.kind = EVENT_STEP, .thread = step->thread, .rounds = step->rounds};
    return true;
}

static bool strip_defer(struct step *step)
{
    return strip_event(step, EVENT_DEFER);
}

static bool strip_trim(struct step *step)
{
    return strip_event(step, EVENT_TRIM);
}

static bool strip_wait(struct step *step)
{
    return strip_event(step, EVENT_WAIT);
}

static bool strip_call(struct step *step)
{
    return step->cue == CUE_CALL && strip_event(step, EVENT_STEP);
}

static bool strip_resize(struct step *step)
{
    bool had = step->resizes;

    step->resizes = false;
    return had;
}

static bool strip_loop(struct step *step)
{
    return step->rounds > 1 && clear(&step->rounds);
}

static bool strip_device_refusal(struct scenario *scenario)
{
    struct device_config *device = &scenario->device;
    bool had = device->has_capacity || device->refused_call_count;

    device->has_capacity = false;
    device->refused_call_count = 0;
    return clear(&scenario->faults.refused_calls) || had;
}

static bool strip_device_host_failure(struct scenario *scenario)
{
    bool had = replace(&scenario->device.failed_host_alloc, 0);

    return clear(&scenario->faults.host_alloc) || had;
}

static bool strip_scattering(struct scenario *scenario)
{
    return replace(&scenario->device.address_seed, 0);
}

static const struct ingredient {
    const char *word;
    bool (*strip_step)(struct step *step);
    bool (*strip_device)(struct scenario *scenario);
    bool telling;
} ingredients[] = {
    {"huge-size", strip_huge_size, .telling = true},
    {"huge-alignment", strip_huge_alignment, .telling = true},
    {"host-failure", strip_host_failure, strip_device_host_failure, .telling = true},
    {"refusal", strip_refusal, strip_device_refusal, .telling = true},
    {"large-size", strip_large_size, .telling = true},
    {"scattering", .strip_device = strip_scattering},
    {"loop", strip_loop, .telling = true},
    {"call", strip_call, .telling = true},
    {"resize", strip_resize, .telling = true},
    {"wait", .strip_step = strip_wait},
    {"pool", .strip_step = strip_pool},
    {"kind", .strip_step = strip_kind},
    {"defer", .strip_step = strip_defer},
    {"thread", strip_thread, .telling = true}, /* late, since --threads asks for them */
    {"stream", .strip_step = strip_stream},
    {"alignment", .strip_step = strip_alignment},
    {0}, /* the place of the options */
    {"trim", .strip_step = strip_trim},
    {"odd-size", .strip_step = strip_odd_size},
};

static const struct ingredient *ingredient_named(struct text word)
{
    for (size_t i = 0; i < COUNT_OF(ingredients); i++)
        if (ingredients[i].word && text_is(word, ingredients[i].word))
            return &ingredients[i];
    return NULL;
}

static bool find_option(const struct scenario *scenario, struct text word, size_t *place)
{
    *place = 0;
    for (struct text rest = text_of(scenario->options); rest.length; ++*place) {
        struct text option = text_take_item(&rest);

        if (option.length == word.length && memcmp(option.start, word.start, word.length) == 0)
            return true;
    }
    return false;
}

bool scenario_has(const struct scenario *scenario, struct text word)
{
    const struct ingredient *ingredient = ingredient_named(word);
    struct scenario copy = *scenario;

    if (!ingredient)
        return find_option(scenario, word, &(size_t){0});
    for (size_t i = 0; ingredient->strip_step && i < scenario->steps.count; i++) {
        struct step step = scenario->steps.items[i];

        if (ingredient->strip_step(&step))
            return true;
    }
    return ingredient->strip_device && ingredient->strip_device(&copy);
}

void scenario_strip(struct scenario *scenario, struct text word)
{
    const struct ingredient *ingredient = ingredient_named(word);
    size_t place;

    if (!ingredient) {
        if (find_option(scenario, word, &place))
            options_drop(scenario->options, place);
        return;
    }
    for (size_t i = 0; ingredient->strip_step && i < scenario->steps.count; i++)
        ingredient->strip_step(&scenario->steps.items[i]);
    if (ingredient->strip_device)
        ingredient->strip_device(scenario);
}

static void list_word(struct ingredient_list *list, struct text word)
{
    size_t used = strlen(list->words);

    snprintf(list->words + used, sizeof list->words - used, "%.*s ", (int)word.length, word.start);
}

/* One bug shows under many sizes of arena, but another algorithm is other code. */
static void list_options(struct ingredient_list *list, const struct scenario *scenario,
                         enum ingredient_choice choice)
{
    for (struct text rest = text_of(scenario->options); rest.length;) {
        struct text option = text_take_item(&rest), value = option, name;

        text_take_until(&value, '=', &name);
        if (choice == ALL_INGREDIENTS || text_take_digits(&value).length == 0)
            list_word(list, option);
    }
}

/* A huge size is a large one too, which need not be said. */
static bool is_telling(const struct ingredient *ingredient, const struct scenario *scenario)
{
    return ingredient->telling && !(ingredient->strip_step == strip_large_size &&
                                    scenario_has(scenario, text_of("huge-size")));
}

struct ingredient_list scenario_ingredients(const struct scenario *scenario,
                                            enum ingredient_choice choice)
{
    struct ingredient_list list = {""};

    for (const struct ingredient *each = ingredients; each < ingredients + COUNT_OF(ingredients);
         each++) {
        if (!each->word)
            list_options(&list, scenario, choice);
        else if ((choice == ALL_INGREDIENTS || is_telling(each, scenario)) &&
                 scenario_has(scenario, text_of(each->word)))
            list_word(&list, text_of(each->word));
    }
    return list;
}

void scenario_bound(struct scenario *scenario, const struct settings *settings)
{
    struct device_config *device = &scenario->device;

    if (settings->max_capacity) {
        device->capacity =
            size_min(device->has_capacity ? device->capacity : UINT64_MAX, settings->max_capacity);
        device->has_capacity = true;
    }
    for (size_t i = 0; i < scenario->steps.count; i++) {
        struct step *step = &scenario->steps.items[i];

        if (settings->max_size)
            step->size = fold_size(step->size, settings->max_size);
        if (settings->max_alignment)
            step->traits.alignment = size_min(step->traits.alignment, settings->max_alignment);
    }
}
