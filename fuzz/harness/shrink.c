/*
 * Delta debugging (Zeller and Hildebrandt, 2002) over steps, with moves that suit allocators:
 * a request goes with its free, neighbouring requests fuse into one, and sizes become round.
 *
 * A run stops at its first broken rule, so any cut that brings the failure forward also drops all
 * that follows. That is why large cuts are tried first, and from the front.
 */
#include "fuzz/harness/shrink.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fuzz/harness/ingredients.h"
#include "fuzz/harness/loops.h"

enum {
    FEW_STEPS = 64, /* few enough for moves that cost a trial for each step, or several */
    CHEAP_STEPS = 2000,
    PAIRED_STEPS = 24,
    FEW_POINTS = 4,
    FEW_THREADS = 3,
    HANG_PATIENCE_NS = 20 * 1000 * 1000,
    OTHER_PATIENCE_NS = 100 * 1000 * 1000 /* a sanitizer must have time to report */
};

struct shrinker {
    struct shrinking *task;
    struct scenario *best, candidate;
    struct outcome outcome;
    enum rule rule;
    bool *dropped; /* by request */
    uint64_t gains;
    allocsim_status status;
    struct allocsim_error *error;
};

static bool must_stop(struct shrinker *shrinker)
{
    struct shrinking *task = shrinker->task;

    task->out_of_time |=
        clock_ns() > task->deadline_ns ||
        monitor_report(task->monitor, "%zu events", shrinker->best->steps.count) != ALLOCSIM_OK;
    return shrinker->status != ALLOCSIM_OK || task->out_of_time;
}

/* Makes the candidate a copy of the best, and returns its steps. NULL if it is time to stop. */
static struct step *begin(struct shrinker *shrinker)
{
    if (!must_stop(shrinker))
        shrinker->status = scenario_copy(&shrinker->candidate, shrinker->best);
    if (shrinker->status == ALLOCSIM_OK)
        shrinker->status = ARRAY_RESERVE(&shrinker->candidate.steps, 1);
    return must_stop(shrinker) ? NULL : shrinker->candidate.steps.items;
}

static bool adopt_if_it_fails(struct shrinker *shrinker)
{
    struct shrinking *task = shrinker->task;
    struct outcome *outcome = &shrinker->outcome;
    allocsim_status status =
        judge_scenario(task->judge, &shrinker->candidate, outcome, shrinker->error);

    /* The policy may turn down the options that are left, and a loop may have grown too long. */
    if (status != ALLOCSIM_INVALID && status != ALLOCSIM_UNSUPPORTED &&
        status != ALLOCSIM_CANCELLED)
        shrinker->status = status;
    if (status != ALLOCSIM_OK ||
        !(task->suits ? task->suits(&shrinker->candidate, outcome, task->context)
                      : outcome->rule == shrinker->rule))
        return false;

    struct scenario old = *shrinker->best;
    *shrinker->best = shrinker->candidate;
    shrinker->candidate = old;
    *task->outcome = *outcome;
    shrinker->gains++;
    return true;
}

/* An offline policy sees the later steps too, so even this cut needs a trial. */
static void cut_after_failure(struct shrinker *shrinker)
{
    uint64_t needed = shrinker->task->outcome->steps_begun;

    if (needed < shrinker->best->steps.count && begin(shrinker)) {
        shrinker->candidate.steps.count = needed;
        adopt_if_it_fails(shrinker);
    }
}

static bool attempt(struct shrinker *shrinker)
{
    if (!adopt_if_it_fails(shrinker))
        return false;
    cut_after_failure(shrinker);
    return true;
}

/* ---- Fewer steps --------------------------------------------------------------------------- */

enum cut {
    REQUESTS,   /* the requests that begin in the range, and its marks */
    EVERYTHING, /* also its frees of earlier requests, which then stay live */
    FINISHED,   /* only the requests that also end in it, and its marks */
    FUSED       /* its requests become one, as large as all of them */
};

