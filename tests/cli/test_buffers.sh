#!/bin/bash
# Virtual buffers, as a user meets them.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

TOTALS=(backing_allocations bytes_allocated_total peak_requested resize_bytes_copied)

# write_trace LINES: with ';' between them, into a.trace.
write_trace() {
    tr ';' '\n' <<<"$1" >a.trace
}

write_example() {
    write_trace 'buffer 1 4 100;access 1 write 0:20;access 1 write 20:40;step
        access 1 read 10:30 write 30:50;step;step;access 1 readwrite 40:80;free 1'
}

test_every_policy_gives_celeritys_totals() {
    local name lookahead totals seen=0
    while read -r name lookahead totals; do
        exits 0 allocsim replay "$VECTORS/buffers/$name.trace" --lookahead "$lookahead" --check --json
        equal "$(field "${TOTALS[@]}" | sort -u)" "${totals//$'\t'/ }" "$name with $lookahead"
        seen=$((seen + 1))
    done < <(tail -n +2 "$VECTORS/buffers/cases.tsv")
    equal "$seen" 18 "the number of cases"
}

test_the_default_is_auto_and_info_agrees() {
    write_example
    exits 0 allocsim replay a.trace -p direct --json
    equal "$(field lookahead "${TOTALS[@]}" longest_chain)" 'auto 2 520 520 200 4'
    exits 0 allocsim info a.trace --lookahead INFINITE --json
    equal "$(field events buffers allocs peak_requested)" '9 1 1 320'
    refuses 'not one of auto, none, infinite' allocsim replay a.trace --lookahead some
}

test_each_lookahead_is_a_run_of_its_own_in_the_database() {
    local lookahead
    write_example
    echo 'alloc 0 1' >plain.trace
    for lookahead in none auto infinite none; do
        exits 0 allocsim replay a.trace plain.trace -p direct --lookahead $lookahead --db runs.db \
            --profile "$ROOT/tests/fixtures/release-1/h200.profile"
    done
    equal "$(sqlite3 runs.db 'SELECT lookahead, resize_bytes_copied, copy_calls, copy_ns FROM runs
        ORDER BY 2' | paste -sd' ')" '||| infinite|0|0|0 auto|200|1|11230 none|320|3|33690'
}

test_the_report_plots_the_lookaheads() {
    write_example
    exits 0 allocsim replay a.trace -p direct --lookahead none --db runs.db --totals-only
    contains out backings
    DB=runs.db exits 0 gnuplot -c "$ROOT/analysis/plots/lookahead.gp"
    contains out 'direct, lookahead none'
    contains out '320 B'
}

test_copies_are_no_part_of_the_driver_time() {
    write_trace 'buffer 1 1MiB 64;access 1 write 0:32;sync;access 1 read 0:64'
    exits 0 allocsim replay a.trace -p direct --json
    local with_copy
    with_copy=$(field driver_ns)
    sed -i 's/write/read/' a.trace
    exits 0 allocsim replay a.trace -p direct --json
    equal "$(field driver_ns copy_ns)" "$with_copy 0"
}

test_plain_requests_mix_in_and_never_queue() {
    write_trace 'alloc 2 1000;buffer 1 4 100;access 1 write 0:50;free 2;free 1;alloc 1 30'
    exits 0 allocsim replay a.trace --lookahead none --check --json
    equal "$(field allocs backing_allocations peak_requested | sort -u)" '3 1 1200'
    exits 0 allocsim replay a.trace --check --json
    equal "$(field allocs backing_allocations peak_requested | sort -u)" '3 1 1000'
}

