#!/usr/bin/env bash
# Copies the checkout's last commit to every host of a TPU slice and runs a config on all of them.
# The hosts need Python 3.11 or later (name it in TPU_PYTHON), and the workdir must be a mount they share.
#   launch/tpu.sh NAME ZONE attend_bert --workdir=/mnt/shared/attend
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: $0 NAME ZONE JOB --workdir=..." >&2
  exit 2
fi
name=$1 zone=$2
shift 2
archive=$(mktemp)
trap 'rm -f "$archive"' EXIT
git -C "$(dirname "$0")/.." archive --output="$archive" HEAD
gcloud compute tpus tpu-vm scp "$archive" "$name:fairjax.tar" --zone="$zone" --worker=all
launch=$(printf '%q ' env "PYTHON=${TPU_PYTHON:-python3}" FAIRJAX_EXTRAS=tpu FAIRJAX_COORDINATOR=auto scripts/run "$@")
gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all \
  --command="mkdir -p fairjax && tar -xf fairjax.tar -C fairjax && cd fairjax && $launch"
