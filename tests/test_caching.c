/* The rules of `caching` one by one. tests/cli/test_caching.sh holds it to PyTorch's recordings. */
#include "tests/support/testing.h"

struct place {
    uint64_t segment, offset, size;
};

static void expect_place(struct rig *rig, uint64_t id, struct place place)
{
    const struct allocsim_block *block = rig_run_to(rig, id);

    require(block);
    assert_int_equal(block->segment, place.segment);
    assert_int_equal(block->offset, place.offset);
    assert_int_equal(block->size, place.size);
}

static uint64_t reserved(const struct rig *rig)
{
    return rig->device->totals.reserved;
}

TEST(a_rest_of_exactly_one_mebibyte_stays_in_the_block)
{
    struct rig rig;

    rig_open(&rig, "caching", NULL,
             "alloc 1 3MiB;alloc 2 16MiB;alloc 3 1048577;free 2;alloc 4 16776704");
    expect_place(&rig, 1, (struct place){0, 0, 3 * MIB});
    expect_place(&rig, 2, (struct place){0, 3 * MIB, 17 * MIB});
    expect_place(&rig, 3, (struct place){1, 0, MIB + 512});
    expect_place(&rig, 4, (struct place){0, 3 * MIB, 16 * MIB - 512});
    rig_close(&rig);
}

TEST(the_limit_is_tested_with_the_ordinary_size_under_expandable_segments)
{
    struct rig rig;

    /* 22 MiB passes the test, and then two pages of 20 MiB are mapped. */
    rig_open(&rig, "caching:expandable_segments:True,limit=22MiB", NULL, "alloc 1 22MiB");
    require(rig_run_to(&rig, 1));
    assert_int_equal(reserved(&rig), 40 * MIB);
    rig_close(&rig);

    /* One more page would do, but 20 + 38 MiB fails the test. */
    rig_open(&rig, "caching:expandable_segments:True,limit=56MiB", NULL,
             "alloc 1 2MiB;alloc 2 38MiB");
    assert_null(rig_run_to(&rig, 2));
    rig_close(&rig);
}

TEST(oversize_release_takes_the_first_block_that_is_large_enough)
{
    struct rig rig;

    rig_open(&rig, "caching:max_split_size_mb:64,limit=400MiB", NULL,
             "alloc 1 70MiB;alloc 2 130MiB;alloc 3 170MiB;free 1;free 2;free 3;alloc 4 100MiB");
    require(rig_run_to(&rig, 4));
    assert_int_equal(reserved(&rig), (70 + 170 + 100) * MIB);
    assert_int_equal(rig_statistic(&rig, "num_alloc_retries"), 0);
    rig_close(&rig);
}

TEST(oversize_release_otherwise_goes_down_from_the_largest)
{
    struct rig rig;

    rig_open(&rig, "caching:max_split_size_mb:64,limit=300MiB", NULL,
             "alloc 1 70MiB;alloc 2 80MiB;alloc 3 90MiB;free 1;free 2;free 3;alloc 4 150MiB");
    require(rig_run_to(&rig, 4));
    assert_int_equal(reserved(&rig), (70 + 150) * MIB);
    assert_int_equal(rig_statistic(&rig, "num_alloc_retries"), 0);
    rig_close(&rig);

    /* Releasing 70 MiB would have made room, but it is less than the request: so it flushes. */
    rig_open(&rig, "caching:max_split_size_mb:64,limit=200MiB", NULL,
             "alloc 1 70MiB;alloc 2 30MiB;free 1;free 2;alloc 3 150MiB");
    require(rig_run_to(&rig, 3));
    assert_int_equal(reserved(&rig), 150 * MIB);
    assert_int_equal(rig_statistic(&rig, "num_alloc_retries"), 1);
    rig_close(&rig);
}

TEST(a_block_that_a_flush_completes_does_not_serve_the_request_that_flushed)
{
    struct rig rig;

    rig_open(&rig, "caching:limit=20MiB", NULL,
             "alloc 1 8MiB;alloc 2 8MiB;defer 1;alloc 3 8MiB;alloc 4 8MiB;free 1");
    assert_null(rig_run_to(&rig, 3));
    expect_place(&rig, 4, (struct place){0, 0, 8 * MIB});
    rig_run_all(&rig);
    assert_int_equal(rig.replay.totals.requested, 16 * MIB);
    rig_close(&rig);
}

TEST(an_oversize_block_is_never_split_and_serves_only_what_nearly_fills_it)
{
    struct rig rig;

    rig_open(&rig, "caching:max_split_size_mb:64", NULL,
             "alloc 1 100MiB;free 1;alloc 2 81MiB;free 2;alloc 3 80MiB;alloc 4 30MiB");
    expect_place(&rig, 2, (struct place){0, 0, 100 * MIB});
    expect_place(&rig, 3, (struct place){1, 0, 80 * MIB});
    expect_place(&rig, 4, (struct place){2, 0, 30 * MIB});
    assert_int_equal(rig_statistic(&rig, "oversize_segments.current"), 2);
    assert_int_equal(rig_statistic(&rig, "oversize_allocations.allocated"), 3);
    rig_close(&rig);
}

