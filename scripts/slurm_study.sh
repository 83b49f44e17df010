#!/bin/sh
# Run a study on a Slurm cluster, from the environment in which jaxrank1 is installed:
#
#     sbatch scripts/slurm_study.sh study.toml --out results
#
# Options to sbatch override the lines below. However the job ends, the same command carries on
# where it stopped. --requeue only allows Slurm to do that itself: it does so after a pre-emption
# if the site's PreemptMode is REQUEUE, and not at the time limit. For a study that needs several
# turns, submit it several times with --job-name=NAME --dependency=singleton.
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
