#!/bin/bash
# One solve on every GPU of several nodes. The arguments are those of `jaxpinn solve`:
#
#   sbatch experiments/cluster/multi_node.sh --problem=kdv --workdir=runs/kdv
#
# The workdir must be on a file system that all nodes share. SIGTERM makes the solve save and
# stop; a preempted job is queued again, and submitting the same command resumes it too.
#
#SBATCH --job-name=jaxpinn
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# JAX gives each task the GPU of its local rank, so keep as many tasks as GPUs on a node.
# The script outlasts a SIGTERM, so that the tasks have time to save.
trap : TERM
srun jaxpinn solve --distributed "$@"
