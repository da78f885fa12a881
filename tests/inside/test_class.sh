#!/bin/bash
# The allocator class against a real PyTorch, with no GPU. `make test-inside` builds CLASS_CASES.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/../cli/harness.sh"

# under CASE [POLICY...]
under() {
    local name=$1 policy
    shift
    [ -x "${CLASS_CASES:-}" ] || skip "no PyTorch: it comes through micromamba"
    [ $# -gt 0 ] || set -- paged caching caching:expandable_segments:True tlsf
    for policy; do
        "$CLASS_CASES" "$policy" "$name"
    done
}

test_statistics_equal_pytorchs() {
    under statistics_equal_pytorchs caching
}

test_snapshots_add_up() {
    under snapshots_add_up
    under snapshots_add_up paged:slack=0 direct
}

test_graphs_are_captured() {
    under graphs_are_captured
}

test_pools_are_checkpointed() {
    under pools_are_checkpointed
}

test_pools_live_beside_the_policy() {
    under pools_live_beside_the_policy
}

test_pools_reuse_what_another_stream_used() {
    under pools_reuse_what_another_stream_used paged
}

test_checkpoints_outlive_another_streams_use() {
    under checkpoints_outlive_another_streams_use paged
}

test_tensors_are_collected_while_another_thread_counts() {
    under tensors_are_collected_while_another_thread_counts tlsf
}

test_gradients_outlast_the_optimizer() {
    under gradients_outlast_the_optimizer paged caching tlsf
}

test_gradients_stay_mapped_for_the_optimizer() {
    under gradients_stay_mapped_for_the_optimizer paged caching tlsf
}

test_refusals_give_the_figures() {
    under refusals_give_the_figures paged caching tlsf
}

test_a_pools_snapshot_has_only_the_pool() {
    under a_pools_snapshot_has_only_the_pool paged
}

test_a_peer_is_opened_before_it_allocates() {
    under a_peer_is_opened_before_it_allocates paged
}

test_both_share_one_limit() {
    under both_share_one_limit
}

test_other_callers_are_served() {
    under other_callers_are_served paged caching tlsf "$BUILD/examples/bump.so:arena=2MiB"
}

test_mapped_pages_stay_in_the_process() {
    under mapped_pages_stay_in_the_process paged
}

test_another_gpus_stream_holds_a_tensor() {
    under another_gpus_stream_holds_a_tensor
}

test_threads_share_it_all() {
    under threads_share_it_all
}

run_tests
