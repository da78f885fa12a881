#!/bin/bash
# A snapshot of a job that ran under one of allocsim's policies.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"

# 2 MiB were there before the history, and the tensor is stitched: no segment was mapped for it.
write_snapshot() {
    jq -n '1048576 as $m | {
        allocator_settings: {PYTORCH_CUDA_ALLOC_CONF: "backend:allocsim,policy:paged"},
        segments: [
            {address: (64 * $m), total_size: (3 * $m), is_expandable: true,
             blocks: [{size: $m, requested_size: 1000, state: "active_allocated"},
                      {size: (2 * $m), requested_size: 0, state: "inactive"}]},
            {address: (512 * $m), total_size: (5 * $m), is_expandable: true,
             blocks: [{size: (5 * $m), requested_size: (5 * $m), state: "active_allocated"}]}],
        device_traces: [[
            {action: "segment_map", addr: (66 * $m), size: (10 * $m), stream: 0},
            {action: "alloc", addr: (512 * $m), size: (5 * $m), stream: 0},
            {action: "segment_unmap", addr: (72 * $m), size: (4 * $m), stream: 0}]]}' >job.json
}

test_its_requests_and_reserve_are_read_but_no_segments() {
    write_snapshot
    exits 0 allocsim convert job.json job.trace
    contains err "the job ran under allocsim's policy paged"
    equal "$(sed -n 's/^#: reserved //p' job.trace | xargs)" "2097152 12582912 8388608"
    exits 0 allocsim info --json job.json
    equal "$(field allocs start_requested peak_requested)" "1 1000 5243880"
}

test_it_is_not_held_to_pytorchs_rules() {
    write_snapshot
    exits 0 allocsim explain job.json
    lacks Doubtful
    exits 0 allocsim tune job.json
    lacks backend:allocsim
    contains err "PyTorch's settings help only without that policy"
}

run_tests
