#!/bin/bash
#SBATCH --job-name=allocsim-fuzz
#
# One fuzzer, with a seed and a folder of its own, for each task of a job array:
#
#   sbatch --wait --array=0-15 --cpus-per-task=8 --time=70 fuzz.sbatch campaign mine.c --time 3600
#   ls campaign/*/*.trace
#
# A task that finds a fault fails, and leaves the trace in its folder. Submitted again, each task
# goes on from its corpus.
set -eu
folder=${1:?usage: sbatch --array=0-N fuzz.sbatch FOLDER FUZZ_ARGUMENT...}
shift
task=${SLURM_ARRAY_TASK_ID:?submit it with --array=0-N}

mkdir -p "$folder"
# A task's jobs take the seeds that follow its own.
exec "${ALLOCSIM:-allocsim}" fuzz --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --seed $((task * 1000 + 1)) --output "$folder/$task" "$@"
