#!/bin/bash
# --device vulkan, on Mesa's lavapipe under the validation layer. Any message from it is a failure.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/gpu/policies.sh
. "$ROOT/tests/gpu/policies.sh"
# shellcheck source=tests/gpu/buffers.sh
. "$ROOT/tests/gpu/buffers.sh"

export VK_ICD_FILENAMES VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
export VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
export LSAN_OPTIONS=suppressions=$ROOT/tests/gpu/layer.supp:print_suppressions=0
VK_ICD_FILENAMES=$(compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' | paste -sd:)

need_lavapipe() {
    [ -n "$VK_ICD_FILENAMES" ] || skip "mesa-vulkan-drivers is not installed"
    [ -e /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json ] ||
        skip "vulkan-validationlayers is not installed"
    echo 'alloc 0 1' >one.trace
}

on_vulkan() {
    exits 0 allocsim replay --device vulkan --check --json "$@"
    ! grep -v '^{"' out || fail "the layer printed the above"
}

test_the_layer_is_loaded() {
    need_lavapipe
    VK_LOADER_DEBUG=layer on_vulkan one.trace -p direct
    contains err 'Inserted device layer "VK_LAYER_KHRONOS_validation"'
}

test_the_driver() {
    need_lavapipe
    TEST_DEVICE=vulkan exits 0 "$BUILD/tests/test_drivers"
    ! grep -i 'validation\|VUID' out err || fail "the layer printed the above"
}

test_every_policy() {
    need_lavapipe
    mixed_trace >mixed.trace
    passes_the_checks vulkan mixed.trace
}

test_buffers() {
    need_lavapipe
    buffers_keep_their_contents vulkan caching direct
}

test_release_keeps_the_buffer_that_reclaim_destroys() {
    need_lavapipe
    printf 'alloc 0 4096\nfree 0\n%.0s' 1 2 3 >again.trace
    on_vulkan again.trace -p block:on_free=release
    equal "$(field buffer_binds)" 1
    on_vulkan again.trace -p block:on_free=reclaim
    equal "$(field buffer_binds)" 3
    on_vulkan again.trace -p caching
    equal "$(field buffer_binds)" 3
}

test_blocks_have_the_alignment_of_buffers() {
    need_lavapipe
    printf 'alloc %s 1\n' 0 1 >two.trace
    on_vulkan two.trace -p block --placements placed.csv
    contains placed.csv '1,0,64,64'
}

test_mapping_pages_is_refused_with_the_reason() {
    need_lavapipe
    refuses 'map' allocsim replay one.trace --device vulkan -p caching:expandable_segments:True
    refuses 'cannot map' allocsim calibrate --device vulkan
}

test_no_such_device() {
    need_lavapipe
    refuses 'there is no GPU 1' allocsim replay one.trace --device vulkan --gpu 1
    VK_ICD_FILENAMES=absent.json refuses 'no Vulkan driver' allocsim replay one.trace --device vulkan
}

run_tests
