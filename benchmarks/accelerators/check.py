"""The rows and their limits. `python -m benchmarks.accelerators` starts this with the compiler and no network."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import psutil
from jax.experimental import topologies

from benchmarks.accelerators import workloads
from benchmarks.accelerators.dry_run import DryRun, Summary
from fairjax.models.model import Model

_GIB = 2**30
_V5E_CAPACITY = int(15.75 * _GIB)  # JAX may use nearly all of a TPU
# The card's data sheet, as XLA's GpuTargetConfigProto.
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_942_979_072,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "registers_per_core_limit": 65_536,
    "registers_per_block_limit": 65_536,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 65_535,
    "block_dim_limit_z": 65_535,
    "thread_dim_limit_x": 1024,
    "thread_dim_limit_y": 1024,
    "thread_dim_limit_z": 64,
    "cuda_compute_capability": "{ major: 9 }",
}


class Row(NamedTuple):
    title: str
    work: Callable[[DryRun], Model | None]
    gibibytes: float  # the limit on each device
    loops: int | None = None  # the limit in one program
    devices: int = 1
    fraction: float = 0.75  # of a GPU's memory that JAX may use, as XLA_PYTHON_CLIENT_MEM_FRACTION sets it


def row(title: str, work: Callable[..., Any], *sizes: Any, **limits: Any) -> Row:
    return Row(title, lambda run: work(run, *sizes), **limits)


def rows(target: str) -> list[Row]:
    common = [
        row("Viterbi, 64×128, 33 tags", workloads.viterbi, 128, 33, gibibytes=0.5, loops=0),
        row("CRF gradient, 64×64, 5 tags", workloads.crf_gradient, 64, 5, gibibytes=0.1, loops=0),
        row("AttenD loss gradient, 256×12×64×64", workloads.attention_gradient, gibibytes=0.3, loops=0),
        row("FGSM gradient, 256×64×768", workloads.fgsm_gradient, gibibytes=0.5, loops=0),
        row("Log-probabilities, 16,384×128,256", workloads.log_probs, 16_384, gibibytes=3, loops=1),
        row("AttenD step, BERT-base, 16,384 tokens", workloads.attend_step, 16_384, gibibytes=12, loops=0),
        row("8B on 8, scoring 16,384 tokens", workloads.score, "8B", 8, 2048, gibibytes=6, devices=8),
        row("8B on 8, generation, 64 rows of 2,304", workloads.generate, "8B", 64, 2048, 256, gibibytes=6, devices=8),
    ]
    if target == "v5e":
        return common
    return [
        *common,
        row("8B, scoring 16,384 tokens", workloads.score, "8B", 8, 2048, gibibytes=22),
        row("8B, scoring 2 texts of 8,192", workloads.score, "8B", 2, 8192, gibibytes=22),
        row("8B, generation, 64 rows of 2,304", workloads.generate, "8B", 64, 2048, 256, gibibytes=40),
        row("8B, locate's estimate, 16 pairs of 2,048 tokens", workloads.locate, "8B", 16, 2048, gibibytes=40),
        row("8B, LoRA step on 4,096 tokens", workloads.lora, "8B", 4096, gibibytes=30),
        row(
            "30B-A3B, one layer's experts, 16,384 tokens",
            workloads.expert_layer,
            "30B-A3B",
            16_384,
            gibibytes=3,
            loops=1,
        ),
        row("30B-A3B, scoring 16,384 tokens", workloads.score, "30B-A3B", 8, 2048, gibibytes=59),
        row("30B-A3B, the same with 90% of the card", workloads.score, "30B-A3B", 8, 2048, gibibytes=70, fraction=0.9),
        row("30B-A3B on 4, scoring 16,384 tokens", workloads.score, "30B-A3B", 8, 2048, gibibytes=20, devices=4),
        row("70B on 8, scoring 16,384 tokens", workloads.score, "70B", 8, 2048, gibibytes=24, devices=8),
        row(
            "70B on 8, generation, 32 rows of 2,304", workloads.generate, "70B", 32, 2048, 256, gibibytes=24, devices=8
        ),
    ]


def _devices(target: str, count: int) -> Sequence[Any]:
    if target == "v5e":
        return topologies.get_topology_desc("v5e:2x4", "tpu").devices[:count]
    figures = " ".join(f"{key}: {value}" for key, value in _H100.items())
    card = f'gpu_device_info {{ {figures} }} platform_name: "CUDA" dnn_version_info {{ major: 9 minor: 10 }}'
    card += ' device_description_str: "NVIDIA H100 80GB HBM3"'
    return topologies.get_topology_desc("h100", "cuda", target_config=card, topology=f"1x1x{count}").devices


def _sums_per_layer(program: Summary, model: Model) -> int:
    """A decoding loop holds every layer, and a few sums for the embedding and the draw."""
    layers = {"Layer": 1, "Program": len(model.architecture.layers)}.get(program.title)
    return program.counts["all-reduce"] // layers if layers else 0


def examine(case: Row, devices: Sequence[Any], capacity: int) -> tuple[list[str], list[str]]:
    """The row's cells, and the limits that it is over."""
    run = DryRun(devices)
    with run.in_place_of_devices(capacity):
        model = case.work(run)
    matrices = {leaf.shape for leaf in jax.tree.leaves(model.params) if leaf.ndim >= 2} if model else set()
    moved = {shape for program in run.programs for shape in program.moved}
    gathered = sum(shape in moved or shape[::-1] in moved for shape in matrices)
    sums = max(_sums_per_layer(program, model) for program in run.programs) if model else 0
    others = sum(
        program.counts.total() - program.counts["while"] - program.counts["all-reduce"] for program in run.programs
    )
    loops = max(program.counts["while"] for program in run.programs)
    faults = {
        f"over {case.gibibytes:g} GiB": run.peak > case.gibibytes * _GIB,
        "over 2 all-reduces a layer": sums > 2,
        "gathers weights": gathered > 0,
        f"over {case.loops} loops": case.loops is not None and loops > case.loops,
        "calls the host": any(program.host_calls for program in run.programs),
    }
    cells = [case.title, f"{run.peak / _GIB:.2f}", f"{case.gibibytes:g}", *map(str, (sums, others, gathered, loops))]
    return cells, [name for name, broken in faults.items() if broken]


def main(target: str, *only: str) -> int:
    if any(interface.isup for interface in psutil.net_if_stats().values()):
        raise SystemExit("This must run without a network. Use `python -m benchmarks.accelerators`.")
    chosen = [case for case in rows(target) if not only or any(text in case.title for text in only)]
    if not chosen:
        raise SystemExit(f"No row's title holds {' or '.join(map(repr, only))}.")
    show = functools.partial(print, sep=" | ", end=" |\n", flush=True)
    show("| Work", "GiB a device", "Limit", "All-reduces a layer", "Other collectives", "Weights gathered", "Loops", "")
    show("| ---", *["---"] * 7)
    failed = False
    for case in chosen:
        capacity = _V5E_CAPACITY if target == "v5e" else int(case.fraction * _H100["device_memory_size"])
        (title, *cells), faults = examine(case, _devices(target, case.devices), capacity)
        show(f"| {title}", *cells, ", ".join(faults) or "ok")
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
