#!/bin/bash
# `record`, on the rigged driver.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/gpu/recording.sh
. "$ROOT/tests/gpu/recording.sh"

need_cuda() {
    export LD_LIBRARY_PATH=$BUILD/rig TMPDIR=$PWD/temporary
    mkdir temporary
}

test_each_process_and_gpu_has_a_trace() {
    need_cuda
    mkdir a.b
    # shellcheck disable=SC2016
    exits 5 allocsim record -o a.b/run.trace.zst --json -- \
        sh -c 'cd /; "$0" plain second-gpu >&2; "$0" mapped >&2; exit 5' "$BUILD/tests/driver_program"
    equal "$(field gpu allocs peak_requested | sort | paste -sd,)" '0 2 11240,0 2 2097159,1 1 11'
    equal "$(field trace | sed 's/pid[0-9]*/pidN/' | sort | paste -sd,)" \
        'a.b/run.pidN.gpu0.trace.zst,a.b/run.pidN.gpu1.trace.zst,a.b/run.trace.zst'
    exits 0 allocsim info a.b/run.trace.zst --json
    equal "$(field allocs ooms)" '2 1'
    equal "$(ls temporary)" ''
}

test_a_fatal_error_of_cupti_is_reported_and_the_trace_so_far_is_written() {
    need_cuda
    exits 2 record mapped stop-cupti ordered
    contains err 'CUPTI stopped after its fatal error 999'
    equal "$(events run.trace)" 'alloc 0 2097152;alloc 1 7;free 0'
}

# The rig is loaded under that name alone, and nothing called libcupti can be found by a search.
test_a_cupti_of_cuda_11_that_the_program_has_loaded_is_used() {
    need_cuda
    cp "$BUILD/rig/libcuda.so.1" libcupti-0a1b2c3d.so.11.8
    LD_LIBRARY_PATH='' exits 0 allocsim record -o run.trace -- \
        "$BUILD/tests/driver_program" "load=$PWD/libcupti-0a1b2c3d.so.11.8" mapped
    equal "$(events run.trace)" 'alloc 0 2097152;alloc 1 7;free 0'
}

test_a_signal_reaches_the_command_and_the_trace_is_written() {
    need_cuda
    exits 143 record mapped stop-parent
    contains run.trace 'alloc 1 7'
}

test_an_empty_recording_is_an_error() {
    need_cuda
    refuses 'never started CUDA' allocsim record -o run.trace -- true
    refuses 'allocated no device memory' record
    exits 1 allocsim record -o run.trace -- false
    contains err 'the recording is empty'
    equal "$(echo ./*trace*)" './*trace*'
}

test_cupti_that_cannot_be_had_is_an_error() {
    need_cuda
    CUDA_INJECTION64_PATH=other.so refuses 'already names other.so' record plain
    refuses 'cannot load CUPTI' \
        allocsim record -o run.trace --cupti /dev/null -- "$BUILD/tests/driver_program" plain
}

test_a_spool_that_cannot_grow_is_an_error() {
    need_cuda
    # shellcheck disable=SC2016
    refuses 'cannot write the spool' allocsim record -o run.trace -- \
        sh -c 'trap "" XFSZ; ulimit -f 8; exec "$0" threads' "$BUILD/tests/driver_program"
}

test_a_trace_that_meets_a_full_disk_is_kept_elsewhere() {
    need_cuda
    exits 2 allocsim record -o /dev/full -- "$BUILD/tests/driver_program" ordered
    contains err 'in place of /dev/full'
    exits 0 allocsim info --json temporary/*/run.trace.zst
    equal "$(field allocs)" 1
}

test_bad_usage_is_refused_before_the_command_runs() {
    need_cuda
    refuses '-o OUT' allocsim record -- touch ran
    refuses 'cannot write' allocsim record -o absent/run.trace -- touch ran
    refuses 'cannot run ./absent' allocsim record -o run.trace -- ./absent
    [ ! -e ran ] || fail "the command ran"
    equal "$(ls temporary)" ''
}

run_tests
