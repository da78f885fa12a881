/* The sub-allocator by itself, and as a policy. */
#include "allocators/tlsf/tlsf.h"
#include "base/random.h"
#include "tests/support/testing.h"

static struct tlsf heap;
static struct tlsf_range range;
static struct tlsf_block nodes[256];

static void start(size_t node_count, uint64_t offset, uint64_t size)
{
    tlsf_init(&heap);
    tlsf_add_nodes(&heap, nodes, node_count);
    require(tlsf_add_range(&heap, &range, offset, size));
}

static struct tlsf_block *take(uint64_t size, uint64_t alignment)
{
    struct tlsf_block *block = tlsf_alloc(&heap, size, alignment);

    require(block);
    assert_int_equal(block->size, size);
    assert_int_equal(block->offset % alignment, 0);
    return block;
}

static const char *broken(void)
{
    size_t holes = 0;
    const char *rule = tlsf_check_range(&range, &holes);

    return rule ? rule : tlsf_check_bins(&heap, holes);
}

TEST(sizes_and_alignments_use_all_64_bits)
{
    const uint64_t half = UINT64_C(1) << 63;

    start(8, 1, UINT64_MAX - 1);
    assert_null(tlsf_alloc(&heap, 0, 1));
    assert_null(tlsf_alloc(&heap, UINT64_MAX, 1));
    assert_null(tlsf_alloc(&heap, UINT64_MAX - 1, 2));
    assert_null(tlsf_alloc(&heap, half, half));
    tlsf_free(&heap, take(UINT64_MAX - 1, 1));
    assert_int_equal(take(half - 1, half)->offset, half);
    assert_int_equal(take(half - 1, 1)->offset, 1);
    assert_null(tlsf_alloc(&heap, 1, 1));
    assert_null(broken());
}

TEST(ranges_stay_apart_and_leave_only_when_empty)
{
    struct tlsf_range next, wrapping;

    start(8, 0, 1000);
    require(tlsf_add_range(&heap, &next, 1000, 3000));
    assert_false(tlsf_add_range(&heap, &wrapping, UINT64_MAX, 2));
    assert_null(tlsf_alloc(&heap, 3001, 1));

    struct tlsf_block *block = take(2000, 1);
    assert_ptr_equal(block->range, &next);
    assert_false(tlsf_remove_range(&heap, &next));
    tlsf_free(&heap, block);
    assert_true(tlsf_remove_range(&heap, &next));
    assert_null(tlsf_alloc(&heap, 2000, 1));
    assert_null(broken());
}

TEST(a_lack_of_nodes_changes_nothing)
{
    start(2, 1, 1000);
    assert_false(tlsf_has_nodes(&heap));
    assert_null(tlsf_alloc(&heap, 10, 16));
    take(10, 1);
    assert_null(tlsf_alloc(&heap, 10, 1));
    take(990, 1);
    assert_null(broken());
}

static uint64_t largest_hole(void)
{
    uint64_t largest = 0;

    for (const struct tlsf_block *block = range.edge.after; block != &range.edge;
         block = block->after)
        largest = size_max(largest, tlsf_is_hole(block) ? block->size : 0);
    return largest;
}

/* The arena is nearly always full, so the hole that was left is often the only one that fits. */
TEST(the_search_keeps_its_two_promises)
{
    struct {
        struct tlsf_block *block;
        uint64_t size, alignment;
    } places[100] = {0}, *place;
    struct random random = {1};
    size_t refusals = 0;

    start(COUNT_OF(nodes), 3, MIB);
    for (int i = 0; i < 20000; i++) {
        place = &places[random_below(&random, COUNT_OF(places))];
        if (place->block) {
            tlsf_free(&heap, place->block);
            (i % 4 ? tlsf_free : tlsf_free_soon)(&heap, take(place->size, place->alignment));
        }
        place->size = random_size(&random, 0, 19);
        place->alignment = UINT64_C(1) << random_below(&random, 14);
        place->block = tlsf_alloc(&heap, place->size, place->alignment);

        uint64_t padded = place->size + place->alignment - 1;
        require(place->block || largest_hole() <= padded + padded / 64);
        refusals += !place->block;
        assert_null(broken());
    }
    assert_true(refusals > 100);
    for (place = places; place < places + COUNT_OF(places); place++)
        if (place->block)
            tlsf_free_soon(&heap, place->block);
    take(MIB, 1);
}

TEST(the_check_sees_damage)
{
    start(8, 0, 1000);

    struct tlsf_block *first = take(100, 1), *second = take(100, 1);
    tlsf_free(&heap, first);
    second->size++;
    assert_contains(broken(), "gap or overlap");
    second->size--;
    second->bin = first->bin;
    assert_contains(broken(), "not merged");
    second->bin = TLSF_NO_BIN;
    first->bin++;
    assert_contains(broken(), "wrong bin");
    first->bin--;
    heap.bins_in_use[1] ^= 1;
    assert_contains(broken(), "bit is wrong");
}

TEST(a_hole_in_the_arena_takes_back_the_size_that_left_it)
{
    struct rig rig;

    rig_open(&rig, "tlsf:arena=1MiB", NULL,
             "alloc 1 525312; alloc 2 262144; free 1; alloc 3 525312; alloc 4 300000");
    assert_non_null(rig_run_to(&rig, 3));
    assert_null(rig_run_to(&rig, 4));
    assert_contains(rig.replay.table->why_refused(rig.replay.instance), "no hole in the arena");
    assert_int_equal(rig_statistic(&rig, "high_water"), 525312 + 262144);
    assert_int_equal(rig.device->totals.peak_reserved, MIB);
    rig_close(&rig);
}

TEST(empty_segments_make_room_on_a_full_device)
{
    struct rig rig;

    rig_open(&rig, "tlsf", &(struct device_config){.has_capacity = true, .capacity = 100 * MIB},
             "alloc 1 1; free 1; alloc 2 90MiB; alloc 3 9MiB");
    assert_non_null(rig_run_to(&rig, 2));
    assert_non_null(rig_run_to(&rig, 3));
    assert_int_equal(rig.device->totals.reserved, 100 * MIB);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_alignments_use_all_64_bits),
        cmocka_unit_test(ranges_stay_apart_and_leave_only_when_empty),
        cmocka_unit_test(a_lack_of_nodes_changes_nothing),
        cmocka_unit_test(the_search_keeps_its_two_promises),
        cmocka_unit_test(the_check_sees_damage),
        cmocka_unit_test(a_hole_in_the_arena_takes_back_the_size_that_left_it),
        cmocka_unit_test(empty_segments_make_room_on_a_full_device),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
