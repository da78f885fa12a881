#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/copy/plan.h"
#include "tests/support/random_inputs.h"

#define BUFFER(address, ...)                                                                     \
    (&(struct strided_buffer){address, 4, COUNT_OF(((struct strided_dimension[]){__VA_ARGS__})), \
                              (struct strided_dimension[]){__VA_ARGS__}})
#define TO(...) BUFFER(1 << 20, __VA_ARGS__)
#define FROM(...) BUFFER(0, __VA_ARGS__)

enum {
    MOST_NUMBERS = 128
};

/* The numbers in a line of JSON, from `key` up to `next_key`. */
static size_t numbers_between(const char *line, const char *key, const char *next_key,
                              int64_t numbers[MOST_NUMBERS])
{
    char *at = strstr(line, key), *end = strstr(line, next_key);
    size_t count = 0;

    require(at && end);
    while ((at += strcspn(at, "-0123456789")) < end) {
        require(count < MOST_NUMBERS);
        numbers[count++] = strtoll(at, &at, 10);
    }
    return count;
}

static struct strided_buffer buffer_between(const char *line, const char *key, const char *next_key,
                                            struct strided_dimension *dimensions)
{
    int64_t numbers[MOST_NUMBERS] = {0};
    size_t count = numbers_between(line, key, next_key, numbers) / 3;

    for (size_t i = 0; i < count; i++)
        dimensions[i] =
            (struct strided_dimension){numbers[3 * i + 1], numbers[3 * i + 2], numbers[3 * i + 3]};
    return (struct strided_buffer){0, (uint64_t)numbers[0], count, dimensions};
}

static void assert_reproduced(const char *line)
{
    struct strided_dimension to_dimensions[MOST_NUMBERS / 3], from_dimensions[MOST_NUMBERS / 3];
    struct strided_buffer from = buffer_between(line, "\"src\"", "\"dst\"", from_dimensions);
    struct strided_buffer to = buffer_between(line, "\"dst\"", "\"plan\"", to_dimensions);
    int64_t expected[MOST_NUMBERS];
    struct copy_plan plan;

    copy_plan_make(&plan, &to, &from);

    uint64_t made[3 + 3 * COPY_MAX_DIMENSIONS] = {plan.from_begin, plan.to_begin, plan.chunk_size};
    for (size_t i = 0; i < COPY_MAX_DIMENSIONS; i++) {
        made[3 + i] = plan.slots[i].extent;
        made[3 + COPY_MAX_DIMENSIONS + i] = plan.slots[i].from_stride;
        made[3 + 2 * COPY_MAX_DIMENSIONS + i] = plan.slots[i].to_stride;
    }
    require(numbers_between(line, "\"plan\"", "}}\n", expected) == COUNT_OF(made));
    if (memcmp(made, expected, sizeof made) != 0)
        test_failed("the plan differs:", line, __FILE__, __LINE__);
}

TEST(halides_plans_are_reproduced)
{
    FILE *file = fopen("tests/vectors/copy/copy_plans.jsonl", "r");
    char line[4096];
    int count = 0;

    require(file);
    for (; fgets(line, sizeof line, file); count++)
        assert_reproduced(line);
    fclose(file);
    assert_int_equal(count, 40);
}

struct tally {
    uint64_t shapes, chunks, bytes;
};

static allocsim_status count_shape(void *context, const struct copy_shape *shape)
{
    struct tally *tally = context;

    tally->shapes++;
    tally->chunks += shape->count[0] * shape->count[1];
    tally->bytes += shape->count[0] * shape->count[1] * shape->size;
    return ALLOCSIM_OK;
}

static struct tally tally_of(const struct strided_buffer *to, const struct strided_buffer *from,
                             bool improved)
{
    struct tally tally = {0};
    struct copy_plan plan;

    copy_plan_make(&plan, to, from);
    if (improved)
        copy_plan_improve(&plan);
    assert_int_equal(copy_plan_run(&plan, count_shape, &tally), ALLOCSIM_OK);
    return tally;
}

static void assert_chunks(const struct strided_buffer *to, const struct strided_buffer *from,
                          uint64_t before, uint64_t after)
{
    assert_int_equal(tally_of(to, from, false).chunks, before);
    assert_int_equal(tally_of(to, from, true).chunks, after);
}

