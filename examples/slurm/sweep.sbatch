#!/bin/bash
#SBATCH --job-name=allocsim-sweep
#
# One shard of a sweep for each task of a job array:
#
#   sbatch --wait --array=0-15 --cpus-per-task=8 sweep.sbatch shards traces/* -p caching -p tlsf
#   allocsim merge all.db shards/*.db
#
# Each task has a database of its own, since locks on a network file system cannot be trusted.
# Submitting it again makes only the runs that are missing. To repeat some tasks alone, such as
# --array=3,7, export SHARDS=16.
set -eu
folder=${1:?usage: sbatch --array=0-N sweep.sbatch FOLDER REPLAY_ARGUMENT...}
shift
shard=${SLURM_ARRAY_TASK_ID:?submit it with --array=0-N}

mkdir -p "$folder"
exec "${ALLOCSIM:-allocsim}" replay --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --shard "$shard/${SHARDS:-$((SLURM_ARRAY_TASK_MAX + 1))}" --db "$folder/$shard.db" "$@"
