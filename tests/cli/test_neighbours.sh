#!/bin/bash
# allocsim among other programs and files: it costs its user neither a file nor a silent wait.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

RUDE_PLUGIN=$BUILD/tests/plugins/rude.so

small_traces() {
    printf 'alloc 1 1MiB\nfree 1\n' >a.trace
    printf 'alloc 1 2MiB\nfree 1\n' >b.trace
}

test_convert_spares_a_second_snapshot() {
    cp "$SAMPLES/cuda_graphs.pickle.xz" rank0.pickle.xz
    cp rank0.pickle.xz rank1.pickle.xz
    refuses 'rank1.pickle.xz: cannot write over a file that is not a text trace' \
        allocsim convert rank*.pickle.xz
    cmp rank0.pickle.xz rank1.pickle.xz
    exits 0 allocsim convert rank*.pickle.xz --force
    exits 0 allocsim info rank1.pickle.xz --json
    equal "$(field format)" text
}

test_no_command_replaces_another_format() {
    small_traces
    local name command
    while read -r name command; do
        echo 'Dear diary' >"$name"
        # shellcheck disable=SC2086
        refuses '--force' allocsim $command "$name"
        equal "$(cat "$name")" 'Dear diary' "$name after $command"
    done <<-END
		x.trace convert a.trace
		x.csv convert a.trace
		x.trace generate random -o
		x.csv plan a.trace -o
		x.svg plan a.trace --plot
		x.csv replay a.trace -p direct --placements
		x.trace shrink a.trace -p direct --capacity 1MiB --must-fit -o
		x.trace record true -o
		x.profile calibrate -o
	END
}

test_a_file_that_only_resembles_the_format_is_spared() {
    small_traces
    printf '%s\n' 'Notes (private) of 3 May 2026' 'Buy milk' '' >notes.txt
    refuses '--force' allocsim explain a.trace --folded notes.txt
    printf '<!doctype html>\n<title>My notes on allocsim</title>\n' >notes.html
    refuses '--force' allocsim view a.trace -o notes.html
    seq -f 'alloc %g 512' 100000 >long.trace
    zip -q both.zip long.trace b.trace
    refuses '--force' allocsim convert a.trace both.zip
    mkdir gnuplot
    echo 'plot sin(x)' >gnuplot/latency.gp
    allocsim replay a.trace -p direct --db a.db >/dev/null
    refuses 'latency.gp: cannot write over' allocsim report a.db -o .
}

test_two_outputs_are_not_one_file_by_another_spelling() {
    small_traces
    refuses 'same file' allocsim replay a.trace -p direct --db ./new.db --placements new.db
    refuses 'same file' allocsim plan a.trace -o "$PWD/new.svg" --plot new.svg
}

# The input is missing too, and would be the complaint if it were read first.
test_an_output_that_cannot_be_written_is_noticed_before_the_work() {
    local command
    mkdir folder.svg
    while read -r -a command; do
        refuses 'cannot write: No such file' allocsim "${command[@]}" absent/x.svg
        refuses 'cannot write: Is a directory' allocsim "${command[@]}" folder.svg --force
    done <<-END
		convert none
		generate none -o
		explain none --folded
		plan none --plot
		replay none -p direct --placements
		scale 1=none 2=none --to 3 -o
		shrink none -p direct -o
	END
    refuses 'cannot run gnuplot' env PATH=/none "$BUILD/allocsim" plan none --plot x.svg
}

test_a_command_replaces_its_own_format() {
    small_traces
    for _ in first again; do
        exits 0 allocsim convert a.trace x.trace.zst
        exits 0 allocsim convert a.trace x.trace.zip
        exits 0 allocsim explain a.trace --folded x.folded
        exits 0 allocsim plan a.trace -o x.csv --plot x.svg
        exits 0 allocsim replay a.trace -p direct --placements places.csv
    done
    exits 0 allocsim convert a.trace b.trace
    refuses 'not a MiniMalloc CSV' allocsim plan a.trace -o places.csv
}

# Until the file `hold` is closed, another program has a query open.
hold_a_query() {
    mkfifo hold
    sqlite3 a.db <hold >held &
    exec 3>hold
    echo 'BEGIN; SELECT count(*) FROM runs;' >&3
    wait_for test -s held
}

test_a_wait_for_the_database_is_named_and_ends_with_the_query() {
    small_traces
    allocsim replay a.trace -p direct --db a.db >/dev/null
    hold_a_query
    allocsim replay a.trace b.trace -p tlsf -j 2 --db a.db >out 2>err 3>&- &
    wait_for grep -q 'a.db: waiting for another program' err
    exec 3>&-
    wait $!
    equal "$(sqlite3 a.db 'SELECT count(*) FROM runs')" 3 'the number of runs'
}

