/* The rules of `block`, `offset` and `blob` that no recorded vector reaches. */
#include <stdio.h>
#include <string.h>

#include "allocators/block/regions.h"
#include "base/random.h"
#include "tests/support/testing.h"

static void assert_placed(struct rig *rig, uint64_t id, uint64_t segment, uint64_t offset)
{
    const struct allocsim_block *block = rig_run_to(rig, id);

    require(block);
    assert_int_equal(block->segment, segment);
    assert_int_equal(block->offset, offset);
}

TEST(block_repairs_the_faults_of_its_original)
{
    static const struct {
        const char *policy, *trace;
        uint64_t segment, offset; /* of request 9 */
    } cases[] = {
        /* A misaligned region is passed over, whether it fits exactly or needs a split. */
        {"block", "alloc 0 1; alloc 1 2; alloc 2 1; free 1; alloc 9 2 align=2", 0, 4},
        {"block", "alloc 0 1; alloc 9 1 align=2", 1, 0},
        /* It still serves a later request that it suits. */
        {"block", "alloc 0 1; alloc 1 2; alloc 2 1; free 1; alloc 3 2 align=2; alloc 9 2", 0, 1},
        /* A dedicated request keeps others out of an ordinary block, while it lives. */
        {"block", "alloc 0 1; free 0; alloc 1 1 dedicated; alloc 9 1", 1, 0},
        {"block", "alloc 0 1; free 0; alloc 1 1 dedicated; free 1; alloc 2 1; alloc 9 1", 0, 1},
        /* The first region ends with its block of 15 bytes. */
        {"block:min_block_size=0,nearest_multiple=5",
         "alloc 0 8 align=4; free 0; alloc 9 12 align=4", 0, 0},
        /* Rounded to 32 alone, the block would be too small for the aligned size. */
        {"block", "alloc 9 15630480 align=64", 0, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;

        rig_open(&rig, cases[i].policy, NULL, cases[i].trace);
        assert_placed(&rig, 9, cases[i].segment, cases[i].offset);
        rig_close(&rig);
    }
}

TEST(block_says_why_it_refused)
{
    static const char *const cases[][3] = {
        {"block:max_block_count=1", "alloc 0 4096; alloc 9 1", "max_block_count"},
        {"block:max_pool_size=1", "alloc 0 4096; alloc 9 1", "max_pool_size"},
        {"block:max_block_size=64", "alloc 9 65", "max_block_size"},
        {"block", "alloc 9 18446744073709551615", "64 bits"},
        {"block", "alloc 9 2GiB", "the device"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;

        rig_open(&rig, cases[i][0], &(struct device_config){.has_capacity = true, .capacity = GIB},
                 cases[i][1]);
        assert_null(rig_run_to(&rig, 9));
        assert_contains(rig.policy.table.why_refused(rig.replay.instance), cases[i][2]);
        rig_close(&rig);
    }
}

static void assert_buffers(const char *policy, const char *trace, uint64_t bound, uint64_t left)
{
    struct rig rig;

    rig_open(&rig, policy, &(struct device_config){.binds_buffers = true}, trace);
    rig_run_all(&rig);
    assert_int_equal(rig.device->totals.buffer_binds, bound);
    assert_int_equal(rig.device->buffers.count, left);
    rig_close(&rig);
}

TEST(release_keeps_a_buffer_until_its_region_changes)
{
    assert_buffers("block:on_free=reclaim", "alloc 0 256; free 0; alloc 1 256; free 1", 2, 0);
    assert_buffers("block", "alloc 0 256; free 0; alloc 1 256; free 1", 1, 1);
    assert_buffers("block", "alloc 0 512; free 0; alloc 1 256", 2, 1);
    assert_buffers("block", "alloc 0 256; alloc 1 256; free 0; trim", 2, 2);
    assert_buffers("block", "alloc 0 256; alloc 1 256; free 1; trim", 2, 1);
    assert_buffers("block", "alloc 0 256; free 0; trim", 1, 0);
}

static struct region *find_by_walking(const struct regions *regions, uint64_t size,
                                      uint64_t alignment)
{
    struct region *region = regions->first;

    while (region &&
           (region->state == REGION_BUSY || region->size < size || region->offset % alignment))
        region = region->next;
    return region;
}

TEST(the_indexes_find_what_a_walk_finds)
{
    enum {
        SIZE = 20000,
        PLACES = 400
    };
    struct region *held[PLACES] = {0};
    struct random random = {1};
    struct regions regions;
    struct pool nodes;
    uint64_t used = 0, once_passed_over = 0;

    pool_init(&nodes, sizeof(struct region), NULL);
    require(pool_reserve(&nodes, SIZE + 1) == ALLOCSIM_OK);
    regions_start(&regions, &nodes, SIZE);
    for (int round = 0; round < 30000; round++) {
        struct region **place = &held[random_below(&random, PLACES)];
        uint64_t size = random_size(&random, 0, 7), alignment = UINT64_C(1)
                                                                << random_below(&random, 6);

        if (*place) {
            used -= (*place)->size;
            region_give_back(*place);
        }
        *place = regions_find(&regions, size, alignment);
        assert_ptr_equal(*place, find_by_walking(&regions, size, alignment));
        if (*place) {
            once_passed_over += (*place)->state == REGION_PASSED_OVER;
            region_take(*place, &nodes, size);
            used += size;
        } else {
            regions_merge(&regions, &nodes);
            for (struct region *region = regions.first; region->next; region = region->next)
                require(region->state == REGION_BUSY || region->next->state == REGION_BUSY);
        }
        if (round % 16 == 0)
            assert_null(regions_check(&regions, SIZE, used));
    }
    assert_true(once_passed_over > 1000);
    assert_contains(regions_check(&regions, SIZE, used + 1), "used bytes");
    assert_contains(regions_check(&regions, SIZE + 1, used), "stop short");
    pool_free(&nodes);
}

static const char TWO_GROUPS[] =
    "alloc 1 100 align=16; alloc 2 300 align=64; free 1; alloc 3 40 align=16; alloc 4 500 align=16;"
    "free 2; free 4; free 3; alloc 5 700 align=16; alloc 6 10 align=16";

static void print_piece(void *file, const struct allocsim_piece *piece)
{
    fprintf(file, "%d:%d+%d%s ", (int)piece->segment, (int)piece->offset, (int)piece->size,
            piece->state == ALLOCSIM_PIECE_LIVE ? "*" : "");
}

static void assert_pieces(const struct rig *rig, const char *expected)
{
    char pieces[256] = "";
    FILE *file = fmemopen(pieces, sizeof pieces, "w");

    require(file);
    rig->policy.table.walk(rig->replay.instance, print_piece, file);
    fclose(file);
    assert_string_equal(pieces, expected);
}

TEST(block_shows_free_neighbours_apart)
{
    struct rig rig;

    rig_open(&rig, "block", NULL, "alloc 0 10; alloc 1 20; free 1; alloc 2 5000");
    rig_run_all(&rig);
    assert_pieces(&rig, "0:0+10* 0:10+20 0:30+4066 1:0+5000* 1:5000+24 ");
    rig_close(&rig);
}

TEST(offset_reports_its_one_blob)
{
    struct rig rig;

    rig_open(&rig, "offset", NULL, TWO_GROUPS);
    assert_placed(&rig, 4, 0, 128);
    assert_pieces(&rig, "0:0+40* 0:40+88 0:128+500* 0:628+12 0:640+300* 0:940+152 ");
    assert_placed(&rig, 5, 0, 64);
    assert_pieces(&rig, "0:0+64 0:64+700* 0:764+328 ");
    assert_int_equal(rig_statistic(&rig, "blobs"), 1);
    assert_int_equal(rig_statistic(&rig, "blob.0.size"), 1092);
    assert_int_equal(rig_statistic(&rig, "blob.0.alignment"), 64);
    assert_int_equal(rig_statistic(&rig, "blob.0.owners"), 3);
    rig_close(&rig);
}

TEST(blob_reports_each_blob)
{
    struct rig rig;

    rig_open(&rig, "blob", NULL, TWO_GROUPS);
    assert_placed(&rig, 6, 1, 0);
    assert_pieces(&rig, "0:0+700* 1:0+10* 1:10+290 2:0+100 ");
    assert_int_equal(rig_statistic(&rig, "blobs"), 3);
    assert_int_equal(rig_statistic(&rig, "blob.1.size"), 300);
    assert_int_equal(rig_statistic(&rig, "blob.0.alignment"), 16);
    assert_int_equal(rig_statistic(&rig, "blob.1.alignment"), 64);
    assert_int_equal(rig_statistic(&rig, "blob.0.owners"), 1);
    assert_int_equal(rig_statistic(&rig, "blob.2.owners"), 2);
    rig_close(&rig);
}

TEST(a_refused_blob_refuses_only_its_own_requests)
{
    const uint64_t second = 2;
    struct rig rig;

    rig_open(&rig, "blob",
             &(struct device_config){.refused_calls = &second, .refused_call_count = 1},
             TWO_GROUPS);
    assert_placed(&rig, 1, 1, 0);
    assert_null(rig_run_to(&rig, 2));
    assert_placed(&rig, 5, 0, 0);
    assert_null(rig_run_to(&rig, 6));
    assert_pieces(&rig, "0:0+700* 1:0+100 ");
    rig_close(&rig);
}

TEST(nothing_is_allocated_for_nothing)
{
    static const char *const cases[][2] = {
        {"offset", "step"}, {"blob", "step"}, {"blob", "alloc 1 0"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;

        rig_open(&rig, cases[i][0], NULL, cases[i][1]);
        rig_run_all(&rig);
        assert_int_equal(rig.device->totals.allocs, 0);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_repairs_the_faults_of_its_original),
        cmocka_unit_test(block_says_why_it_refused),
        cmocka_unit_test(release_keeps_a_buffer_until_its_region_changes),
        cmocka_unit_test(the_indexes_find_what_a_walk_finds),
        cmocka_unit_test(block_shows_free_neighbours_apart),
        cmocka_unit_test(offset_reports_its_one_blob),
        cmocka_unit_test(blob_reports_each_blob),
        cmocka_unit_test(a_refused_blob_refuses_only_its_own_requests),
        cmocka_unit_test(nothing_is_allocated_for_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
