#!/bin/bash
# Running every policy on a real driver. GPU hosts may lack jq, so JSON is read with sed.

# value KEY: that key of each JSON line in the file out, joined by spaces.
value() {
    sed -E "s/.*[{,]\"$1\":\"?([^,\"}]*).*/\\1/" out | paste -sd' '
}

all_policies() {
    allocsim policies --json | sed -E 's/^\{"name":"([^"]*)".*/\1/' | grep -vx 'recorded\|cuda-async' |
        sed 's/^rmm-pool$/&:initial=1MiB/' # half of a large card is more than Vulkan gives at once
    echo caching:expandable_segments:True
}

# passes_the_checks DEVICE TRACE...: each policy runs clean, or says that it needs to map pages.
passes_the_checks() {
    local device=$1 policy status
    shift
    for policy in $(all_policies); do
        status=0
        allocsim replay "$@" --device "$device" -p "$policy" --check --must-fit --json >out 2>err ||
            status=$?
        if [ "$device $status" = 'vulkan 2' ] && grep -q 'map' err; then
            continue
        fi
        [ $status -eq 0 ] || fail "$policy: exit status $status: $(cat err)"
        ! grep -v '^{"' out || fail "$policy: the driver or a layer printed the above"
    done
}

# Streams, deferred frees, odd sizes, a trim and memory kinds, in a few MiB.
mixed_trace() {
    local i
    for i in $(seq 0 49); do
        echo "alloc $i $((i * i * i * 7919 % 3000017 / (i % 10 * 40 + 1) + 1))" \
            "stream=$((i % 3)) kind=$((i % 7 / 6)) align=$((1 << i % 9))"
        [ "$i" -lt 20 ] || [ $((i % 4)) -ne 0 ] || echo "defer $((i - 17))"
        [ "$i" -lt 20 ] || echo "free $((i - 20))"
        [ "$i" -ne 35 ] || echo trim
    done
}