TEST(only_the_intersection_is_copied)
{
    assert_int_equal(tally_of(TO({1, 2, 1}), FROM({0, 2, 1}), false).bytes, 4);
    assert_chunks(TO({5, 2, 1}), FROM({0, 2, 1}), 0, 0);
    assert_chunks(TO({0, 8, 1}, {5, 1, 8}), FROM({0, 8, 1}, {0, 2, 8}), 0, 0);
}

/* AddressSanitizer would see a second dimension being read. */
TEST(a_destination_with_fewer_dimensions_is_not_read)
{
    struct copy_plan plan;

    copy_plan_make(&plan, TO({0, 2, 1}), FROM({0, 2, 1}, {0, 2, 2}));
    assert_memory_equal(&plan, &(struct copy_plan){0}, sizeof plan);
}

TEST(mins_may_be_far_apart)
{
    struct copy_plan plan;

    assert_chunks(TO({INT32_MAX - 2, 2, 1}), FROM({INT32_MIN, 4, 1}), 0, 0);
    copy_plan_make(&plan, TO({INT32_MAX - 2, 2, 1}), FROM({INT32_MIN, INT64_C(1) << 32, 1}));
    assert_int_equal(plan.from_begin, 4 * ((UINT64_C(1) << 32) - 3));
    assert_int_equal(plan.to_begin, 0);
    assert_int_equal(plan.chunk_size, 8);
}

TEST(equal_bases_copy_nothing)
{
    assert_chunks(FROM({0, 8, 2}), FROM({0, 8, 1}), 0, 0);
}

TEST(idle_slots_no_longer_stop_folding)
{
    assert_chunks(TO({0, 1, 1}, {0, 64, 1}, {0, 64, 64}), FROM({0, 1, 1}, {0, 64, 1}, {0, 64, 64}),
                  4096, 1);
    assert_chunks(TO({0, 64, 1}, {0, 1, 64}, {0, 64, 64}),
                  FROM({0, 64, 1}, {0, 1, 64}, {0, 64, 64}), 64, 1);
}

TEST(outer_loops_are_joined)
{
    struct copy_plan plan;

    copy_plan_make(&plan, TO({0, 10, 1}, {0, 20, 10}, {0, 30, 200}),
                   FROM({0, 16, 1}, {0, 20, 16}, {0, 30, 320}));
    copy_plan_improve(&plan);
    assert_int_equal(plan.chunk_size, 40);
    assert_memory_equal(plan.slots, ((struct copy_slot[]){{600, 64, 40}, {1, 0, 0}}),
                        2 * sizeof *plan.slots);
}

TEST(reversed_and_repeated_loops_fold)
{
    assert_chunks(TO({0, 8, -1}, {0, 8, -8}), FROM({0, 8, -1}, {0, 8, -8}), 64, 1);
    assert_chunks(TO({0, 5, 0}, {0, 8, 1}), FROM({0, 5, 8}, {0, 8, 1}), 40, 1);
}

TEST(a_device_gets_two_loops_at_a_time)
{
    struct tally tally = tally_of(TO({0, 2, 1}, {0, 3, 3}, {0, 4, 10}, {0, 5, 50}),
                                  FROM({0, 2, 1}, {0, 3, 2}, {0, 4, 6}, {0, 5, 24}), true);

    assert_int_equal(tally.shapes, 5);
    assert_int_equal(tally.chunks, 60);
}

TEST(both_steps_agree_with_a_naive_copy)
{
    assert_target_holds(30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halides_plans_are_reproduced),
        cmocka_unit_test(only_the_intersection_is_copied),
        cmocka_unit_test(a_destination_with_fewer_dimensions_is_not_read),
        cmocka_unit_test(mins_may_be_far_apart),
        cmocka_unit_test(equal_bases_copy_nothing),
        cmocka_unit_test(idle_slots_no_longer_stop_folding),
        cmocka_unit_test(outer_loops_are_joined),
        cmocka_unit_test(reversed_and_repeated_loops_fold),
        cmocka_unit_test(a_device_gets_two_loops_at_a_time),
        cmocka_unit_test(both_steps_agree_with_a_naive_copy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
