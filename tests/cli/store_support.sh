#!/bin/bash
# Sourced, after the harness, by the tests of the database and of what reads it.

export STAGED=$BUILD/tests/plugins/staged.so

# Two blocks of 1000 and 3000 bytes at the peak; a third comes after the first has gone.
small_trace() {
    printf '%s\n' 'alloc 1 1000' 'alloc 2 3000' 'free 1' 'alloc 3 500' 'free 2' >a.trace
}

# traces N: writes 1.trace to N.trace, all different.
traces() {
    for seed in $(seq "$1"); do
        allocsim generate random --events 200 --live 10 --seed "$seed" -o "$seed.trace" >/dev/null
    done
}

# ask DB SQL EXPECTED: rows are joined by spaces.
ask() {
    equal "$(sqlite3 "$1" "$2" | paste -sd ' ')" "$3" "$2"
}

# Every table of a database, without what depends on a clock.
contents() {
    local columns
    columns=$(sqlite3 "$1" "SELECT group_concat(name) FROM pragma_table_info('runs')
                            WHERE name NOT IN ('ns_per_op', 'p50_ns', 'p99_ns', 'max_ns')")
    sqlite3 "$1" "SELECT $columns FROM runs ORDER BY key; SELECT * FROM timeline;
                  SELECT * FROM requests; SELECT * FROM maps; SELECT * FROM map_tiles;
                  SELECT * FROM sites; SELECT DISTINCT key FROM latency"
}
