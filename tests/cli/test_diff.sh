#!/bin/bash
# The regression gate.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/cli/store_support.sh
. "$(dirname "$0")/store_support.sh"

baseline() {
    small_trace
    exits 0 allocsim replay a.trace -p direct -p blob --db old.db --json
    mv out old.jsonl
}

# after CHANGE STATUS [FLAG]...: the gate's status once that SQL has changed the run of `direct`.
after() {
    cp old.db new.db
    sqlite3 new.db "UPDATE runs SET $1 WHERE policy = 'direct'"
    exits "$2" allocsim diff old.jsonl new.db "${@:3}"
    exits "$2" allocsim diff old.db new.db "${@:3}"
}

test_each_kind_of_loss_fails() {
    baseline
    for column in peak_footprint peak_reserved device_allocs device_frees syncs page_moves failures; do
        after "$column = $column + 1" 1 --json
        equal "$(field policy metric verdict)" "direct $column worse"
    done
    after 'allocs = allocs - 1' 1
    after 'peak_footprint = peak_footprint / 2' 0
    grep -qE 'direct +peak_footprint +2.00 MiB +1.00 MiB +-50% +better' out
}

test_a_side_that_has_lost_the_checker_is_named() {
    baseline
    allocsim replay a.trace -p direct -p blob --check --db checked.db --json >checked.jsonl
    for form in db jsonl; do
        exits 0 allocsim diff checked.$form old.$form
        says '2 new runs had no --check'
        exits 0 allocsim diff checked.$form checked.$form
        lacks 'no --check'
    done
}

test_merging_keeps_which_build_came_last() {
    small_trace
    cp "$STAGED" mine.so
    for build in 1 2 3 4 5 6; do
        echo $build >>mine.so
        allocsim replay a.trace -p ./mine.so --totals-only --db builds.db >/dev/null
    done
    exits 0 allocsim merge all.db builds.db
    local order='SELECT plugin_hash FROM runs ORDER BY rowid'
    equal "$(sqlite3 all.db "$order")" "$(sqlite3 builds.db "$order")"
}

test_tolerance_is_a_percentage() {
    baseline
    after 'peak_reserved = 4200' 0 --tolerance 5%
    contains out tolerated
    after 'peak_reserved = 4201' 1 --tolerance 5
    after 'failures = 1' 1 --tolerance 1000
    refuses 'percentage' allocsim diff old.db old.db --tolerance -1
}

test_time_counts_only_on_request() {
    baseline
    after 'ns_per_op = ns_per_op * 3 + 1, driver_ns = driver_ns * 3' 0
    contains out '2 runs compared, no change'
    after 'driver_ns = driver_ns * 3' 1 --time-tolerance 150
    after 'driver_ns = driver_ns * 3' 0 --time-tolerance 250
}

test_a_run_that_now_fits_may_use_more_memory() {
    baseline
    after 'failures = 2, peak_reserved = 1000' 1
    exits 0 allocsim diff new.db old.db
}

test_a_missing_run_fails_and_a_new_one_does_not() {
    baseline
    head -n 1 old.jsonl >fewer.jsonl
    exits 1 allocsim diff old.db fewer.jsonl --json
    equal "$(field policy verdict)" 'blob missing'
    exits 0 allocsim diff - old.db --json <fewer.jsonl
    equal "$(field policy verdict)" 'blob new'
}

test_a_rebuilt_plugin_and_a_renamed_trace_still_pair() {
    small_trace
    cp "$STAGED" mine.so
    exits 0 allocsim replay a.trace -p ./mine.so --db old.db
    echo >>mine.so
    mv a.trace b.trace
    exits 0 allocsim replay b.trace -p ./mine.so:arena=2097152 --db new.db
    exits 0 allocsim diff old.db new.db
    contains out '1 run compared, no change'
    exits 0 allocsim merge new.db old.db
    ask new.db 'SELECT count(*) FROM runs' 2
}

