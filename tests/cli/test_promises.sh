#!/bin/bash
# What was written against a release, or stored with it, still works. Its fixtures never change.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

RELEASED=$ROOT/tests/fixtures/release-1

test_every_released_flag_key_column_and_function_is_still_there() {
    need_sql_logarithm
    "$ROOT/scripts/list-surface" "$BUILD" >surface.txt
    local released
    for released in "$ROOT"/tests/fixtures/release-*/surface.txt; do
        equal "$(LC_ALL=C comm -23 "$released" surface.txt)" '' "what is gone of $released"
    done
}

test_released_traces_and_profiles_give_the_released_results() {
    cd "$RELEASED" || exit
    allocsim replay snapshot.trace.zst ../version-1.trace -p direct -p caching -p recorded \
        --profile h100.profile --json >"$OLDPWD/new.jsonl"
    cd "$OLDPWD" || exit
    exits 0 allocsim diff "$RELEASED/stored.jsonl" new.jsonl --time-tolerance 0
    contains out '6 runs compared, no change'
}

test_a_baseline_of_the_released_h200_pairs_with_todays() {
    allocsim replay "$RELEASED/snapshot.trace.zst" --profile "$RELEASED/h200.profile" --json >old.jsonl
    allocsim replay "$RELEASED/snapshot.trace.zst" --profile h200 --json >new.jsonl
    equal "$(jq .pairing_key new.jsonl)" "$(jq .pairing_key old.jsonl)"
    [ "$(jq .key new.jsonl)" != "$(jq .key old.jsonl)" ] || fail 'a sweep would keep the old times'
}

test_a_report_of_a_resumed_database_ranks_each_run_once() {
    cp "$VECTORS"/failures/{release-by-program,tie-by-age}.trace .
    xz -dc "$RELEASED/recordings.db.xz" >old.db
    allocsim replay release-by-program.trace tie-by-age.trace -p caching -p recorded \
        --totals-only --db old.db >/dev/null
    exits 0 allocsim report old.db -o report
    contains err 'left out 4 runs'
    equal "$(awk '$1 == 1 { print $2, $3 }' out | paste -sd,)" 'caching 2,recorded 2'
    equal "$(sqlite3 old.db 'SELECT count(*) FROM runs')" 8 'the number of runs kept'
}

# A stripped copy replays alike, so it is recalled, but its baseline knows it by a key of its own.
test_a_recalled_run_has_the_pairing_key_of_its_own_file() {
    cp "$VECTORS/failures/release-by-program.trace" whole.trace
    allocsim convert whole.trace stripped.trace --strip-sites >/dev/null
    allocsim replay stripped.trace -p caching --json >old.jsonl
    allocsim replay whole.trace -p caching --db runs.db >/dev/null
    exits 0 allocsim replay stripped.trace -p caching --db runs.db --json
    contains err 'already in'
    equal "$(field pairing_key)" "$(jq -r .pairing_key old.jsonl)"
}

test_a_plugin_built_against_the_released_header_runs() {
    cc -shared -fPIC -I"$RELEASED" "$RELEASED/bump.c" -o bump.so
    printf 'alloc 1 3MiB\nwait stream=1 on=0\nalloc 2 1MiB\nfree 1\n' >a.trace
    exits 0 allocsim replay a.trace -p ./bump.so:arena=8MiB --check --json
    equal "$(field allocs peak_reserved)" "2 $((8 << 20))"
}

test_a_client_built_against_the_released_header_runs() {
    nm "$BUILD/allocsim" | grep -q __asan_init && skip 'a sanitized library needs a sanitized client'
    cc -I"$RELEASED" "$RELEASED/compare.c" "$BUILD/liballocsim.so" -o compare
    LD_LIBRARY_PATH=$BUILD exits 0 ./compare "$SAMPLES/cuda_graphs.pickle.xz" caching
    equal "$(cat out)" 'caching 1497366528'
}

run_tests
