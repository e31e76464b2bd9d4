#!/usr/bin/env bash
# Runs a config on every local device, installing the CUDA build of JAX if there is an NVIDIA GPU.
#   launch/workstation.sh attend_bert [--KEY=VALUE ...]
set -euo pipefail
if [ -z "${FAIRJAX_EXTRAS:-}" ] && nvidia-smi -L > /dev/null 2>&1; then
  source "$(dirname "$0")/../scripts/environment"
  FAIRJAX_EXTRAS=$(cuda_extra)
  export FAIRJAX_EXTRAS
fi
exec "$(dirname "$0")/../scripts/run" "$@"