test_a_baseline_as_an_editor_saves_it() {
    baseline
    { printf '\xef\xbb\xbf'; sed 's/$/\r\n/' old.jsonl; } | gzip >saved
    exits 0 allocsim diff saved old.db
    contains out '2 runs compared'
    jq '.device_allocs = "2"' old.jsonl >pretty
    { echo '# accepted'; jq -s 'map(.notes = {device_allocs: [9]})' pretty; } >array
    for file in pretty array; do
        exits 1 allocsim diff $file old.db --json
        equal "$(field policy metric old new verdict | tail -n 1)" 'direct device_allocs 2 3 worse'
    done
}

test_a_baseline_that_could_pass_anything_is_refused() {
    baseline
    : >empty
    refuses 'holds no runs' allocsim diff empty old.db
    head -c -20 old.jsonl >short
    refuses 'short: line 2: the JSON is cut short' allocsim diff short old.db
    jq -c 'del(.pairing_key)' old.jsonl >unpaired
    refuses 'line 1: not a run' allocsim diff unpaired old.db
    jq -c '{pairing_key}' old.jsonl >bare
    refuses 'no figure in common' allocsim diff bare old.db
    jq -c '.peak_reserved = "2 MiB"' old.jsonl >worded
    refuses 'peak_reserved is not a number' allocsim diff worded old.db
    iconv -t UTF-16 old.jsonl >wide
    refuses UTF-16 allocsim diff wide old.db
}

test_two_plugins_of_one_name_are_both_gated() {
    small_trace
    cp "$STAGED" a.so
    cat "$STAGED" - <<<'' >b.so
    exits 0 allocsim replay a.trace -p ./a.so -p ./b.so --json
    mv out old.jsonl
    jq -c 'if .policy == "./a.so" then .syncs += 1 else . end' old.jsonl >new.jsonl
    exits 1 allocsim diff old.jsonl new.jsonl --json
    equal "$(field policy metric)" './a.so syncs'
}

test_markdown_keeps_names_as_text() {
    small_trace
    # shellcheck disable=SC2016
    mv a.trace '<b>|`é`.trace'
    exits 0 allocsim replay ./*.trace -p direct --db old.db --json
    mv out old.jsonl
    after 'syncs = 1' 1 --markdown
    # shellcheck disable=SC2016
    equal "$(sed -n 2,3p out)" '|---|---|---|--:|--:|---|
| ./\<b\>\|\`é\`.trace | direct | syncs | 0 | 1 | worse |'
}

test_a_changed_default_or_a_new_option_is_gated() {
    small_trace
    cc -shared -fPIC -I"$ROOT/include" "$ROOT/tests/fixtures/release-1/bump.c" -o mine.so
    allocsim replay a.trace -p ./mine.so --check --json >old.jsonl
    sed 's/"64GiB",/"128GiB",/; s/ {0}},/{"extra", ALLOCSIM_OPTION_BOOLEAN, "false"}, {0}},/' \
        "$ROOT/tests/fixtures/release-1/bump.c" >mine.c
    cc -shared -fPIC -I"$ROOT/include" mine.c -o mine.so
    allocsim replay a.trace -p ./mine.so --check --json >new.jsonl
    exits 1 allocsim diff old.jsonl new.jsonl --json
    equal "$(field verdict | sort -u)" worse
    contains err "from arena=$((64 << 30)) to arena=$((128 << 30)),extra="
    exits 0 allocsim diff new.jsonl old.jsonl
    contains out '1 run compared'
}

test_a_run_that_no_longer_pairs_is_told_why() {
    baseline
    allocsim replay a.trace -p direct -p blob --stop-at-failure --json >new.jsonl
    exits 1 allocsim diff old.jsonl new.jsonl
    contains err 'a.trace: direct: the new run of that name is another run: the profile or a flag'
    echo 'alloc 99 1' >>a.trace
    allocsim replay a.trace -p direct -p blob --json >new.jsonl
    exits 1 allocsim diff old.jsonl new.jsonl
    contains err 'the trace has changed'
}

run_tests
