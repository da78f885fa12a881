#!/bin/bash
# `allocsim fuzz` as a maintainer uses it. It needs clang and AFL++; `make test-fuzz` runs it.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/../cli/harness.sh"

# finds BUG RULE COMMAND ENGINE: a short trace, and a command of that kind which shows the rule.
finds() {
    cp "$ROOT/tests/plugins/brittle.c" 'my heap.c'
    exits 1 allocsim fuzz "my heap.c:bug=$1" --engine "$4" --seed 1 --time 120 --timeout 1 --json
    [[ $(field rule) =~ ^($2)$ ]] || fail "$(field message)"
    [ "$(field events)" -le 12 ] || fail "$(cat "$(field trace)")"
    [[ $(field command) == "allocsim $3 "* ]] || fail "$(field command)"
    local rule
    rule=$(field rule)
    exits 1 bash -c "$(field command)"
    contains err "$rule"
}

test_libfuzzer_finds_an_overlap() {
    finds overlap 'overlap|deferred-reuse' replay libfuzzer
}

test_afl_finds_a_crash_and_the_status_says_so() {
    finds crash crash replay afl
}

test_a_bug_on_a_refused_call_comes_with_the_flag() {
    finds no_retry outside-segment replay libfuzzer
}

test_what_only_a_sanitizer_sees_comes_with_fuzz_replay() {
    finds stale_read sanitizer fuzz libfuzzer
    contains err 'heap-use-after-free'
    contains err 'in join_next'
}

test_afl_finds_a_leak_of_the_heap_even_in_its_first_input() {
    finds heap_leak leak fuzz afl
}

test_load_time_code_spoils_neither_the_json_nor_the_message() {
    echo 'alloc 1 1MiB' >a.trace
    RUDE=print exits 0 allocsim fuzz "$ROOT/tests/plugins/rude.c" --replay a.trace --json
    equal "$(grep -c loaded out) $(grep -c loaded err)" '0 1'
    RUDE=exit-on-load refuses 'exits while loading' \
        allocsim fuzz "$ROOT/tests/plugins/rude.c" --replay a.trace
}

test_a_sound_allocator_passes_on_two_cores_with_its_own_flags() {
    mkdir private
    echo 'int helper(void);' >private/helper.h
    echo 'extern "C" int helper() { return ANSWER; }' >helper.cpp
    { echo '#include <helper.h>' && cat "$ROOT/examples/bump.c"; } |
        sed 's/== 0)$/== (uint64_t)helper())/' >mine.c
    exits 0 allocsim fuzz mine.c --time 1 -j 2 --json -- -Iprivate -DANSWER=0 -std=c++20 helper.cpp
    jq -e '.rule == null and .executions > 100' out
    exits 2 allocsim fuzz mine.c
    contains err "'helper.h' file not found"
}

# shellcheck disable=SC2016 # The variables are jq's.
test_keep_going_reports_each_bug_once_and_a_file_makes_them_known() {
    cp "$ROOT/tests/fuzz/flawed.c" .
    local signature wanted=('^sanitizer: invalid-shift-base flawed.c:N:N' 'Assertion .*needs huge-alignment'
        '^short-block.*needs huge-size' '^short-block[^[]*$')
    exits 1 allocsim fuzz flawed.c --keep-going --time 6 --seed 1 --json
    cp out all
    cp fuzz-flawed/findings.txt known
    # A busy machine may need longer.
    for _ in $(seq 20); do
        [ "$(wc -l <known)" -lt 4 ] || break
        allocsim fuzz flawed.c --known known --time 6 --json >>all || cat fuzz-flawed/findings.txt >>known
    done
    jq -c 'select(.rule)' all >out
    holds 'length == 4'
    for signature in "${wanted[@]}"; do
        holds --arg wanted "$signature" 'any(.signature | test($wanted))'
    done
    exits 1 bash -c "$(jq -r 'select(.rule == "crash") | .command' out)"
    contains err 'Assertion'

    # An edit moves every line, and the file is saved on Windows.
    sed -i '1s/^/\n/' flawed.c
    { printf '\357\273\277# Ours\r\n\r\n' && sed 's/$/\r/' known && echo overlap; } >saved
    exits 0 allocsim fuzz flawed.c --known saved --time 2
    contains err 'known, and passed over: sanitizer'
    contains err 'known, and not met: overlap'
}

