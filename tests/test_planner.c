#include <inttypes.h>

#include "allocators/planner/ranks.h"
#include "allocators/planner/search.h"
#include "fuzz/targets/target.h"
#include "sim/check/plan_check.h"
#include "sim/planning.h"
#include "tests/support/testing.h"
#include "traces/perfect_packing.h"

#define FREE PACKING_UNPINNED
#define PACKING_OF(array) ((struct packing){.buffers = {array, COUNT_OF(array), COUNT_OF(array)}})

static struct plan_result plan_with(struct planning planning, const struct packing *packing)
{
    struct allocsim_error error = {""};
    struct plan_result result;
    uint64_t *offsets = calloc(packing->buffers.count + 1, sizeof *offsets);

    require(offsets);
    assert_ok(planning_run(&planning, packing, offsets, &result, &error), &error);
    free(offsets);
    return result;
}

static struct plan_result plan(const struct packing *packing, uint64_t capacity, uint64_t steps)
{
    return plan_with((struct planning){.capacity = capacity, .steps = steps, .threads = 1},
                     packing);
}

static struct packing cut_up(struct perfect_recipe recipe)
{
    struct packing packing = {0};

    require(perfect_packing(&recipe, &packing) == ALLOCSIM_OK);
    return packing;
}

TEST(proofs_agree_with_brute_force)
{
    const char *wanted = getenv("PLANNER_CASES");
    uint64_t cases = wanted ? strtoull(wanted, NULL, 10) : 20000;

    for (uint64_t seed = 0; seed < cases; seed++) {
        struct allocsim_error error = {""};
        struct random random = {seed};
        uint8_t bytes[160];

        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_next(&random);

        allocsim_status status = fuzz_target(&(struct choices){bytes, sizeof bytes}, &error);
        assert_ok(error_context(&error, status, "seed %" PRIu64, seed), &error);
    }
}

/* Gives some buffers a gap, which can only make room. */
static void notch_pieces(struct packing *packing, struct random *random)
{
    for (size_t i = 0; i < packing->buffers.count; i++) {
        struct packing_buffer *buffer = &packing->buffers.items[i];
        struct packing_gap gap = {buffer->lower + 1, buffer->upper - 1, 0, 0};

        if (gap.lower >= gap.upper || random_below(random, 8))
            continue;
        gap.to = random_below(random, buffer->size + 1);
        buffer->first_gap = (uint32_t)packing->gaps.count;
        buffer->gap_count = 1;
        require(ARRAY_PUSH(&packing->gaps, gap) == ALLOCSIM_OK);
    }
}

/* Returns whether it found the packing. */
static bool search_never_denies(const struct packing *packing, uint64_t height, uint64_t seed)
{
    struct workspace space = {
        .host = &planning_plain_host, .step_limit = UINT64_MAX, .random = {seed}};
    struct allocsim_error error = {""};
    struct model model;
    bool found = true;

    assert_ok(model_build(&model, packing, &space, &error), &error);
    assert_ok(model_split(&model, &space), &error);
    for (const struct part *part = model.parts; part < model.parts + model.part_count; part++) {
        struct search *search = search_open(part, &space);
        float *ranks;

        require(search && TAKE(&space, ranks, part->count));
        ranks_set(part, BY_SIZE, ranks);
        ranks_shake(part, 100, &space.random, ranks);

        struct attempt attempt = {.height = height - part->base,
                                  .ranks = ranks,
                                  .patience = 1000,
                                  .bottoms = part->bottoms};
        enum search_outcome outcome = search_run(search, &attempt);
        if (outcome == SEARCH_NONE_EXISTS)
            fail_msg("seed %" PRIu64 ": a false proof", seed);
        found = found && outcome == SEARCH_FOUND;
    }
    workspace_release(&space, NULL);
    return found;
}

/* Too large for brute force, and so large enough for long jumps back. */
TEST(the_search_never_denies_a_known_packing)
{
    const char *wanted = getenv("PLANNER_CASES");
    uint64_t cases = wanted ? strtoull(wanted, NULL, 10) / 5 : 4000, found = 0;

    for (uint64_t seed = 0; seed < cases; seed++) {
        struct random random = {seed};
        struct perfect_recipe recipe = {.cutting = seed % CUTTING_COUNT,
                                        .pieces = (uint32_t)random_between(&random, 10, 50),
                                        .height = random_size(&random, 3, 9),
                                        .seed = seed,
                                        .dropped = seed & 4 ? 10 : 0,
                                        .aligned = seed & 8 ? 30 : 0,
                                        .pinned = seed & 16 ? 10 : 0};
        struct packing packing = cut_up(recipe);

        if (seed % 5 == 0)
            notch_pieces(&packing, &random);
        found += search_never_denies(&packing, recipe.height, seed);
        packing_free(&packing);
    }
    assert_true(found > cases * 3 / 4);
}

TEST(hard_problems_reach_their_perfect_packing)
{
    for (unsigned seed = 0; seed < 12; seed++) {
        struct packing packing = cut_up((struct perfect_recipe){.cutting = seed % CUTTING_COUNT,
                                                                .pieces = 80,
                                                                .height = 1024,
                                                                .seed = seed,
                                                                .aligned = seed & 1 ? 50 : 0,
                                                                .pinned = seed & 2 ? 5 : 0});
        struct plan_result result = plan(&packing, PLAN_MINIMISE, 200000000);

        assert_int_equal(result.status, PLAN_OPTIMAL);
        assert_int_equal(result.height, 1024);
        assert_int_equal(result.lower_bound, 1024);
        packing_free(&packing);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(proofs_agree_with_brute_force),
        cmocka_unit_test(the_search_never_denies_a_known_packing),
        cmocka_unit_test(hard_problems_reach_their_perfect_packing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
