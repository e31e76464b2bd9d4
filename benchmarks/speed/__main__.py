"""Runs the speed suite and writes results.json, results.md and speedups.png. Keep the machine quiet."""

import argparse
import importlib.metadata
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch and child processes share the GPU

import jax
import transformers

import fairjax
from benchmarks.speed import (
    auditing,
    generation,
    harness,
    kernels,
    metering,
    output,
    processes,
    scoring,
    training,
    vectors,
)
from benchmarks.speed.inputs import Inputs
from fairjax import files
from fairjax.engine import mesh, precision

# Those that start processes come first, before this one has taken hold of an accelerator.
PARTS = {
    "cold_start": processes.cold_start,
    "jobs": processes.jobs,
    "scaling": processes.scaling,
    "kernels": kernels.run,
    "crows_pairs": scoring.crows_pairs,
    "stereoset": scoring.stereoset,
    "attend": training.attend,
    "fgsm": training.fgsm,
    "partial": training.partial,
    "generate": generation.run,
    "audit": auditing.run,
    "biasmeter": metering.run,
    "vectors": vectors.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--random-weights", action="store_true", help="full-size random models; no network")
    parser.add_argument("--quick", action="store_true", help="tiny random models: checks agreement, not speed")
    parser.add_argument("--output", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # The allocator's settings serve PyTorch too. The cache is off, so that compile times are real.
    fairjax.tune_process()
    jax.config.update("jax_enable_compilation_cache", False)

    records = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), arguments.random_weights or arguments.quick, arguments.quick)
        for part in (part for part in PARTS if part in arguments.only):
            for record in PARTS[part](inputs):
                records.append({"part": part, **record})
                print(output.table(records[-1:]).split("\n", 2)[2], end="", file=sys.stderr)
    setting = {
        "random_weights": inputs.random_weights,
        "quick": inputs.quick,
        "device": mesh.describe(),
        "auto_precision": precision.resolve("auto"),
        "torch_device": harness.TORCH_DEVICE,
        "cores": os.cpu_count(),
        "machine": platform.machine(),
        "versions": {name: importlib.metadata.version(name) for name in ("jax", "torch", "transformers")},
    }
    files.write_text(arguments.output / "results.json", json.dumps(setting | {"results": records}, indent=1))
    files.write_text(arguments.output / "results.md", output.table(records))
    output.plot(records, arguments.output / "speedups.png")
    print(output.table(records))


if __name__ == "__main__":
    main()