TEST(expandable_segments_unmap_whole_pages_and_grow_into_the_hole)
{
    struct rig rig;

    rig_open(&rig, "caching:expandable_segments:True", NULL,
             "alloc 1 30MiB;alloc 2 50MiB;alloc 3 5MiB;free 2;trim;alloc 4 25MiB");
    expect_place(&rig, 3, (struct place){0, 80 * MIB, 5 * MIB});
    assert_int_equal(reserved(&rig), 100 * MIB);
    expect_place(&rig, 4, (struct place){0, 30 * MIB, 25 * MIB});
    assert_int_equal(reserved(&rig), 80 * MIB);
    rig_close(&rig);
}

TEST(ties_go_to_the_lowest_address_or_to_the_oldest_segment)
{
    const char *trace = "alloc 1 32MiB;alloc 2 32MiB;free 1;free 2;alloc 3 32MiB";
    struct rig rig;

    /* The driver hands out regions downwards. */
    rig_open(&rig, "caching", NULL, trace);
    expect_place(&rig, 3, (struct place){1, 0, 32 * MIB});
    rig_close(&rig);
    rig_open(&rig, "caching:tie_break=oldest", NULL, trace);
    expect_place(&rig, 3, (struct place){0, 0, 32 * MIB});
    rig_close(&rig);
}

static void note_age(void *ages, const struct allocsim_piece *piece)
{
    if (piece->state == ALLOCSIM_PIECE_FREE && piece->segment < 2)
        ((uint64_t *)ages)[piece->segment] = piece->gc_counter;
}

TEST(collection_takes_the_blocks_that_have_sat_through_most_searches)
{
    uint64_t ages[2] = {0};
    struct rig rig;

    rig_open(&rig, "caching:garbage_collection_threshold:0.5,limit=300MiB", NULL,
             "alloc 1 20MiB;alloc 2 30MiB;free 1;alloc 3 50MiB;free 2;alloc 4 60MiB;alloc 5 70MiB");
    require(rig_run_to(&rig, 4));
    rig.replay.table->walk(rig.replay.instance, note_age, ages);
    assert_int_equal(ages[0], 2);
    assert_int_equal(ages[1], 1);
    require(rig_run_to(&rig, 5));
    assert_int_equal(reserved(&rig), (30 + 50 + 60 + 70) * MIB);
    rig_close(&rig);
}

TEST(the_list_of_divisions_leaves_skipped_slots_unrounded)
{
    struct rig rig;

    rig_open(&rig, "caching:roundup_power2_divisions:[4:2,64:8],expandable_segments:True", NULL,
             "alloc 1 2097153;alloc 2 9MiB;alloc 3 65MiB;alloc 4 129MiB");
    expect_place(&rig, 1, (struct place){0, 0, 3 * MIB});
    expect_place(&rig, 2, (struct place){0, 3 * MIB, 9 * MIB});
    expect_place(&rig, 3, (struct place){0, 12 * MIB, 72 * MIB});
    expect_place(&rig, 4, (struct place){0, 84 * MIB, 129 * MIB});
    rig_close(&rig);
}

TEST(live_and_active_part_ways_at_the_first_deferral)
{
    struct rig rig;

    rig_open(&rig, "caching", NULL,
             "alloc 1 1KiB;alloc 2 1KiB;free 2;alloc 3 1KiB;defer 1;alloc 4 1KiB");
    rig_run_all(&rig);
    assert_int_equal(rig_statistic(&rig, "allocation.all.peak"), 2);
    assert_int_equal(rig_statistic(&rig, "allocation.small_pool.freed"), 2);
    assert_int_equal(rig_statistic(&rig, "active.all.peak"), 3);
    assert_int_equal(rig_statistic(&rig, "allocated_bytes.all.allocated"), 4 * KIB);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rest_of_exactly_one_mebibyte_stays_in_the_block),
        cmocka_unit_test(the_limit_is_tested_with_the_ordinary_size_under_expandable_segments),
        cmocka_unit_test(oversize_release_takes_the_first_block_that_is_large_enough),
        cmocka_unit_test(oversize_release_otherwise_goes_down_from_the_largest),
        cmocka_unit_test(a_block_that_a_flush_completes_does_not_serve_the_request_that_flushed),
        cmocka_unit_test(an_oversize_block_is_never_split_and_serves_only_what_nearly_fills_it),
        cmocka_unit_test(expandable_segments_unmap_whole_pages_and_grow_into_the_hole),
        cmocka_unit_test(ties_go_to_the_lowest_address_or_to_the_oldest_segment),
        cmocka_unit_test(collection_takes_the_blocks_that_have_sat_through_most_searches),
        cmocka_unit_test(the_list_of_divisions_leaves_skipped_slots_unrounded),
        cmocka_unit_test(live_and_active_part_ways_at_the_first_deferral),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
