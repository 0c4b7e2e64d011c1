#!/bin/bash
# One `fit` or `test` on several GPUs, which requeues itself until it is finished:
#
#   sbatch cluster/job.sbatch fit -c recipes/cgnc -c data/imagenet --data.root $DATA --run_dir runs/cgnc
#
# Submit it with Blindside's environment active, after `blindside download`. Change the sizes here or
# on sbatch's command line, and keep one task for each GPU. A `fit` shares its batch among the GPUs, and
# recipes/cgnc has only 20 images to share.
#SBATCH --job-name=blindside
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# Ends the loop of a job whose time limit is too short to get anything done.
max_restarts=50

export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}

# Preemption and scancel send SIGTERM to this script too. It has to outlive the tasks while they save.
trap : TERM
# The first task to stop must not take the others with it, nor a crashed one leave them waiting for long.
# In a run that goes well, no task exits before the weights or the results are written.
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=300 \
    blindside "$1" -c trainer/slurm "${@:2}"
status=$?

# 138 is a stop on the time limit's warning. After SIGTERM (143), SLURM itself requeues a preempted job,
# and a cancelled one should stay cancelled.
if ((status == 138 && ${SLURM_RESTART_COUNT:-0} < max_restarts)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
