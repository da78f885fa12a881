#!/bin/bash
# `caching` and `recorded` against what PyTorch 2.11 did.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

# matches_cases FOLDER COUNT
matches_cases() {
    local name policy peak failures seen=0
    while read -r name policy peak _ failures; do
        exits 0 allocsim replay "$1/$name".trace* -p "$policy" --check --json
        equal "$(field peak_reserved failures)" "$peak $failures" "$name under $policy"
        seen=$((seen + 1))
    done < <(tail -n +2 "$1/cases.tsv")
    equal "$seen" "$2" "the number of cases"
}

# matches_statistics FOLDER NAME...: every figure that both sides have, at the end of the history.
matches_statistics() {
    local folder=$1 name
    shift
    for name; do
        exits 0 allocsim explain "$folder/$name.pickle.xz" --event end --statistics --json \
            -p "recorded:limit=$(jq .limit "$folder/stats/$name.json")"
        jq -e '.statistics | length > 100' out >/dev/null
        equal "$(jq -c --slurpfile real "$folder/stats/$name.json" --arg also "${UNKNOWABLE:-}" \
            '.statistics | with_entries(select(.value != $real[0].stats[.key] and .key != $also))' \
            out)" '{}' "what differs in $name"
    done
}

test_random_programs_peak_and_fail_as_in_pytorch() {
    matches_cases "$VECTORS/random" 12
}

test_bug_reports_peak_and_fail_as_in_pytorch() {
    matches_cases "$VECTORS/reports" 15
}

test_a_deferred_block_fails_one_request_and_serves_the_next() {
    exits 0 allocsim replay "$VECTORS/reports/pt-deferred-oom.trace" -p caching --capacity 8GiB \
        --check --json
    equal "$(field failures first_failure)" '1 4'
}

test_a_size_that_wraps_is_refused() {
    exits 0 allocsim replay "$VECTORS/reports/size-wraps.trace" --capacity 1GiB --check --json \
        -p 'caching:expandable_segments=False|True,roundup_power2_divisions=1|4'
    equal "$(field failures first_failure | uniq -c | xargs)" '4 1 3'
}

test_statistics_are_those_of_memory_stats() {
    matches_statistics "$VECTORS/pytorch" cuda_graphs.{gc,split64,tight,tightexp}
}

test_other_settings_are_predicted_from_the_default_recordings() {
    exits 0 "$ROOT/bench/prediction" allocsim
    contains out 'of 42 exact'
    contains out '4 real failures, 0 mispredicted'
}

test_a_result_that_depends_on_addresses_comes_with_its_range() {
    exits 0 allocsim replay "$SAMPLES/oom/gpt2.pickle.xz" -p caching:large_segment_size_mb:128 \
        --capacity 4557MiB --stop-at-failure --json
    jq -e '.peak_reserved_low < .peak_reserved_high and .failing_orders > 0 and .failures == 0' out
}

test_recorded_takes_the_snapshots_settings_unless_told_otherwise() {
    exits 0 allocsim replay "$VECTORS/pytorch/cuda_graphs.split64.pickle.xz" -p recorded \
        -p recorded:max_split_size_mb=0 --check --json
    equal "$(field peak_reserved | xargs)" '1799356416 1497366528'
}

test_only_recorded_is_exact_from_mid_run() {
    exits 0 allocsim replay "$SAMPLES/gpt2_midrun.pickle.xz" -p recorded -p caching --check --json
    equal "$(field approximate failures | xargs)" 'false 0 true 0'
    allocsim convert "$SAMPLES/gpt2_midrun.pickle.xz" run.trace >/dev/null 2>&1
    equal "$(field peak_reserved device_allocs | head -n 1)" \
        "$(awk '$1 == "final_segment" { sum += $3 } $1 == "segment_alloc" { calls++ }
                END { printf "%.0f %d", sum, calls }' run.trace)"
}

test_settings_that_pytorch_refuses_are_refused() {
    local trace=$VECTORS/reports/pt-split-pin.trace
    refuses 'at least 20' allocsim replay "$trace" -p caching:max_split_size_mb:19
    refuses 'power of two' allocsim replay "$trace" -p caching:roundup_power2_divisions:3
    refuses 'between 0 and 1' allocsim replay "$trace" -p caching:garbage_collection_threshold:1
    refuses 'expandable_segments' allocsim replay "$trace" -p caching:expendable_segments:True
}

test_statistics_of_the_reference_data() {
    local file name
    need_reference_data
    for file in "$REFERENCE_DATA"/pytorch/stats/*.json; do
        name=$(basename "$file" .json)
        case $name in
        *midrun*) ;; # its counts include what came before the history
        # With no stacks and no oom, a request's flush passes for the program's.
        *.tightexp) UNKNOWABLE=num_alloc_retries matches_statistics "$REFERENCE_DATA/pytorch" "$name" ;;
        *) matches_statistics "$REFERENCE_DATA/pytorch" "$name" ;;
        esac
    done
}

test_the_vectors_are_the_reference_data() {
    local folder
    need_reference_data
    for folder in random reports pytorch; do
        cmp "$VECTORS/$folder/cases.tsv" "$REFERENCE_DATA/$folder/cases.tsv"
    done
    matches_cases "$REFERENCE_DATA/random" 12
}

run_tests