static void choose_requests(struct shrinker *shrinker, size_t from, size_t to, enum cut cut)
{
    struct step *steps = shrinker->candidate.steps.items, *first = NULL;

    memset(shrinker->dropped, 0, shrinker->candidate.request_count * sizeof(bool));
    for (struct step *step = steps + from; step < steps + to; step++) {
        if (!first && step->kind == EVENT_ALLOC) {
            first = step;
            if (cut == FUSED)
                continue;
        }
        if (!first || step->kind != (cut == FINISHED ? EVENT_FREE : EVENT_ALLOC) ||
            step->request < first->request)
            continue;
        shrinker->dropped[step->request] = true;
        if (cut == FUSED)
            first->size = size_saturate((wide_size)first->size + step->size);
    }
}

static bool remove_steps(struct shrinker *shrinker, size_t from, size_t to, enum cut cut)
{
    struct step *steps = shrinker->candidate.steps.items;
    size_t count = shrinker->candidate.steps.count, kept = 0;

    to = size_min(to, count);
    from = size_min(from, to);
    choose_requests(shrinker, from, to, cut);
    for (size_t i = 0; i < count; i++) {
        bool inside = i >= from && i < to;

        if (step_has_request(&steps[i])
                ? !shrinker->dropped[steps[i].request] && !(inside && cut == EVERYTHING)
                : !inside || cut == FUSED)
            steps[kept++] = steps[i];
    }
    shrinker->candidate.steps.count = kept;
    for (size_t i = 0; i < kept; i++)
        steps[i].resizes &= i > 0 && steps[i - 1].kind == EVENT_FREE;
    return kept < count;
}

static void set_rounds(struct scenario *scenario, size_t start, uint32_t rounds)
{
    for (size_t end = loop_end(scenario, start); start < end; start++)
        scenario->steps.items[start].rounds = rounds;
}

/* Through all the rounds of their loops. */
static uint64_t count_allocs(const struct scenario *scenario, size_t from, size_t to)
{
    uint64_t count = 0;

    for (size_t i = from; i < to; i++)
        if (scenario->steps.items[i].kind == EVENT_ALLOC)
            count += size_max(1, scenario->steps.items[i].rounds);
    return count;
}

/* A counter that wraps needs just so many requests, so a loop makes up for those that were cut. */
static bool lengthen_loop(struct shrinker *shrinker)
{
    struct scenario *candidate = &shrinker->candidate;
    size_t count = candidate->steps.count, start = loop_find(candidate, 0);

    if (start == count)
        return false;

    uint32_t rounds = candidate->steps.items[start].rounds;
    uint64_t each = count_allocs(candidate, start, loop_end(candidate, start)) / rounds;
    uint64_t lost = count_allocs(shrinker->best, 0, shrinker->best->steps.count) -
                    count_allocs(candidate, 0, count);

    if (!each || lost < each)
        return false;
    set_rounds(candidate, start, rounds + (uint32_t)(lost / each));
    return !must_stop(shrinker);
}

static bool try_cut(struct shrinker *shrinker, size_t from, size_t to, enum cut cut)
{
    return begin(shrinker) && remove_steps(shrinker, from, to, cut) &&
           (attempt(shrinker) || (lengthen_loop(shrinker) && attempt(shrinker)));
}

/* Most failures need only the last few steps, perhaps with what was live before them. */
static void keep_the_end(struct shrinker *shrinker, enum cut cut)
{
    for (size_t kept = 1; kept < shrinker->best->steps.count; kept *= 2)
        if (try_cut(shrinker, 0, shrinker->best->steps.count - kept, cut))
            return;
}

static void sweep(struct shrinker *shrinker, size_t length, enum cut cut)
{
    for (size_t from = 0; from < shrinker->best->steps.count && !must_stop(shrinker);)
        if (!try_cut(shrinker, from, from + length, cut))
            from += length == 2 && cut == FUSED ? 1 : length;
}

static void cut_ranges(struct shrinker *shrinker)
{
    keep_the_end(shrinker, REQUESTS);
    keep_the_end(shrinker, FINISHED);
    for (size_t length = shrinker->best->steps.count; length > 1 && !must_stop(shrinker);) {
        size_t before = shrinker->best->steps.count;

        length = (size_min(length, before) + 1) / 2;
        sweep(shrinker, length, REQUESTS);
        if (shrinker->best->steps.count > before / 2 || length == 1)
            sweep(shrinker, length, EVERYTHING);
        if (shrinker->best->steps.count > before * 3 / 4 && length > 1)
            sweep(shrinker, length, FUSED);
        /* What is left is a different trace, on which long cuts may work again. */
        if (shrinker->best->steps.count <= before / 2)
            length *= 4;
    }
}