test_a_refused_backing_ends_its_buffer() {
    write_trace 'buffer 5 1MiB 100;access 5 write 0:20;access 5 write 90:100;access 5 read 0:50
        alloc 1 64MiB;free 1;access 5 write 60:62;free 5'
    exits 0 allocsim replay a.trace --lookahead none --capacity 64MiB -p direct -p caching --check --json
    equal "$(field allocs failures first_failure "${TOTALS[@]}" | sort -u)" '3 1 5 2 31457280 67108864 0'
    exits 0 allocsim replay a.trace --lookahead none --refuse-call 1 --check --json
    exits 1 allocsim replay a.trace --lookahead none --capacity 64MiB -p direct --must-fit
}

test_the_warning_comes_once_at_the_tenth_backing() {
    write_trace "buffer 3 4 100$(printf ';access 3 write 0:%d' {1..9})"
    exits 0 allocsim replay a.trace --lookahead none
    equal "$(cat err)" ''
    printf 'access 3 write 0:%d\n' {10..30} >>a.trace
    exits 0 allocsim replay a.trace --lookahead none
    equal "$(wc -l <err)" 1 "the number of warnings"
    contains err 'buffer 3 is allocated too often'
    exits 0 allocsim replay a.trace
    equal "$(cat err)" ''
}

test_the_chain_is_found_where_each_task_reads_what_all_before_it_wrote() {
    seq 0 29999 | awk 'BEGIN { print "buffer 1 4 30000" }
        { print "access 1 read 0:" $1, "write", $1 ":" $1 + 1 }' >a.trace
    exits 0 allocsim replay a.trace -p direct --json
    equal "$(field longest_chain)" 30000
}

test_converting_loses_nothing() {
    exits 0 allocsim convert "$VECTORS/buffers/random_mix.trace" again.trace
    exits 0 allocsim info "$VECTORS/buffers/random_mix.trace" again.trace --json
    equal "$(field trace_hash | sort -u | wc -l)" 1 "the number of hashes"
    write_trace 'BUFFER 1 1KiB 8 X 8 # a grid;Access 1 Read 0 : 2 , 0:2 3:3,0:1 write 4:5,4:5 time=7;expect 1 0:8,0:1'
    exits 0 allocsim convert a.trace b.trace
    equal "$(tail -n +2 b.trace | paste -sd';')" \
        'buffer 1 1024 8x8;access 1 read 0:2,0:2 3:3,0:1 write 4:5,4:5 time=7;expect 1 0:8,0:1'
}

test_bad_lines_are_named() {
    local line cause
    while IFS='|' read -r line cause; do
        write_trace "buffer 1 4 10x10;alloc 2 8;$line"
        refuses "$cause" allocsim replay a.trace
        contains err 'line 3'
    done <<'END'
access 1 read 5:4,0:1|is reversed
expect 1 0:1,0:11|out of range
access 1 read 11:11,0:1|out of range
access 1 read -1:4,0:1|unexpected '-1:4,0:1'
access 1 read 0:1|one range for each dimension
access 1 read 0:1,0:1,0:1|one range for each dimension
access 1 0:1,0:1|read, write or readwrite
access 1 read 0:1,0:1 write|ends too soon
expect 1 read 0:1,0:1|unexpected 'read'
access 9 read 0:1,0:1|unknown buffer 9
access 2 read 0:1|unknown buffer 2
buffer 2 4 10|already in use
alloc 1 4|already in use
defer 1|cannot be deferred
buffer 3 0 10|at least 1 byte
buffer 3 1 2x2x2x2|at most 3 dimensions
buffer 3 1 4294967296x4294967296|overflows
buffer 3 2 9223372036854775808|overflows
END
}

test_the_largest_buffer_is_refused_and_its_parts_are_served() {
    write_trace 'buffer 1 1 18446744073709551615;access 1 write 18446744073709551605:18446744073709551610
        access 1 read 18446744073709551600:18446744073709551615;access 1 read 0:18446744073709551615'
    exits 0 allocsim replay a.trace --lookahead none -p direct -p caching -p block --check --json
    equal "$(field failures "${TOTALS[@]}" | sort -u)" '1 2 20 20 5'
}

run_tests
