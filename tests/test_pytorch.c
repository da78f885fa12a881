/* The library that PyTorch calls, on the rigged driver. tests/gpu runs it inside PyTorch. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "integrations/pytorch/gpus.h"
#include "integrations/pytorch/library.h"
#include "tests/rig/rig.h"
#include "tests/support/devices.h"

static cu_stream side_stream;
static struct rigging *fake;
static struct cu_api api;

/* A process has one policy, so each case gets its own. There a failed assertion aborts. */
static void in_a_process(void (*run)(void), const char *policy)
{
    int status;

    fflush(NULL);

    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setenv("ALLOCSIM_POLICY", policy, 1);
        run();
        _exit(0);
    }
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
}

static void *get(size_t size, int gpu, void *stream)
{
    void *address = allocsim_torch_alloc(size, gpu, stream);

    if (!address)
        test_failed("no memory", allocsim_torch_error(), __FILE__, __LINE__);
    return address;
}

static void put(void *address, int gpu)
{
    allocsim_torch_free(address, 0, gpu, NULL);
}

struct wanted {
    const char *name;
    uint64_t value;
};

static void pick(void *context, const char *name, uint64_t value)
{
    struct wanted *wanted = context;

    if (strcmp(name, wanted->name) == 0)
        wanted->value = value;
}

static uint64_t statistic(int gpu, const char *name)
{
    struct wanted wanted = {name, UINT64_MAX};

    allocsim_torch_statistics(gpu, pick, &wanted);
    return wanted.value;
}

static void count_and_empty(void)
{
    void *small = get(100, 0, NULL), *large = get(70 * MIB, 0, NULL);

    assert_null(allocsim_torch_alloc(0, 0, NULL));
    assert_int_equal(((uintptr_t)small | (uintptr_t)large) % 512, 0);
    put(NULL, 0);
    put(large, 0);
    assert_int_equal(statistic(0, "requested"), 100);
    assert_int_equal(statistic(0, "peak_requested"), 70 * MIB + 100);
    put(small, 0);
    allocsim_torch_empty_cache();
    assert_int_equal(fake->used(), 0);
    assert_true(statistic(0, "peak_reserved") > 70 * MIB);
    allocsim_torch_reset_peaks(0);
    assert_int_equal(statistic(0, "peak_reserved"), 0);
    assert_int_equal(statistic(1, "requested"), UINT64_MAX);
}

static void hold_for_other_streams(void)
{
    void *shared = get(40 * MIB, 0, NULL), *own = get(40 * MIB, 0, NULL);

    allocsim_torch_record_stream(shared, side_stream);
    allocsim_torch_record_stream(shared, side_stream);
    allocsim_torch_record_stream(own, NULL);
    allocsim_torch_record_stream(&shared, side_stream);
    put(shared, 0);
    put(own, 0);
    assert_int_not_equal(fake->latest_stream, 0);
    assert_int_equal(fake->events_made, 1);
    assert_ptr_not_equal(get(40 * MIB, 0, NULL), shared);
    assert_int_equal(statistic(0, "requested"), 80 * MIB);
    api.synchronize();
    get(1, 0, NULL);
    assert_int_equal(statistic(0, "requested"), 40 * MIB + 1);
}

/* The memory stays mapped and apart, so nothing that the first stream has queued can harm it. */
static void keep_streams_apart(void)
{
    char *pin = get(1, 0, NULL), *first = get(1000, 0, NULL);

    put(first, 0);
    memset(fake->bytes_at(get(1000, 0, side_stream)), 1, 1000);
    assert_int_equal(*(char *)fake->bytes_at(pin) + *(char *)fake->bytes_at(first), 0);
}

static void run_out_and_recover(void)
{
    allocsim_torch_set_memory_fraction(0.25, 0);

    void *held = get(200 * MIB, 0, side_stream);
    assert_null(allocsim_torch_alloc(100 * MIB, 0, NULL));
    assert_true(allocsim_torch_was_out_of_memory());
    assert_contains(allocsim_torch_error(), "Tried to allocate 100");
    assert_contains(allocsim_torch_error(), "of the 256");
    assert_null(allocsim_torch_alloc(SIZE_MAX, 0, NULL));
    assert_int_equal(statistic(0, "failures"), 2);

    /* Room is made by waiting for the block, and taking it from its stream. */
    allocsim_torch_record_stream(held, NULL);
    put(held, 0);
    get(220 * MIB, 0, NULL);
    allocsim_torch_set_memory_fraction(0.125, 0);
    assert_null(allocsim_torch_alloc(50 * MIB, 0, NULL));
}

static void *churn(void *stream)
{
    struct random random = {(uintptr_t)stream};
    struct {
        void *block;
        uint64_t *words, last;
    } kept[16] = {0};

    for (int i = 0; i < 3000; i++) {
        size_t place = random_below(&random, COUNT_OF(kept));
        uint64_t *words = kept[place].words, mark = (uintptr_t)stream + place;

        require(!words || (words[0] == mark && words[kept[place].last] == mark));
        if (i % 50 == 0)
            allocsim_torch_record_stream(kept[place].block, NULL);
        put(kept[place].block, 0);
        kept[place].last = random_size(&random, 0, 19);
        kept[place].block = get((kept[place].last + 1) * sizeof *words, 0, stream);
        words = kept[place].words = fake->bytes_at(kept[place].block);
        words[0] = words[kept[place].last] = mark;
    }
    return NULL;
}

