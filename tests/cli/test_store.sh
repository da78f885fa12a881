#!/bin/bash
# The database: what it holds, and that nothing is lost or left half done.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/cli/store_support.sh
. "$(dirname "$0")/store_support.sh"

test_runs_has_every_key_of_replay_with_its_value() {
    small_trace
    exits 0 allocsim replay a.trace -p direct --capacity 2MiB --db a.db --json
    sqlite3 -json a.db 'SELECT * FROM runs' >stored
    jq -e --slurpfile stored stored '
        def plain: del(.ns_per_op) | map_values(if . == true then 1 elif . == false then 0 else . end);
        ($stored[0][0] | plain) as $row | plain | $row + . == $row' out
}

test_details_of_a_known_run() {
    small_trace
    exits 0 allocsim replay a.trace -p "$STAGED" --db a.db
    ask a.db 'SELECT requested FROM timeline' '1000 4000 3000 3500 500'
    ask a.db 'SELECT free_bytes, largest_free FROM fragmentation WHERE event = 3' '2094152|2093152'
    ask a.db 'SELECT position, size, begin_event, end_event FROM address_map ORDER BY is_block, rank' \
        '0|2097152|0|5 1000|3000|1|4 0|1000|0|2 4000|500|3|5'
    ask a.db 'SELECT size_log2, lifetime_log2, requests FROM requests' '8|-1|1 9|1|1 11|1|1'
    ask a.db 'SELECT operation, sum(samples) FROM latency GROUP BY 1' 'alloc|3 free|2'
    ask a.db 'SELECT trace_name, overhead FROM comparison' 'a|524.288'
}

test_views_rank_failures_last_and_mark_trade_offs() {
    need_sql_logarithm
    small_trace
    exits 0 allocsim replay a.trace -p "$STAGED:arena=3000|4MiB|6MiB|8MiB" --db a.db
    sqlite3 a.db "UPDATE runs SET policy = peak_reserved >> 20,
        ns_per_op = CASE peak_reserved >> 20 WHEN 4 THEN 50 WHEN 6 THEN 60 WHEN 8 THEN 10 ELSE 1 END"
    ask a.db 'SELECT label, overhead IS NULL FROM comparison ORDER BY rank' '4|0 6|0 8|0 0|1'
    ask a.db 'SELECT label, best_for_policy_time FROM policy_summary ORDER BY rank' '4|1 6|0 8|1 0|0'
}

test_a_trace_that_few_policies_ran_does_not_skew_the_summary() {
    need_sql_logarithm
    traces 2
    exits 0 allocsim replay 1.trace -p direct -p block -p caching --db a.db
    exits 0 allocsim replay 2.trace -p direct --db a.db
    ask a.db 'SELECT label, traces FROM policy_summary ORDER BY 1' 'block|1 caching|1 direct|1'
}

test_two_builds_of_a_plugin_are_two_policies_on_every_trace() {
    need_sql_logarithm
    traces 2
    cp "$STAGED" mine.so
    for _ in first rebuilt; do
        exits 0 allocsim replay 1.trace 2.trace -p ./mine.so --db a.db
        echo >>mine.so
    done
    ask a.db 'SELECT traces FROM policy_summary' '2 2'
}

test_traces_with_one_name_stay_apart() {
    mkdir x y
    echo 'alloc 1 1' >x/t.trace
    echo 'alloc 1 2' >y/t.trace
    echo 'alloc 1 3' >t.2.trace
    exits 0 allocsim replay x/t.trace y/t.trace t.2.trace -p direct --db a.db
    ask a.db 'SELECT count(DISTINCT name) FROM traces' 3
}

test_a_run_takes_under_a_megabyte() {
    # The worst case: more blocks and segments than are kept, each with a long site of its own.
    awk 'BEGIN {
        for (i = 0; i < 6000; i++) {
            printf "frame %d \"%0100d.py\" %d \"%080d\"\nsite %d %d\n", i, i, i, i, i + 1, i
            printf "alloc %d %d site=%d\n", i, 3000000 + i, i + 1
        }
        for (i = 0; i < 40000; i++) print "step"
    }' >a.trace
    exits 0 allocsim replay a.trace -p direct --db a.db
    ask a.db 'SELECT count(*) FROM map_tiles' 8000
    ask a.db 'SELECT count(*) > 400 FROM sites' 1
    [ "$(stat -c %s a.db)" -lt 1000000 ] || fail "$(stat -c %s a.db) bytes"
}

test_sizes_past_the_signed_range_stay_positive() {
    printf '%s\n' 'alloc 18446744073709551615 18446744073709551615' 'alloc 1 1' >a.trace
    for _ in first again; do
        exits 0 allocsim replay a.trace -p direct --capacity 18446744073709551615 --db a.db --json
        contains out '"first_failure":18446744073709551615,'
    done
    ask a.db 'SELECT capacity > 1.8e19, first_failure > 1.8e19 FROM runs' '1|1'
}

test_a_failed_run_leaves_the_database_as_it_was() {
    small_trace
    exits 1 allocsim replay a.trace -p "$STAGED:act=crash" --db a.db
    [ ! -e a.db ] || fail "it was created"
    exits 0 allocsim replay a.trace -p direct --db a.db
    cp a.db before
    exits 1 allocsim replay a.trace -p "$STAGED:act=crash" --db a.db
    echo 'free 1' >bad.trace
    exits 2 allocsim replay bad.trace --db a.db
    cmp a.db before
}