test_bounds_and_ignore_lead_to_the_bug_behind_the_others() {
    exits 1 allocsim fuzz "$ROOT/tests/fuzz/flawed.c" --ignore 'Left shift' --max-size 1MiB \
        --max-alignment 4KiB --time 120 --json
    holds '.[0].signature == "short-block: N bytes for a request of N"'
}

test_a_known_crash_is_steered_away_from() {
    exits 0 allocsim fuzz "$ROOT/tests/fuzz/flawed.c" --ignore crash --time 3 -- -DSOUND -DABORTS
    contains err "to avoid a known crash, 'huge-size' was kept in only"
}

test_a_known_crash_that_needs_nothing_hides_no_other_bug() {
    sed 's/^    pool->frees++;/    if (++pool->frees == 2 \&\& block->token != 5)\n        pool[1].device = NULL;/' \
        "$ROOT/tests/fuzz/flawed.c" >flawed.c
    exits 1 allocsim fuzz flawed.c --ignore 'in give_back' --ignore 'Left shift' --max-size 1MiB \
        --max-alignment 1 --seed 1 --time 120 --json
    equal "$(field rule)" short-block
    contains err 'a process of its own'
}

test_a_hang_is_reported_once() {
    cp "$ROOT/tests/fuzz/flawed.c" .
    sed -i 's/abort();/for (;;) pause();/' flawed.c
    exits 1 allocsim fuzz flawed.c --keep-going --time 4 --timeout 0.2 --json -- -DSOUND -DABORTS
    holds 'map(.signature) == ["hang: no progress for N seconds [needs huge-size]"]'
}

test_a_report_that_was_passed_over_is_neither_a_hang_nor_the_text_of_a_crash() {
    printf '%s\n' 'allocsim-trace 1' 'alloc 0 4503599627370496' >a.trace
    exits 1 allocsim fuzz "$ROOT/tests/fuzz/flawed.c" --replay a.trace --ignore sanitizer \
        --timeout 0.03 --json -- -DABORTS
    equal "$(field signature)" 'crash: Aborted, with no message [needs huge-size]'
}

# replays_with STATEMENT STATUS FLAG...: that statement in place of the abort of flawed.c.
replays_with() {
    printf '%s\n' 'allocsim-trace 1' 'alloc 0 4503599627370496' >a.trace
    sed "s/abort();/$1/" "$ROOT/tests/fuzz/flawed.c" >flawed.c
    exits "$2" allocsim fuzz flawed.c --replay a.trace --json "${@:3}" -- -DSOUND -DABORTS
}

test_an_overrun_in_the_c_library_names_its_caller() {
    replays_with '__builtin_memset(pool, 0, request->size >> 40);' 1
    equal "$(field signature)" 'sanitizer: heap-buffer-overflow from take flawed.c:N [needs huge-size]'
}

test_known_undefined_behaviour_that_ends_the_run_is_no_new_finding() {
    replays_with 'pool->mask = 7 \/ pool->mask;' 0 --ignore integer-divide-by-zero
    replays_with '__builtin_unreachable();' 0 --ignore unreachable-call
}

test_a_crash_comes_with_the_text_of_its_exception() {
    echo '#include <stdexcept>
        extern "C" void give_up() { throw std::runtime_error("the bins are torn"); }' >thrower.cpp
    sed 's/abort();/{ void give_up(void); give_up(); }/' "$ROOT/tests/fuzz/flawed.c" >flawed.c
    exits 1 allocsim fuzz flawed.c --time 120 --json -- -DSOUND -DABORTS thrower.cpp
    holds '.[0].message | test("runtime_error.*the bins are torn")'
}

test_neither_a_singleton_nor_a_slow_moment_is_a_finding() {
    exits 0 allocsim fuzz "$ROOT/tests/fuzz/flawed.c" --time 2 -- -DSOUND -DSINGLETON
    contains err 'as a singleton does'
    exits 0 allocsim fuzz "$ROOT/tests/fuzz/flawed.c" --time 2 --timeout 0.5 -- -DSOUND -DSLOW
    contains err 'but pass alone: 1'
}

