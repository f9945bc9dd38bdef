#!/bin/bash
# One solve for each task of an array: a seed, or a method and a seed. The first argument is the
# folder for the workdirs, and the others are those of `jaxpinn solve`:
#
#   sbatch --array=0-29 experiments/cluster/job_array.sh runs/kdv --problem=kdv
#   METHODS="vanilla ced_rard" sbatch --array=0-59 experiments/cluster/job_array.sh runs/kdv \
#       --problem=kdv --recipe=paper
#
# The tasks take the methods in turn, so the second command runs 30 seeds of each. A preempted
# task is queued again, and submitting the same command resumes every task.
#
#SBATCH --job-name=jaxpinn
#SBATCH --array=0-4
#SBATCH --ntasks=1
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [[ $# -lt 2 || $1 == -* ]]; then
    echo "Usage: sbatch [--array=0-N] job_array.sh FOLDER --problem=NAME [--flag=value]..." >&2
    exit 2
fi
folder=$1
shift

seed=${SLURM_ARRAY_TASK_ID:?submit this script with sbatch}
read -r -a methods <<<"${METHODS:-}"
if ((${#methods[@]})); then
    method=${methods[seed % ${#methods[@]}]}
    seed=$((seed / ${#methods[@]}))
    folder=$folder/$method
    set -- "$@" "--method=$method"
fi

# The script outlasts a SIGTERM, so that the solve has time to save.
trap : TERM
srun jaxpinn solve "$@" "--seed=$seed" "--workdir=$folder/seed_$seed"
