#!/bin/bash
# Trains on one MPI rank for each task:  sbatch train.sbatch DATA... [options]
# The data and the working folder must be on a file system that all nodes share.
#SBATCH --job-name=laconic
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
#SBATCH --requeue

# One task for each node, with all its cores, sends least:  sbatch -N 4 --ntasks-per-node=1 -c 32 ...
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

# A requeued job keeps its number, and so carries on from its checkpoint.
srun --mpi=pmix --kill-on-bad-exit laconic train "$@" --checkpoint "checkpoint-$SLURM_JOB_ID"