test_a_library_is_built_with_the_printed_flags() {
    (
        eval "$(allocsim fuzz --print-flags)"
        # shellcheck disable=SC2086 # Several flags.
        $CC $CFLAGS -I"$ROOT/include" -c "$ROOT/tests/fuzz/flawed.c"
    )
    ar rc libflawed.a flawed.o
    exits 1 allocsim fuzz libflawed.a --ignore sanitizer --max-alignment 1 --time 120 --json
    equal "$(field rule)" short-block
    exits 1 bash -c "$(field command)"
    contains err short-block
}

test_the_harness_leaves_its_plain_names_to_the_user() {
    printf 'int %s(void) { return 0; }\n' tlsf_free pool_free pool_init device_open trace_free >names.c
    exits 0 allocsim fuzz "$ROOT/examples/bump.c" --time 1 -- names.c
}

test_a_built_in_is_fuzzed_by_name_and_goes_on_from_its_corpus() {
    for _ in first second; do
        exits 0 allocsim fuzz direct --engine afl --time 1 --json
        jq -e '.rule == null and .executions > 100' out
        [ ! -s err ] || fail "$(cat err)"
    done
}

test_both_engines_climb_towards_waste() {
    local engine
    for engine in libfuzzer afl; do
        exits 0 allocsim fuzz block --waste --engine $engine --time 2 --seed 1 -o $engine --json
        jq -e '.waste > 1.2 and .peak_requested >= .min_peak' out
    done
}

test_every_registered_policy_is_a_target() {
    equal "$(allocsim policies --json | jq -r .name | sort | xargs)" \
        "$(xargs -n 1 <<<"$REGISTERED" | sort | xargs)"
}

test_vulkan_memory_allocator_runs_through_its_adapter() {
    [ -n "${VMA_HEADER:-}" ] || skip "no vk_mem_alloc.h; set VMA_INCLUDE to its folder"
    exits 0 allocsim fuzz "$ROOT/examples/vma.cpp:algorithm=tlsf" --time 2 --json -- \
        -I"$(dirname "$VMA_HEADER")"
    jq -e '.executions > 100' out
}

test_a_known_race_is_passed_over_with_the_threads_kept() {
    sed 's/^    struct heap \*heap = self;/&\n    static volatile int calls;\n    calls++;/' "$ROOT/examples/thread_cache.c" >racy.c
    exits 0 allocsim fuzz racy.c --threads 2 --ignore 'data race' --time 2
    contains err 'known, and passed over: data race'
    [[ $(<err) != *avoid* ]] || fail "$(cat err)"
}

test_the_simulated_runtime_hides_no_race() {
    sed 's/ALLOCSIM_ONE_INSTANCE/& | ALLOCSIM_THREAD_SAFE/' "$ROOT/examples/cuda_cache.cpp" >racy.cpp
    printf '%s\n' 'allocsim-trace 2' 'alloc 0 1' 'free 0' 'alloc 1 1 thread=1' >a.trace
    exits 1 allocsim fuzz racy.cpp --threads 2 --replay a.trace
    contains err 'data race'
}

test_a_step_from_an_erased_node_of_a_map_is_found() {
    sed 's/^    cache.insert.*/&\n    auto gone = cache.begin();\n    cache.erase(gone);\n    ++gone;/' \
        "$ROOT/examples/cuda_cache.cpp" >stale.cpp
    printf '%s\n' 'alloc 0 1' 'free 0' >a.trace
    exits 1 allocsim fuzz stale.cpp --replay a.trace -- -O0
    contains err 'sanitizer'
}

test_a_global_allocator_that_calls_cuda_starts_afresh_for_each_input() {
    local adapter=$ROOT/tests/plugins/pointers.c
    exits 0 allocsim fuzz "$adapter:manner=waits" --seed 1 --time 2 -o sound
    [ "$(find sound/corpus -type f | wc -l)" -gt 3 ] || fail 'no coverage reached the engine'
    exits 1 allocsim fuzz "$adapter:manner=hasty" --engine afl --seed 1 --time 120 --json
    equal "$(field rule)" stream-reuse
    exits 1 bash -c "$(field command)"
    exits 2 allocsim fuzz "$adapter:manner=memset" --seed 1 --time 120
    contains err 'it calls cudaMemset'
}

run_tests
