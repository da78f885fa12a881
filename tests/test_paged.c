/* What `paged` promises beyond the checker's rules, which hold in every test here too. */
#include "base/random.h"
#include "tests/support/testing.h"
#include "traces/builder.h"

/* Two holes of 40 MiB, with a block after each. */
#define COMB "alloc 1 40MiB; alloc 2 40MiB; alloc 3 40MiB; alloc 4 40MiB; free 1; free 3;"

static uint64_t peak_of(const char *policy, uint64_t capacity, const char *trace_text)
{
    struct rig rig;

    rig_open(&rig, policy, &(struct device_config){.has_capacity = capacity, .capacity = capacity},
             trace_text);
    rig_run_all(&rig);
    assert_int_equal(rig.replay.totals.failures, 0);

    uint64_t peak = rig.device->totals.peak_reserved;
    rig_close(&rig);
    return peak;
}

TEST(holes_are_joined_with_no_wait_and_the_view_is_used_again)
{
    struct rig rig;

    rig_open(&rig, "paged:slack=0", NULL, COMB "alloc 5 80MiB; free 5; alloc 6 79MiB");
    assert_non_null(rig_run_to(&rig, 5));

    struct device_totals before = rig.device->totals;
    assert_int_equal(before.peak_reserved, 160 * MIB);
    assert_int_equal(before.page_moves, 40);
    assert_int_equal(before.syncs + before.fence_waits, 0);
    assert_non_null(rig_run_to(&rig, 6));
    assert_int_equal(rig.device->totals.refusable_calls, before.refusable_calls);
    assert_int_equal(rig_statistic(&rig, "stitched_blocks"), 2);
    rig_close(&rig);
}

TEST(slack_buys_fewer_moves_until_the_device_is_full)
{
    assert_int_equal(peak_of("paged:slack=0", 0, COMB "alloc 5 100MiB"), 180 * MIB);
    assert_int_equal(peak_of("paged:slack=1", 0, COMB "alloc 5 100MiB"), 260 * MIB);
    assert_int_equal(peak_of("paged:slack=1", 180 * MIB, COMB "alloc 5 100MiB"), 180 * MIB);
}

TEST(a_stitched_block_may_start_and_end_in_shared_pages)
{
    assert_int_equal(peak_of("paged", 8 * MIB,
                             "alloc 1 1MiB; alloc 2 3MiB; alloc 3 2MiB; alloc 4 1MiB; alloc 5 1MiB;"
                             "free 2; free 4; alloc 6 4MiB"),
                     8 * MIB);
}

TEST(an_alignment_above_a_page_is_met_on_a_full_device)
{
    assert_true(peak_of("paged", 170 * MIB, COMB "alloc 5 64MiB align=8388608") <= 170 * MIB);
}

#define TURNS                                                  \
    "alloc 1 100MiB; free 1; alloc 2 100MiB stream=1; free 2;" \
    "alloc 3 100MiB; free 3; alloc 4 100MiB stream=1; free 4; alloc 5 100MiB"

TEST(streams_take_turns_on_a_full_device_without_the_host_waiting)
{
    struct rig rig;

    rig_open(&rig, "paged", &(struct device_config){.has_capacity = true, .capacity = 110 * MIB},
             TURNS);
    rig_run_all(&rig);

    struct device_totals totals = rig.device->totals;
    assert_int_equal(rig.replay.totals.failures, 0);
    assert_int_equal(totals.fence_waits + totals.syncs + totals.frees + totals.page_moves, 0);
    assert_int_equal(rig_statistic(&rig, "bytes_reclaimed"), 400 * MIB);
    rig_close(&rig);
}

TEST(with_room_memory_passes_to_another_stream_only_once_the_first_is_done_with_it)
{
    /* The small requests give it occasion to record a fence. */
#define FREED_ON_STREAM_0                                                                  \
    "alloc 1 1000MiB; free 1; alloc 2 1 stream=1; alloc 3 1 stream=1; alloc 4 1 stream=1;" \
    "alloc 5 1 stream=1; alloc 6 1 stream=1;"

    assert_true(peak_of("paged", 0, FREED_ON_STREAM_0 "alloc 7 900MiB stream=1") >= 1900 * MIB);
    assert_true(peak_of("paged", 0, FREED_ON_STREAM_0 "sync; alloc 7 900MiB stream=1") <
                1100 * MIB);
    assert_true(
        peak_of("paged", 0, FREED_ON_STREAM_0 "wait stream=1 on=0; alloc 7 900MiB stream=1") <
        1100 * MIB);
}

TEST(memory_leaves_a_side_stream_only_behind_the_main_one)
{
#define FREED_ON_STREAM_1                                                                    \
    "alloc 1 1; alloc 2 1000MiB stream=1; free 2 stream=1; alloc 3 1; alloc 4 1; alloc 5 1;" \
    "wait stream=2 on=1;"

    assert_true(peak_of("paged", 0, FREED_ON_STREAM_1 "alloc 6 900MiB stream=2") >= 1900 * MIB);
    assert_true(
        peak_of("paged", 0, FREED_ON_STREAM_1 "wait stream=2 on=0; alloc 6 900MiB stream=2") <
        1100 * MIB);
}