test_foreign_and_newer_files_are_refused_untouched() {
    small_trace
    exits 0 allocsim replay a.trace -p direct --db good.db
    cp good.db newer.db
    sqlite3 newer.db 'PRAGMA user_version = 1000'
    sqlite3 other.db 'PRAGMA journal_mode = WAL; CREATE TABLE runs (x)'
    echo 'notes' >text.db
    sha256sum ./*.db a.trace >sums
    for file in newer.db other.db text.db; do
        why='not an allocsim database'
        [ $file != newer.db ] || why='newer allocsim'
        refuses "$why" allocsim replay a.trace --db $file
        [ $file = text.db ] || refuses "$why" allocsim report $file -o report
        refuses "$why" allocsim merge $file good.db
        refuses "$why" allocsim merge good.db $file
    done
    refuses 'text.db: line 1' allocsim report text.db -o report
    refuses 'newer allocsim' allocsim diff good.db newer.db
    refuses 'replace an input' allocsim replay a.trace --db a.trace
    refuses 'same file' allocsim replay a.trace -p direct --db good.db --placements ./good.db
    refuses 'No such file' allocsim replay a.trace --db nowhere/a.db
    sha256sum -c sums
    equal "$(echo *)" 'a.trace err good.db newer.db other.db out sums text.db'
}

# spoil_each_write SETTING STATUS: after each mishap the runs are whole, and a rerun completes them.
spoil_each_write() {
    local write status stored seen=
    small_trace
    set -- "$1" "$2" allocsim replay a.trace -p "$STAGED:arena=2MiB|4MiB" -j 1
    exits 0 "${@:3}" --db whole.db
    contents whole.db >expected
    for ((write = 1; ; write += 13)); do
        rm -f a.db a.db-journal
        status=0
        env "$1=$write" LD_PRELOAD="$BUILD/tests/plugins/failing_disk.so" \
            ASAN_OPTIONS=verify_asan_link_order=0 "${@:3}" --db a.db >out 2>err || status=$?
        [ $status -ne 0 ] || break
        equal $status "$2" "the status at write $write"
        [ "$2" -ne 2 ] || grep -qxE 'allocsim: a.db: .*(disk is full|No space left on device)' err
        [ ! -e a.db ] || sqlite3 a.db 'SELECT count(*) FROM runs'
        exits 0 "${@:3}" --db a.db
        stored=$(grep -o '[0-9] of 2' err || echo none)
        [[ $seen == *$stored ]] || seen+=" $stored"
        ask a.db 'PRAGMA integrity_check' ok
        contents a.db | cmp - expected
    done
    equal "$seen" ' none 1 of 2' 'the runs that survived, by the time of the mishap'
}

test_kill_at_any_write() {
    spoil_each_write KILL_AT_WRITE 137
}

test_disk_full_at_any_write() {
    spoil_each_write FULL_AT_WRITE 2
}

test_a_limit_on_file_size_is_a_failed_write() {
    traces 1
    exits 0 allocsim replay 1.trace -p direct --db a.db
    cp a.db before
    (
        ulimit -f $(($(stat -c %s a.db) / 1024))
        refuses 'a.db: ' allocsim replay 1.trace -p block --db a.db
    )
    cmp a.db before
}

test_the_journal_of_a_deleted_database_is_not_replayed() {
    small_trace
    exits 0 allocsim replay a.trace -p direct --db a.db
    sqlite3 a.db 'PRAGMA cache_size = 1; BEGIN; UPDATE runs SET build = zeroblob(1e6)' \
        '.shell cp a.db-journal stale' >/dev/null
    rm a.db
    mv stale a.db-journal
    exits 0 allocsim replay a.trace -p block --db a.db
    ask a.db 'PRAGMA integrity_check; SELECT policy FROM runs' 'ok block'
}

test_eight_writers_start_one_database() {
    local writers=()
    traces 8
    for n in $(seq 8); do
        allocsim replay "$n.trace" 1.trace -p direct -p block -p blob --db a.db >/dev/null &
        writers+=($!)
    done
    for writer in "${writers[@]}"; do
        wait "$writer"
    done
    exits 0 allocsim replay ./?.trace -p direct -p block -p blob --db alone.db
    ask a.db 'PRAGMA integrity_check; SELECT count(*) FROM runs' 'ok 24'
    sqlite3 alone.db "UPDATE runs SET trace = substr(trace, 3)"
    cmp <(contents a.db) <(contents alone.db)
}

test_names_reach_the_database_as_text() {
    name="x'); DROP TABLE runs; -- \"größe\" 数.trace"
    small_trace
    mv a.trace "$name"
    exits 0 allocsim replay "$name" -p direct --db "file:a'.db?mode=memory"
    exits 0 allocsim merge :memory: "file:a'.db?mode=memory"
    ask ./:memory: 'SELECT trace FROM runs' "$name"
}

test_a_version_1_database_opens_whole() {
    xz -dc "$ROOT/tests/fixtures/version-1.db.xz" >old.db
    small_trace
    exits 0 allocsim merge new.db old.db
    exits 0 allocsim diff old.db new.db
    exits 0 allocsim replay a.trace -p offset --db old.db
    ask new.db 'SELECT label, peak_footprint, overhead FROM comparison ORDER BY label' \
        'blob|2097152|524.288 direct|2097152|524.288'
    ask new.db "SELECT requested FROM timeline JOIN runs USING (key) WHERE policy = 'direct'" \
        '1000 4000 3000 3500 500'
    ask new.db 'SELECT DISTINCT description FROM sites' 'train.py:7 (step)'
    ask old.db 'SELECT count(*) FROM runs' 3
    # If this differs, the schema changed without a new version.
    diff <(sqlite3 old.db .schema) <(sqlite3 new.db .schema)
    exits 0 allocsim report new.db -o report --detail 1
}

run_tests
