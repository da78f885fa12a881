#!/bin/bash
# Resize copies on a real driver. Source it after policies.sh.

# buffers_keep_their_contents DEVICE POLICY...: Celerity's traces as one, among plain requests.
buffers_keep_their_contents() {
    local device=$1 names='append_expect|random_mix|stencil_halo|tiles_joined' policy copied
    shift
    # Vulkan's validation layer compares every two rows of a copy, and would take 16 s for this one.
    [ -n "${VK_INSTANCE_LAYERS:-}" ] || names+='|bricks_3d'
    awk -v names="($names)[.]trace" 'FILENAME !~ names { next } FNR == 1 { first += 100; next }
        $1 == "step" { print "alloc", 1000 + NR, 1 + NR * 997 % 9000 }
        $2 ~ /^[0-9]+$/ { $2 += first } 1' "$VECTORS"/buffers/*.trace >buffers.trace
    copied=$(awk -v names="$names" '$1 ~ names && $2 == "none" { sum += $6 } END { print sum }' \
        "$VECTORS/buffers/cases.tsv")
    for policy; do
        exits 0 allocsim replay buffers.trace --device "$device" -p "$policy" --lookahead none \
            --check --must-fit --json
        ! grep -v '^{"' out || fail "$policy: the driver or a layer printed the above"
        equal "$(value resize_bytes_copied)" "$copied" "what $policy copied"
    done
}