/* For steps that are only needed because of each other. */
static void cut_pairs(struct shrinker *shrinker)
{
    for (size_t late = 2; late < shrinker->best->steps.count; late++)
        for (size_t early = 0; early < late && begin(shrinker); early++)
            if (remove_steps(shrinker, late, late + 1, EVERYTHING) &&
                remove_steps(shrinker, early, early + 1, EVERYTHING) && attempt(shrinker))
                return;
}

/* ---- Plainer steps ------------------------------------------------------------------------- */

/* Tries the candidate with one field changed, unless it has that value. */
#define TRY_FIELD(shrinker, field, value)                     \
    ((shrinker)->best->field != (value) && begin(shrinker) && \
     ((shrinker)->candidate.field = (value), attempt(shrinker)))

static bool has_step(const struct shrinker *shrinker, size_t place)
{
    return place < shrinker->best->steps.count;
}

/* Sets a request's stream in its free too; with `only_free`, there alone. */
static void try_stream(struct shrinker *shrinker, size_t place, uint64_t stream, bool only_free)
{
    struct step *steps = begin(shrinker);
    bool changed = false;

    if (!steps || !has_step(shrinker, place))
        return;

    uint64_t old = steps[place].traits.stream;
    for (size_t i = place; i < shrinker->candidate.steps.count; i++) {
        struct step *step = &steps[i];

        if (step_has_request(step) && step->request == steps[place].request &&
            (only_free ? step->kind == EVENT_FREE : step->traits.stream == old)) {
            changed |= step->traits.stream != stream;
            step->traits.stream = stream;
        }
    }
    if (changed)
        attempt(shrinker);
}

#define TRY_STEP(shrinker, place, field, value) \
    (has_step(shrinker, place) && TRY_FIELD(shrinker, steps.items[place].field, value))

static unsigned ones_in(uint64_t size)
{
    return (unsigned)__builtin_popcountll(size);
}

/* Each move lowers the count of 1 bits, or keeps that and lowers the size. So they come to an end.
 */
static void simplify_size(struct shrinker *shrinker, size_t place)
{
    static const uint64_t usual[] = {1, KIB, MIB};
    uint64_t size = shrinker->best->steps.items[place].size;

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (usual[i] < size && TRY_STEP(shrinker, place, size, usual[i]))
            return;
    for (unsigned kept = 1; kept <= 8 && kept <= size_log2(size | 1); kept *= 2) {
        uint64_t grain = UINT64_C(1) << (size_log2(size) + 1 - kept), down = size & -grain;

        if (TRY_STEP(shrinker, place, size, down) ||
            (down + grain > size && ones_in(down + grain) < ones_in(size) &&
             TRY_STEP(shrinker, place, size, down + grain)))
            return;
    }
}

static void simplify_request(struct shrinker *shrinker, size_t place)
{
    (void)TRY_STEP(shrinker, place, traits.alignment, 1);
    (void)TRY_STEP(shrinker, place, traits.pool, 0);
    (void)TRY_STEP(shrinker, place, traits.kind, 0);
    (void)TRY_STEP(shrinker, place, traits.dedicated, 0);
    (void)TRY_STEP(shrinker, place, traits.image, 0);
    (void)TRY_STEP(shrinker, place, resizes, false);
    try_stream(shrinker, place, 0, false);
    if (has_step(shrinker, place))
        try_stream(shrinker, place, shrinker->best->steps.items[place].traits.stream, true);
    if (has_step(shrinker, place))
        simplify_size(shrinker, place);
}

static void simplify_faults(struct shrinker *shrinker, size_t place)
{
    uint32_t mask = shrinker->best->steps.items[place].faults.refused_calls;

    for (unsigned calls = 0; mask >> calls && calls < 8; calls++)
        if (TRY_STEP(shrinker, place, faults.refused_calls, mask & ((1U << calls) - 1)))
            break;
    (void)TRY_STEP(shrinker, place, faults.host_alloc, 0);
}

