#!/usr/bin/env bash
# Submit from the checkout, which must lie on a file system that all nodes share, as must the workdir.
# Ask for one task per GPU:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 launch/slurm.sh attend_bert
# A job that is pre-empted and requeued resumes from its last checkpoint.
#SBATCH --job-name=fairjax
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
cd "${SLURM_SUBMIT_DIR:?submit this script with sbatch}"
source scripts/environment
use_environment .venv "${FAIRJAX_EXTRAS-$(cuda_extra)}"
export FAIRJAX_COORDINATOR=auto
exec srun --kill-on-bad-exit=1 python -m fairjax.launch "$@"
