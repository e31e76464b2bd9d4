"""Runs the speed suite and writes results.json, results.md and speedups.png. Keep the machine quiet."""

import argparse
import functools
import gc
import importlib.metadata
import json
import math
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch and child processes share the GPU

import jax
import transformers

import fairjax
from benchmarks.speed import (
    auditing,
    decoders,
    experts,
    families,
    few_shot,
    generation,
    harness,
    kernels,
    large,
    metering,
    output,
    patching,
    processes,
    revisions,
    scoring,
    searching,
    tasks,
    training,
    vectors,
)
from benchmarks.speed.inputs import Inputs
from fairjax import files
from fairjax.engine import mesh, precision
from fairjax.kernels import hardware

# Those that start processes come first, and then the large model, while memory is still empty.
PARTS = {
    "cold_start": processes.cold_start,
    "jobs": processes.jobs,
    "scaling": processes.scaling,
    "whole_attend": functools.partial(revisions.compare, preset="attend_bert"),
    "whole_repair": functools.partial(revisions.compare, preset="repair"),
    "whole_suite": processes.suite,
    "whole_bbq": tasks.whole_bbq,
    "search": searching.run,
    "memory": large.memory,
    "8b": large.eight_billion,
    "crows_pairs": scoring.crows_pairs,
    "kernels": kernels.run,
    "multiple_choice": decoders.multiple_choice,
    "chat": decoders.generate,
    "tasks": tasks.against_lm_eval,
    "few_shot": few_shot.run,
    "experts": experts.run,
    "requests": tasks.concurrent_requests,
    "attend": training.attend,
    "stereoset": scoring.stereoset,
    "fgsm": training.fgsm,
    "partial": training.partial,
    "generate": generation.run,
    "audit": auditing.run,
    "biasmeter": metering.run,
    "patching": patching.run,
    "vectors": vectors.run,
    "families": families.run,
    "embeddings": families.embeddings,
}
# These time the host, for minutes.
_HOST_PARTS = "cold_start", "jobs", "scaling", "whole_bbq", "search", "memory", "requests"
# These run whole presets on real models, so they run only when `--only` names them.
PRESET_PARTS = "whole_attend", "whole_repair", "whole_suite"
_ACCELERATOR_MINUTES = 8  # leaves the last part two of the ten minutes that a run on a rented card should take


def _default_parts(arguments: argparse.Namespace, on_accelerator: bool) -> list[str]:
    parts = [part for part in PARTS if part not in PRESET_PARTS]
    if arguments.quick:
        return parts
    if on_accelerator and arguments.random_weights:
        return [part for part in parts if part not in _HOST_PARTS]
    return [part for part in parts if part != "8b" or on_accelerator]


def _write(folder: Path, inputs: Inputs, records: list[harness.Record], skipped: list[str], failed: list[str]) -> None:
    setting = {
        "random_weights": inputs.random_weights,
        "quick": inputs.quick,
        "device": mesh.describe(),
        "auto_precision": precision.resolve("auto"),
        "torch_device": harness.TORCH_DEVICE,
        "cores": os.cpu_count(),
        "machine": platform.machine(),
        "versions": {name: importlib.metadata.version(name) for name in ("jax", "torch", "transformers")},
        "skipped_for_time": skipped,
        "failed": failed,
    }
    files.write_text(folder / "results.json", json.dumps(setting | {"results": records}, indent=1))
    files.write_text(folder / "results.md", output.table(records))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the parts to run, in this order")
    parser.add_argument("--minutes", type=float, help="start no part after this time; 8 with random weights on a GPU")
    parser.add_argument("--random-weights", action="store_true", help="full-size random models; no network")
    parser.add_argument("--quick", action="store_true", help="tiny random models: checks agreement, not speed")
    parser.add_argument("--revision", default="HEAD", help="the git revision for whole_attend and whole_repair")
    parser.add_argument("--output", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # The allocator's settings serve PyTorch too. The cache is off, so that compile times are real.
    fairjax.tune_process()
    jax.config.update("jax_enable_compilation_cache", False)

    on_accelerator, start = hardware.accelerated(), time.monotonic()
    parts = list(dict.fromkeys(arguments.only or _default_parts(arguments, on_accelerator)))
    hurried = on_accelerator and arguments.random_weights and not arguments.only
    minutes = arguments.minutes or (_ACCELERATOR_MINUTES if hurried else math.inf)
    records: list[harness.Record] = []
    failed: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), arguments.random_weights or arguments.quick, arguments.quick, arguments.revision)
        while parts and time.monotonic() - start < 60 * minutes:
            part = parts.pop(0)
            try:
                for record in PARTS[part](inputs):
                    records.append({"part": part, **record})
                    print(output.table(records[-1:]).split("\n", 2)[2], end="", file=sys.stderr)
            except Exception:  # time on a rented machine should not be lost to one part
                traceback.print_exc()
                failed.append(part)
            _write(arguments.output, inputs, records, parts, failed)  # after each part, in case the run is killed
            gc.collect()
    if parts:
        print(f"Out of time. Run the rest with --only {' '.join(parts)}", file=sys.stderr)
    output.plot(records, arguments.output / "speedups.png")
    print(output.table(records))
    if failed:
        sys.exit(f"These parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