/* All requests at once: one of them often needs its stream or kind only to match the others. */
static void drop_traits(struct shrinker *shrinker, size_t offset, size_t size)
{
    const struct traits plain = PLAIN_TRAITS;
    struct step *steps = begin(shrinker);
    bool changed = false;

    for (size_t i = 0; steps && i < shrinker->candidate.steps.count; i++) {
        char *field = (char *)&steps[i].traits + offset;

        changed |= step_has_request(&steps[i]) && memcmp(field, (char *)&plain + offset, size) != 0;
        memcpy(field, (char *)&plain + offset, size);
    }
    if (changed)
        attempt(shrinker);
}

#define DROP_TRAITS(shrinker, field) \
    drop_traits(shrinker, offsetof(struct traits, field), sizeof(((struct traits *)0)->field))

static void drop_threads(struct shrinker *shrinker)
{
    struct step *steps = begin(shrinker);
    bool changed = false;

    for (size_t i = 0; steps && i < shrinker->candidate.steps.count; i++) {
        changed |= steps[i].thread || steps[i].pause;
        steps[i].thread = steps[i].pause = 0;
    }
    if (changed)
        attempt(shrinker);
}

/* A finding is known by what it needs, so it must keep nothing exotic that it can do without. */
static void drop_ingredient(struct shrinker *shrinker, const char *word)
{
    if (scenario_has(shrinker->best, text_of(word)) && begin(shrinker)) {
        scenario_strip(&shrinker->candidate, text_of(word));
        attempt(shrinker);
    }
}

static void simplify_setting(struct shrinker *shrinker)
{
    for (size_t place = 0; begin(shrinker) && options_drop(shrinker->candidate.options, place);)
        place += !attempt(shrinker);
    DROP_TRAITS(shrinker, alignment);
    drop_ingredient(shrinker, "huge-alignment");
    drop_ingredient(shrinker, "large-size");
    drop_ingredient(shrinker, "huge-size");
    DROP_TRAITS(shrinker, stream);
    DROP_TRAITS(shrinker, pool);
    DROP_TRAITS(shrinker, kind);
    DROP_TRAITS(shrinker, dedicated);
    DROP_TRAITS(shrinker, image);
    drop_threads(shrinker);
    if (shrinker->task->keep_device)
        return;
    (void)TRY_FIELD(shrinker, device.binds_buffers, false);
    (void)TRY_FIELD(shrinker, device.address_seed, 0);
    (void)TRY_FIELD(shrinker, device.granule, 0);
    (void)TRY_FIELD(shrinker, device.fence_delay, 0);
    (void)TRY_FIELD(shrinker, device.has_capacity, false);
    (void)TRY_FIELD(shrinker, faults.refused_calls, 0);
    (void)TRY_FIELD(shrinker, faults.host_alloc, 0);
}

/* An earlier pause is plainer, and may make the steps that only lead up to a later one needless. */
static void simplify_schedule(struct shrinker *shrinker, size_t place)
{
    const struct step step = shrinker->best->steps.items[place];

    for (uint32_t pause = 0; pause < size_min(step.pause, FEW_POINTS); pause++)
        if (TRY_STEP(shrinker, place, pause, pause))
            break;
    for (uint64_t thread = 0; thread < size_min(step.thread, FEW_THREADS); thread++)
        if (TRY_STEP(shrinker, place, thread, thread))
            break;
}

static void simplify_steps(struct shrinker *shrinker)
{
    for (size_t place = 0; has_step(shrinker, place) && !must_stop(shrinker); place++) {
        simplify_faults(shrinker, place);
        if (has_step(shrinker, place))
            simplify_schedule(shrinker, place);
        if (has_step(shrinker, place) && shrinker->best->steps.items[place].kind == EVENT_ALLOC)
            simplify_request(shrinker, place);
        else if (has_step(shrinker, place) && shrinker->best->steps.items[place].cue == CUE_CALL)
            (void)TRY_STEP(shrinker, place, size, 0);
    }
}

static bool try_rounds(struct shrinker *shrinker, size_t start, uint32_t rounds)
{
    if (!begin(shrinker))
        return false;
    set_rounds(&shrinker->candidate, start, rounds);
    return adopt_if_it_fails(shrinker);
}

