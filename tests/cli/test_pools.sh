#!/bin/bash
# `block`, `offset` and `blob` against what Halide and Arm Compute Library did with the same traces.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

# matches_vectors FOLDER COUNT: every placement, and the totals that head the columns of cases.tsv.
matches_vectors() {
    local folder=$VECTORS/$1 name policy totals keys seen=0
    {
        read -r name policy keys
        read -ra keys <<<"$keys"
        while read -r name policy totals; do
            exits 0 allocsim replay "$folder/$name.trace.xz" -p "$policy" --check --json \
                --placements placed.csv
            xz -dc "$folder/$name.expected.csv.xz" | cmp - placed.csv || fail "placements of $name"
            equal "$(field "${keys[@]}")" "${totals//$'\t'/ }" "the totals of $name"
            seen=$((seen + 1))
        done
    } <"$folder/cases.tsv"
    equal "$seen" "$2" "the number of cases"
}

test_block_places_as_halide_does() {
    matches_vectors block 10
}

test_offset_and_blob_place_as_arm_compute_library_does() {
    matches_vectors offset 8
}

test_a_size_that_wraps_is_refused_online_and_an_error_offline() {
    printf '%s\n' 'alloc 1 4096' 'alloc 2 4096' 'free 1' 'alloc 3 18446744073709551608' \
        'alloc 4 4096' >wraps.trace
    exits 0 allocsim replay wraps.trace -p block --capacity 1GiB --check --json
    equal "$(field allocs failures first_failure)" '3 1 3'
    refuses '64 bits' allocsim replay wraps.trace -p offset --json
    refuses '64 bits' allocsim replay wraps.trace -p blob --json
}

test_explain_reports_each_blob() {
    printf '%s\n' 'alloc 1 100 align=16' 'alloc 2 300 align=64' 'free 1' 'alloc 3 40' >a.trace
    exits 0 allocsim explain a.trace -p blob --statistics --json
    equal "$(jq -c '[.statistics[]]' out)" '[2,300,64,1,100,16,2]'
}

test_the_manual_lists_every_policy() {
    local name
    exits 0 allocsim policies --json
    for name in $(field name) recorded cuda-async; do
        grep -q "^| \[[^]]*\`$name\`" "$ROOT/docs/policies.md" || fail "no row for $name"
    done
}

run_tests
