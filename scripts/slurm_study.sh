#!/bin/sh
# Run a study on a Slurm cluster, from the environment in which jaxrank1 is installed:
#
#     sbatch scripts/slurm_study.sh study.toml --out results
#
# JAX gives each task one GPU, so keep the two numbers per node equal. Options to sbatch override
# the lines below. A job that is pre-empted is queued again, and carries on where it stopped.
#
#SBATCH --job-name=jaxrank1
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=2G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

exec srun --kill-on-bad-exit=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    jaxrank1 study "$@" --distributed