/* To the fewest rounds, which tells the width of the counter. With `fully` false, only to none. */
static void shorten_loops(struct shrinker *shrinker, bool fully)
{
    for (size_t start = 0; (start = loop_find(shrinker->best, start)) < shrinker->best->steps.count;
         start = loop_end(shrinker->best, start)) {
        uint32_t too_few = 1, enough = shrinker->best->steps.items[start].rounds - 1;

        if (try_rounds(shrinker, start, 0) || !fully || !try_rounds(shrinker, start, enough))
            continue;
        for (uint32_t stride = 1; too_few + 1 < enough; stride *= 4) {
            uint32_t rounds = enough - (uint32_t)size_min(stride, (enough - too_few) / 2);

            *(try_rounds(shrinker, start, rounds) ? &enough : &too_few) = rounds;
            stride = (uint32_t)size_min(stride, MOST_UNROLLED_STEPS);
        }
    }
}

static void make_moves(struct shrinker *shrinker)
{
    cut_after_failure(shrinker);
    shorten_loops(shrinker, false);
    /* First, since what a finding needs must be known even if it gets few trials. */
    if (shrinker->best->steps.count <= CHEAP_STEPS ||
        loop_find(shrinker->best, 0) < shrinker->best->steps.count)
        simplify_setting(shrinker);
    for (uint64_t gains = UINT64_MAX; gains != shrinker->gains && !must_stop(shrinker);) {
        size_t before = shrinker->best->steps.count;

        gains = shrinker->gains;
        cut_ranges(shrinker);
        shorten_loops(shrinker, true);
        simplify_setting(shrinker);
        if (shrinker->best->steps.count <= FEW_STEPS || shrinker->best->steps.count == before)
            simplify_steps(shrinker);
        if (gains == shrinker->gains && shrinker->best->steps.count <= PAIRED_STEPS)
            cut_pairs(shrinker);
    }
}

/*
 * Candidates that hang get little patience, so the result must then stand up to all of it. One that
 * is far slower than the first, as a loop that has lost its frees may be, is given up.
 */
static allocsim_status shrink_impatiently(struct shrinker *shrinker, bool *confirmed)
{
    struct judge *judge = shrinker->task->judge;
    uint64_t patience = judge->patience_ns;
    bool is_hang = shrinker->rule == RULE_HANG;

    judge->patience_ns = size_min(patience, size_max(is_hang ? HANG_PATIENCE_NS : OTHER_PATIENCE_NS,
                                                     4 * judge->slowest_step_ns));
    judge->allowance_ns = 4 * judge->slowest_trial_ns + (is_hang ? patience : OTHER_PATIENCE_NS);
    make_moves(shrinker);
    judge->patience_ns = patience;
    judge->allowance_ns = 0;
    TRY(shrinker->status);
    if (is_hang)
        TRY(judge_scenario(judge, shrinker->best, shrinker->task->outcome, shrinker->error));
    *confirmed = shrinker->task->outcome->rule == shrinker->rule;
    return ALLOCSIM_OK;
}

allocsim_status shrink(struct shrinking *shrinking, struct allocsim_error *error)
{
    struct shrinker shrinker = {.task = shrinking, .best = shrinking->scenario, .error = error};
    struct outcome first_outcome = *shrinking->outcome;
    struct scenario first = {0};
    bool confirmed = false;

    shrinker.rule = first_outcome.rule;
    shrinker.dropped = calloc((size_t)shrinker.best->request_count + 1, sizeof(bool));

    allocsim_status status =
        shrinker.dropped ? scenario_copy(&first, shrinker.best) : ALLOCSIM_NO_HOST_MEMORY;
    if (status == ALLOCSIM_OK)
        status = shrink_impatiently(&shrinker, &confirmed);
    if (status == ALLOCSIM_OK && !confirmed) {
        *shrinking->outcome = first_outcome;
        shrinker.status = scenario_copy(shrinker.best, &first);
        make_moves(&shrinker);
        status = shrinker.status;
    }
    scenario_free(&first);
    scenario_free(&shrinker.candidate);
    free(shrinker.dropped);
    return status;
}
