#!/bin/bash
# A user's shared object runs wherever a built-in does, and its faults cost one run.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

BUMP=$BUILD/examples/bump.so
WAYWARD=$BUILD/tests/plugins/wayward.so

small_trace() {
    printf '%s\n' 'alloc 1 100' 'alloc 2 50 align=64' 'free 1' 'free 2' 'alloc 3 4000' >a.trace
}

# build_with_table NAME FIELDS
build_with_table() {
    printf '#include <allocsim.h>\nconst struct allocsim_policy allocsim_plugin = {%s};\n' "$2" >"$1.c"
    cc -shared -fPIC -I"$ROOT/include" "$1.c" -o "$1.so"
}

test_the_example_builds_as_its_comment_says_and_places_as_it_should() {
    small_trace
    cc -shared -fPIC -I"$ROOT/include" "$ROOT/examples/bump.c" -o bump.so
    exits 0 allocsim replay a.trace -p ./bump.so --check --placements placed.csv
    equal "$(tail -n +2 placed.csv | xargs)" '1,0,0,100 2,0,128,50 3,0,0,4000'
}

test_the_example_passes_the_checker_when_it_runs_out() {
    allocsim generate random --events 3000 --live 20 -o a.trace
    exits 0 allocsim replay a.trace -p "$BUMP:arena=1GiB" --check --refuse-call 1 --json
    equal "$(field peak_reserved device_allocs first_failure)" '1073741824 1 0'
    [ "$(field failures)" -gt 1 ]
}

test_options_reach_a_plugin() {
    small_trace
    exits 0 allocsim replay a.trace -p "$BUMP:arena=1KiB" --json
    equal "$(field peak_reserved first_failure)" '1024 3'
    refuses 'the options are arena' allocsim replay a.trace -p "$BUMP:area=1"
    refuses 'none|crash|hang' allocsim replay a.trace -p "$WAYWARD:fault=sulk"
}

test_a_plugin_gets_the_results_of_the_same_policy_built_in() {
    allocsim generate training --events 2000 --live 50 -o a.trace
    exits 0 allocsim replay a.trace -p direct -p "$WAYWARD" --capacity 256MiB --check --json
    field allocs failures first_failure peak_footprint device_allocs device_frees driver_ns >rows
    equal "$(wc -l <rows) $(uniq rows | wc -l)" '2 1' "$(cat rows): rows and distinct rows"
}

test_a_plugin_that_goes_wrong_costs_only_its_own_run() {
    small_trace
    for fault in crash:crash hang:hang exit:crash; do
        exits 1 allocsim replay a.trace -p "$WAYWARD:fault=${fault%:*}" -p direct --timeout 1 --json
        contains err "${fault#*:}: "
        field policy allocs >rows
        contains rows 'direct 3'
    done
}

test_a_built_in_that_plans_for_long_is_not_taken_to_hang() {
    allocsim generate random --events 4000 --live 300 -o a.trace
    exits 0 allocsim replay a.trace -p planned:effort=60000 --timeout 0.5
}

test_explain_gives_up_on_a_hang_but_waits_for_a_slow_reader() {
    small_trace
    exits 1 allocsim explain a.trace -p "$WAYWARD:fault=hang" --timeout 0.3
    contains err 'hang: '
    seq -f 'alloc %g 512' 5000 >many.trace
    allocsim explain many.trace --blocks --timeout 0.5 | { sleep 1 && cat >out; }
    equal "${PIPESTATUS[0]}" 0
}

test_a_plugin_that_is_refused_its_arena_at_the_start_refuses_every_request() {
    small_trace
    exits 0 allocsim replay a.trace -p "$WAYWARD:fault=greed" --capacity 8MiB --check --json
    equal "$(field allocs failures first_failure)" '0 3 1'
    exits 0 allocsim fit a.trace -p "$WAYWARD:fault=greed" --json
    equal "$(field min_capacity)" $((64 << 20))
    exits 0 allocsim explain a.trace -p "$WAYWARD:fault=greed" --capacity 8MiB
}

test_what_is_no_plugin_is_refused() {
    small_trace
    refuses 'No such file' allocsim replay a.trace -p ./absent.so
    refuses 'shared object' allocsim replay a.trace -p ./a.trace
    echo 'int other;' >other.c
    cc -shared -fPIC other.c -o other.so
    refuses 'allocsim_plugin' allocsim replay a.trace -p ./other.so
}

test_a_bad_table_is_refused() {
    small_trace
    build_with_table future 'ALLOCSIM_ABI_VERSION + 1, sizeof(struct allocsim_policy)'
    refuses 'abi_version' allocsim replay a.trace -p ./future.so
    build_with_table sizeless 'ALLOCSIM_ABI_VERSION'
    refuses 'sizeof' allocsim replay a.trace -p ./sizeless.so
    build_with_table hollow 'ALLOCSIM_ABI_VERSION, sizeof(struct allocsim_policy), "hollow"'
    refuses 'create, destroy, alloc and free' allocsim replay a.trace -p ./hollow.so
}

run_tests
