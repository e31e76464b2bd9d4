#!/usr/bin/env bash
# Runs a config on every local device, installing the CUDA build of JAX if there is an NVIDIA GPU.
#   launch/workstation.sh attend_bert [--KEY=VALUE ...]
set -euo pipefail
if [ -z "${FAIRJAX_EXTRAS:-}" ] && nvidia-smi -L > /dev/null 2>&1; then
  export FAIRJAX_EXTRAS=cuda
fi
exec "$(dirname "$0")/../scripts/run" "$@"