static void serve_threads(void)
{
    pthread_t threads[3];

    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        cu_stream stream;

        require(api.stream_create(&stream, CU_NON_BLOCKING) == CU_OK);
        require(pthread_create(&threads[i], NULL, churn, stream) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

TEST(policies_serve_a_program)
{
    static const char *const policies[] = {"paged", "tlsf", "caching"};
    static void (*const cases[])(void) = {count_and_empty, hold_for_other_streams,
                                          keep_streams_apart, run_out_and_recover, serve_threads};

    for (size_t i = 0; i < COUNT_OF(policies); i++)
        for (size_t j = 0; j < COUNT_OF(cases); j++)
            in_a_process(cases[j], policies[i]);
}

/* With a second stream `paged` records fences, and asks about none while it has room. */
static void repeat_steps(void)
{
    get(1, 0, side_stream);
    for (int step = 0; step < 10000; step++)
        put(get(4 * MIB, 0, NULL), 0);

    const struct stream_clocks *clocks = &gpu_at(0)->heap.device->clocks;
    assert_true(clocks->fences_made > 4000);
    assert_in_range(clocks->pending.count, 1, 2000);
}

TEST(a_long_job_forgets_the_fences_that_have_passed)
{
    in_a_process(repeat_steps, "paged");
}

static void use_two_gpus(void)
{
    cu_context first, now;

    api.context_retain(&first, 0);
    api.context_set(first);
    get(10 * MIB, 0, NULL);

    void *far = get(3000, 1, NULL);
    get(30 * MIB, 0, NULL);
    assert_int_equal(statistic(0, "requested"), 40 * MIB);
    assert_int_equal(statistic(1, "requested"), 3000);
    assert_int_equal(fake->granted[1], fake->granted[0]);
    put(far, 1);
    assert_int_equal(statistic(1, "requested"), 0);
    api.context_get(&now);
    assert_ptr_equal(now, first);
    assert_null(allocsim_torch_alloc(1, 2, NULL));
    assert_false(allocsim_torch_was_out_of_memory());
}

/* The rig's second GPU cannot map pages, but can reach those of the first. */
static void share_pages(void)
{
    get(10 * MIB, 0, NULL);
    assert_null(allocsim_torch_alloc(1, 1, NULL));
    assert_contains(allocsim_torch_error(), "can map pages");
    assert_int_equal(fake->granted[1], 10 * MIB);
    get(30 * MIB, 0, NULL);
    assert_int_equal(fake->granted[1], 40 * MIB);
    assert_true(fake->handles_for_rdma > 0);
}

TEST(each_gpu_has_its_own_heap)
{
    in_a_process(use_two_gpus, "tlsf");
    in_a_process(share_pages, "paged");
}

static void refuse_what_cannot_work(void)
{
    static const char *const cases[][2] = {{"offset", "offline"},
                                           {"recorded", "snapshot"},
                                           {"cuda-async", "backend:cudaMallocAsync"},
                                           {"tlsf:arena=big", "arena"},
                                           {NULL, "unknown policy 'nonesuch'"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(allocsim_torch_choose(cases[i][0]));
        assert_contains(allocsim_torch_error(), cases[i][1]);
    }
    assert_null(allocsim_torch_alloc(1, 0, NULL));

    assert_true(allocsim_torch_choose(built_file("examples/bump.so:arena=2MiB")));
    assert_false(allocsim_torch_choose("tlsf"));
    assert_contains(allocsim_torch_error(), "bump is already in use");

    void *address = get(1, 0, NULL);
    require(fake->begin_capture(side_stream, CU_CAPTURE_GLOBAL) == CU_OK);
    assert_null(allocsim_torch_alloc(1, 0, side_stream));
    assert_contains(allocsim_torch_error(), "CUDA graph");
    require(fake->end_capture(side_stream, NULL) == CU_OK);

    /* A free cannot report its failure, so the next allocation does. */
    allocsim_torch_record_stream(address, side_stream);
    fake->failure = CU_INVALID_VALUE;
    fake->failing_call = fake->calls + 3;
    put(address, 0);
    assert_null(allocsim_torch_alloc(1, 0, NULL));
    assert_contains(allocsim_torch_error(), "the CUDA driver failed");
}

TEST(failures_name_their_cause)
{
    in_a_process(refuse_what_cannot_work, "nonesuch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(policies_serve_a_program),
        cmocka_unit_test(a_long_job_forgets_the_fences_that_have_passed),
        cmocka_unit_test(each_gpu_has_its_own_heap),
        cmocka_unit_test(failures_name_their_cause),
    };
    struct allocsim_error error = {""};

    fake = load_rig();
    assert_ok(cu_load(&api, &error), &error);
    require(api.stream_create(&side_stream, CU_NON_BLOCKING) == CU_OK);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
