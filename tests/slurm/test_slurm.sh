#!/bin/bash
# The job-array scripts on a real Slurm: one node, on loopback, with its own key and state.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/../cli/harness.sh"
# shellcheck source=tests/cli/store_support.sh
. "$ROOT/tests/cli/store_support.sh"

PATH=$PATH:/usr/sbin
daemons=()

stop_slurm() {
    kill "${daemons[@]}"
    wait "${daemons[@]}" || true
}

node_is_idle() {
    [ "$(sinfo -h -o %T 2>/dev/null)" = idle ]
}

start_slurm() {
    local state=$PWD/slurm node user
    command -v slurmctld >/dev/null || skip 'Slurm is not installed'
    [ "$(id -u)" -eq 0 ] || skip 'slurmd needs root'
    node=$(hostname -s) user=$(id -un)
    # The daemons listen on the address of the host's name.
    getent ahostsv4 "$(hostname)" | grep -qv '^127\.' && skip "$node is not a loopback address"

    mkdir "$state"
    mungekey --create --keyfile "$state/key"
    export SLURM_CONF=$state/slurm.conf
    cat >"$SLURM_CONF" <<EOF
ClusterName=allocsim-test
SlurmUser=$user
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state
SlurmdSpoolDir=$state
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=$(getent ahostsv4 "$(hostname)" | awk '{ print $1; exit }') CPUs=4
PartitionName=main Nodes=$node Default=YES State=UP
EOF
    trap stop_slurm EXIT
    munged --foreground --force --key-file "$state/key" --socket "$state/munge.socket" \
        --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" &
    daemons+=($!)
    wait_for test -S "$state/munge.socket"
    slurmctld -D &
    daemons+=($!)
    slurmd -D &
    daemons+=($!)
    wait_for node_is_idle
}

test_an_array_gives_the_rows_of_one_local_run() {
    start_slurm
    traces 3
    set -- 1.trace 2.trace 3.trace -p direct -p block --capacity '32MiB|1GiB'
    exits 0 allocsim replay "$@" --db local.db
    exits 0 timeout 300 sbatch --wait --array=0-3 "$ROOT/examples/slurm/sweep.sbatch" shards "$@"
    exits 0 allocsim merge all.db shards/*.db --json
    equal "$(field added | paste -sd ' ')" '3 3 3 3' 'the runs of each shard'
    cmp <(contents all.db) <(contents local.db)

    rm shards/2.db
    SHARDS=4 exits 0 timeout 300 sbatch --wait --array=1,2 "$ROOT/examples/slurm/sweep.sbatch" shards "$@"
    cat slurm-*_1.out | grep -q '3 of 3 runs were already'
    exits 0 allocsim merge again.db shards/*.db
    cmp <(contents again.db) <(contents local.db)
}

test_an_array_spreads_a_fuzzing_campaign() {
    start_slurm
    set -- timeout 300 sbatch --wait --array=0-1 "$ROOT/examples/slurm/fuzz.sbatch"
    exits 0 "$@" sound "$ROOT/examples/bump.c" --time 1 --json
    equal "$(cat slurm-*.out | jq -s 'map(select(.executions > 0)) | length')" 2 'tasks that fuzzed'

    exits 1 "$@" broken "$ROOT/tests/plugins/staged.c:act=crash" --time 30
    equal "$(dirname broken/*/*.trace | sort -u | paste -sd ' ')" 'broken/0 broken/1' 'the findings'
}

run_tests