test_one_ctrl_c_ends_a_wait_for_the_database() {
    small_traces
    allocsim replay a.trace -p direct --db a.db >/dev/null
    hold_a_query
    env --default-signal=INT allocsim replay b.trace -p direct --db a.db >out 2>err 3>&- &
    local job=$! status=0
    wait_for grep -q 'waiting for another program' err
    kill -INT $job
    wait $job || status=$?
    exec 3>&-
    equal "$(kill -l $status)" INT 'the signal that ended it'
    contains err 'interrupted after 0 of 1 runs'
}

# Permissions do not bind root.
as_user() {
    if [ "$(id -u)" -eq 0 ]; then
        setpriv --bounding-set -dac_override "$@"
    else
        "$@"
    fi
}

test_a_read_only_file_is_replaced_only_by_force() {
    small_traces
    chmod a-w b.trace
    as_user true 2>/dev/null || skip 'cannot give up the rights of root'
    refuses 'read-only file; --force' as_user allocsim convert a.trace b.trace
    exits 0 as_user allocsim convert a.trace b.trace --force
}

test_an_unwritable_database_is_noticed_before_any_run() {
    small_traces
    mkdir kept
    allocsim replay a.trace -p direct --db kept/a.db >/dev/null
    chmod a-w kept
    trap 'chmod u+w kept' EXIT
    as_user true 2>/dev/null || skip 'cannot give up the rights of root'
    export RUDE=print
    refuses 'kept/new.db: cannot write in its folder: Permission denied' \
        as_user allocsim replay a.trace -p direct --db kept/new.db
    exits 2 as_user allocsim replay a.trace -p "$RUDE_PLUGIN" --db kept/a.db
    contains err 'kept/a.db: cannot write in its folder'
    grep -q created err && fail 'a run was made'
    exits 0 as_user allocsim replay a.trace -p direct --db kept/a.db
    contains err 'already in'
}

test_a_closed_pipe_is_no_crash() {
    allocsim explain "$SAMPLES/gpt2_midrun.pickle.xz" --blocks 2>err | head -1 >out
    equal "$(cat err)" '' 'the complaints'
    contains out 'No request failed'
    seq -f 'alloc %g 512' 20000 >many.trace
    allocsim replay many.trace -p tlsf --placements - 2>err | head -1 >out
    equal "$(cat out err)" 'id,segment,offset,size'
}

test_a_slow_reader_of_placements_is_no_hang() {
    seq -f 'alloc %g 512' 20000 >many.trace
    allocsim replay many.trace -p "$BUILD/examples/bump.so" --placements - --timeout 0.5 |
        { sleep 1 && cat >out; }
    equal "${PIPESTATUS[0]} $(grep -c ',512$' out)" '0 20000'
}

test_load_time_code_cannot_take_the_command_down() {
    small_traces
    local command
    for command in 'replay --check' explain fit shrink; do
        # shellcheck disable=SC2086
        RUDE=exit-on-load exits 1 allocsim $command a.trace -p "$RUDE_PLUGIN"
        contains err 'while loading: crash: the process exited with status 0'
    done
    RUDE=crash-on-load exits 1 allocsim policies "$RUDE_PLUGIN"
    contains err 'while loading: crash: Aborted'
    RUDE=hang-on-load exits 1 allocsim replay a.trace -p "$RUDE_PLUGIN" --timeout 0.3
    contains err 'while loading: hang'
}

is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

children_are_gone() {
    local child
    while read -r child; do
        wait_for is_gone "$child"
    done <children
}

test_what_a_plugin_forks_ends_with_its_run() {
    small_traces
    RUDE=fork exits 0 allocsim replay a.trace -p "$RUDE_PLUGIN"
    children_are_gone
    RUDE=fork-and-hang exits 1 allocsim replay a.trace -p "$RUDE_PLUGIN" --timeout 1
    contains err 'hang: no progress'
    children_are_gone
    RUDE=close-and-hang exits 1 allocsim replay a.trace -p "$RUDE_PLUGIN"
}

test_what_a_plugin_forks_ends_with_a_command_that_is_killed() {
    small_traces
    RUDE=fork-and-hang "$BUILD/allocsim" explain a.trace -p "$RUDE_PLUGIN" &
    wait_for test -s children
    kill $!
    children_are_gone
}

# A background job ignores it until there is something to keep.
ctrl_c_is_heard() {
    kill -INT "$1" 2>/dev/null
    test -s err
}

test_ctrl_c_keeps_what_shrink_has_found() {
    seq -f 'alloc %g 2MiB' 3000 >long.trace
    "$BUILD/allocsim" shrink long.trace -p direct --capacity 4GiB --must-fit >out 2>err &
    wait_for ctrl_c_is_heard $!
    wait $!
    contains err 'interrupted; this is the shortest so far'
    exits 1 allocsim replay shrunk.trace -p direct --capacity 4GiB --must-fit
}

test_what_a_plugin_prints_goes_to_standard_error() {
    small_traces
    RUDE=print exits 0 allocsim replay a.trace -p "$RUDE_PLUGIN" --json
    equal "$(field policy_name)" rude
    contains err loaded
    contains err created
}

run_tests