TEST(trimming_unmaps_the_views_of_one_stream_before_another_releases_their_pages)
{
    struct rig rig;

    rig_open(&rig, "paged:slack=0",
             &(struct device_config){.has_capacity = true, .capacity = 160 * MIB},
             COMB "alloc 5 80MiB; free 5; alloc 6 40MiB stream=1; free 6; free 2; free 4; trim");
    rig_run_all(&rig);
    assert_int_equal(rig_statistic(&rig, "bytes_reclaimed"), 40 * MIB);
    assert_int_equal(rig.device->segments.count, 0);
    rig_close(&rig);
}

TEST(a_full_device_waits_for_deferred_blocks_and_for_frees_on_other_streams)
{
    assert_int_equal(
        peak_of("paged", 80 * MIB,
                "alloc 1 40MiB; alloc 2 40MiB; defer 1; free 2 stream=1; alloc 3 80MiB"),
        80 * MIB);
}

TEST(a_private_pool_takes_idle_memory_and_keeps_it)
{
    struct rig rig;

    rig_open(&rig, "paged:slack=0", &(struct device_config){.has_capacity = true, .capacity = GIB},
             "alloc 1 600MiB; free 1; alloc 2 600MiB pool=1; free 2; trim; alloc 3 600MiB");
    assert_non_null(rig_run_to(&rig, 2));
    assert_null(rig_run_to(&rig, 3));
    assert_contains(rig.replay.table->why_refused(rig.replay.instance), "private pool");
    rig_close(&rig);
}

/* The same random sizes in the same random order, step after step. */
static struct device_totals after_steps(int steps)
{
    struct allocsim_error error = {""};
    struct trace trace = {0};
    struct run_result result;
    struct policy policy;

    while (steps--) {
        struct random random = {7};
        uint32_t held[20];

        for (size_t i = 0; i < 6 * COUNT_OF(held); i++) {
            size_t place = i < COUNT_OF(held) ? i : random_below(&random, COUNT_OF(held));
            struct new_request request = {.id = trace.requests.count,
                                          .size = random_size(&random, 20, 28),
                                          .traits = PLAIN_TRAITS};

            if (i >= COUNT_OF(held))
                assert_ok(trace_add_free(&trace, held[place]), &error);
            assert_ok(trace_add_alloc(&trace, &request, &held[place]), &error);
        }
        for (size_t i = 0; i < COUNT_OF(held); i++)
            assert_ok(trace_add_free(&trace, held[i]), &error);
    }
    assert_ok(trace_finish(&trace, &error), &error);
    assert_ok(policy_parse(&policy, "paged", &error), &error);
    assert_ok(run_checked(&trace, &policy, NULL, &result, &error), &error);
    trace_free(&trace);
    return result.device;
}

TEST(a_workload_that_repeats_itself_stops_calling_the_driver)
{
    struct device_totals early = after_steps(4), late = after_steps(12);

    assert_true(early.page_moves > 0);
    assert_int_equal(late.refusable_calls, early.refusable_calls);
    assert_int_equal(late.frees + late.syncs + late.fence_waits, 0);
}

TEST(idle_views_are_dropped_without_waiting)
{
    struct rig rig;

    rig_open(&rig, "paged:slack=0,idle_mappings=0", NULL,
             COMB "alloc 5 60MiB; free 5; alloc 6 70MiB; free 6; sync; alloc 7 80MiB");
    assert_non_null(rig_run_to(&rig, 6));
    assert_int_equal(rig.device->segments.count, 3);
    assert_non_null(rig_run_to(&rig, 7));
    assert_int_equal(rig_statistic(&rig, "views_made"), 3);
    assert_int_equal(rig.device->segments.count, 3);
    assert_int_equal(rig.device->totals.fence_waits, 0);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holes_are_joined_with_no_wait_and_the_view_is_used_again),
        cmocka_unit_test(slack_buys_fewer_moves_until_the_device_is_full),
        cmocka_unit_test(a_stitched_block_may_start_and_end_in_shared_pages),
        cmocka_unit_test(an_alignment_above_a_page_is_met_on_a_full_device),
        cmocka_unit_test(streams_take_turns_on_a_full_device_without_the_host_waiting),
        cmocka_unit_test(
            with_room_memory_passes_to_another_stream_only_once_the_first_is_done_with_it),
        cmocka_unit_test(memory_leaves_a_side_stream_only_behind_the_main_one),
        cmocka_unit_test(
            trimming_unmaps_the_views_of_one_stream_before_another_releases_their_pages),
        cmocka_unit_test(a_full_device_waits_for_deferred_blocks_and_for_frees_on_other_streams),
        cmocka_unit_test(a_private_pool_takes_idle_memory_and_keeps_it),
        cmocka_unit_test(a_workload_that_repeats_itself_stops_calling_the_driver),
        cmocka_unit_test(idle_views_are_dropped_without_waiting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
