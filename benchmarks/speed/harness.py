"""Times contenders in turn on the same inputs, and refuses a time whose output disagrees with ours."""

import contextlib
import ctypes
import functools
import importlib.util
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision, activation_dtype, linear

Record = dict[str, Any]
TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def batch_tokens() -> int:
    """For work that both sides batch alike."""
    return 16384 if hardware.accelerated() else 1024


@dataclass
class Contender:
    name: str
    run: Callable[[], Any]  # returns an array or a tuple of arrays
    tolerance: float = 0.0  # the largest absolute difference from our output
    target: float | None = None  # the speed-up over this peer that we aim for
    # A peer that takes minutes is timed once, after this short call in place of a full first one.
    warm_up: Callable[[], Any] | None = None
    prepare: Callable[[], Any] = lambda: None  # runs before each timing
    package: str | None = None  # what a peer imports in its first call. Without that package, the peer is left out


def _itself(output: Any) -> Any:
    return output


@dataclass
class Case:
    name: str
    ours: Contender
    peers: list[Contender]
    rounds: int = 3
    repeats: int = 1  # calls in one timing, for work too short to time alone
    flops: dict[Precision, float] = field(default_factory=dict)  # of our matrix products, without padding
    notes: dict[str, Any] = field(default_factory=dict)
    compared: Callable[[Any], Any] = _itself  # what has to agree, worked out apart from the timing
    limit_s: float | None = None  # the time that we aim for


def _as_vector(output: Any) -> np.ndarray:
    parts = output if isinstance(output, tuple) else (output,)
    arrays = (part.detach().float().cpu() if isinstance(part, torch.Tensor) else part for part in parts)
    return np.concatenate([np.asarray(array, float).ravel() for array in arrays])


def _timed(run: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    start = time.perf_counter()
    for _ in range(repeats):
        output = jax.block_until_ready(run())
        if TORCH_DEVICE == "cuda":
            torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats, output


def resident_megabytes(field: str = "VmHWM") -> float:
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s+(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else float("nan")


@contextlib.contextmanager
def _peak_memory(record: Record) -> Iterator[None]:
    """Host memory above what was resident before. Linux only."""
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    yield
    record["peak_mb"] = max(0.0, resident_megabytes() - before)


@functools.cache
def _product(precision: Precision) -> tuple[Callable[[], Any], float]:
    rows, width, outputs = (16384, 4096, 14336) if hardware.accelerated() else (1024, 768, 3072)
    inputs, weight = (jax.random.normal(jax.random.key(size), (size, width), precision) for size in (rows, outputs))
    multiply = jax.jit(linear, static_argnums=(2, 3))
    product = functools.partial(multiply, inputs, weight, precision, activation_dtype(precision))
    _timed(product, 3)
    return product, 2.0 * rows * width * outputs


def matrix_rate(precision: Precision) -> float:
    """Operations a second of one product, at this moment: BERT's MLP on a CPU, Llama-3-8B's on an accelerator."""
    product, flops = _product(precision)
    return flops / statistics.median(_timed(product)[0] for _ in range(60))


def _first_call(contender: Contender, record: Record) -> Any:
    with _peak_memory(record):
        record["first_call_s"], output = _timed(contender.warm_up or contender.run)
    return output


def _installed_peers(case: Case) -> list[Contender]:
    absent = [peer for peer in case.peers if peer.package and importlib.util.find_spec(peer.package) is None]
    case.notes |= {peer.name: f"left out: {peer.package} is not installed" for peer in absent}
    return [peer for peer in case.peers if peer not in absent]


def race(case: Case, rounds: int | None = None) -> Record:
    contenders = [case.ours, *_installed_peers(case)]
    records: list[Record] = [{"name": one.name, "target": one.target, "times": []} for one in contenders]
    expected, *_ = [_first_call(*pair) for pair in zip(contenders, records, strict=True)]
    expected = case.compared(expected)
    # A tolerance wider than the outputs' own range would let any peer agree.
    widest = float(np.ptp(_as_vector(expected))) / 4 if case.compared is _itself else 0
    rates: dict[Precision, list[float]] = {precision: [] for precision in case.flops}
    rounds = rounds or case.rounds
    for number in range(rounds):
        for contender, record in zip(contenders, records, strict=True):
            if contender.warm_up and number != (rounds - 1) // 2:  # midway, against drift
                continue
            contender.prepare()
            seconds, output = _timed(contender.run, case.repeats)
            if contender is case.ours:
                for precision, seen in rates.items():
                    seen.append(matrix_rate(precision))
            else:
                record["difference"] = float(np.abs(_as_vector(case.compared(output)) - _as_vector(expected)).max())
                if not record["difference"] <= min(contender.tolerance, widest or math.inf):
                    raise AssertionError(f"{case.name}: {contender.name} differs by {record['difference']:.3g}")
            record["times"].append(seconds)
    for record in records:
        record["median_s"] = statistics.median(record["times"])
    ours, *peers = records
    for record in peers:
        record["speedup"] = record["median_s"] / ours["median_s"]
    ours["limit_s"] = case.limit_s
    ours["compile_s"] = max(0.0, ours["first_call_s"] - ours["median_s"])
    best = {precision: max(seen) for precision, seen in rates.items()}  # a slow moment would flatter us
    if best:
        ours["share_of_matrix_rate"] = sum(case.flops[p] / best[p] for p in best) / ours["median_s"]
        case.notes |= {f"{precision} GFLOP/s": round(rate / 1e9) for precision, rate in best.items()}
    if stats := jax.local_devices()[0].memory_stats():
        case.notes["device peak MB"] = round(stats["peak_bytes_in_use"] / 2**20)
    return {"case": case.name, "contenders": records, "notes": case.notes}
