"""Runs fairjax's own host code with shapes in place of arrays, and compiles each program that it launches."""

import collections
import contextlib
import math
import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from fairjax.engine import memory, mesh, precision, prefill
from fairjax.kernels import hardware
from fairjax.models import positions, transformer
from fairjax.scoring import causal, decoding, scheduler
from fairjax.scoring.patching import patcher

# The jitted functions that scoring, generation and patching launch, and how many of their first arguments are static.
_PROGRAMS = [
    (transformer, "_apply", 1),
    (transformer, "_target_log_probs", 0),
    (positions, "rope_angles", 1),
    (prefill, "_advanced", 0),
    (prefill, "resized", 0),
    (causal, "_at_tokens", 0),
    (scheduler, "_filled", 0),
    (decoding, "_loop", 1),
    *((patcher, name, 0) for name in ("_patched_layer", "_layer_gradient", "_scores", "_score_gradient")),
    *((patcher, name, 0) for name in ("_copied", "_as_one_replica")),
]
_COLLECTIVES = "all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute"
_INSTRUCTION = re.compile(rf"= (.*?) ({'|'.join(_COLLECTIVES)}|while)(?:-start)?\(")
_RESULT = re.compile(r"(%\S+) = \w+\[([\d,]+)\]")
_DOT = re.compile(r"(%\S+) = \S+ dot\((%[^,]+),.*?lhs_contracting_dims=\{([\d,]+)\}")


@dataclass
class Summary:
    """Of one compiled program."""

    title: str
    counts: collections.Counter[str]  # of its collectives, and of "while"
    moved: set[tuple[int, ...]]  # the shapes that its collectives give, other than sums
    host_calls: int
    flops: int  # of the matmuls that XLA generates itself. A loop's body counts once


def _matmul_flops(text: str) -> int:
    """Counts them in the compiled program's text, since XLA has no cost analysis for an absent device."""
    shapes = {name: [int(size) for size in sizes.split(",")] for name, sizes in _RESULT.findall(text)}
    return sum(
        2 * math.prod(shapes.get(result, ())) * math.prod(shapes[left][int(axis)] for axis in summed.split(","))
        for result, left, summed in _DOT.findall(text)
    )


def summarise(title: str, compiled: Any) -> Summary:
    text = compiled.as_text()
    found = _INSTRUCTION.findall(text)
    moved = {
        tuple(int(size) for size in shape.split(",") if size != "1")
        for shapes, name in found
        if name not in ("while", "all-reduce")
        for shape in re.findall(r"\[([\d,]+)\]", shapes)
    }
    host_calls = len(re.findall(r'_callback"|is_host_transfer=true| (?:in|out)feed\(', text))
    return Summary(title, collections.Counter(name for _, name in found), moved, host_calls, _matmul_flops(text))


@dataclass
class DryRun:
    """Tracks one device's memory: the arrays that the host still refers to, and each program's own plan."""

    devices: Sequence[Any]
    live: int = 0
    peak: int = 0
    programs: list[Summary] = field(default_factory=list)
    _compiled: dict[Any, Any] = field(default_factory=dict)
    _held: dict[int, int] = field(default_factory=dict)
    _tracing: bool = False

    def array(self, shape: Sequence[int], dtype: Any, sharding: Any = None) -> Any:
        sharding = sharding or NamedSharding(mesh.make_mesh(), PartitionSpec())
        array = _Array(shape, dtype, sharding=sharding)
        array.astype = lambda other: self.array(shape, other, sharding)
        self._held[id(array)] = size = math.prod(sharding.shard_shape(tuple(shape))) * array.dtype.itemsize
        self.live += size
        self.peak = max(self.peak, self.live)
        weakref.finalize(array, self._release, id(array))
        return array

    def arrays(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: self.array(leaf.shape, leaf.dtype, _named(leaf)), tree)

    def _release(self, identity: int) -> None:
        self.live -= self._held.pop(identity, 0)

    def launch(self, function: Any, *arguments: Any, title: str = "") -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        described = ((leaf.shape, leaf.dtype, _named(leaf)) if hasattr(leaf, "shape") else leaf for leaf in leaves)
        key = function, structure, *described
        if key not in self._compiled:
            self._tracing = True
            try:
                self._compiled[key] = function.lower(*arguments).compile()
            finally:
                self._tracing = False
            self.programs.append(summarise(title, self._compiled[key]))
        compiled = self._compiled[key]
        plan = compiled.memory_analysis()
        added = plan.temp_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
        self.peak = max(self.peak, self.live + added)
        dynamic = [leaf for leaf in leaves if hasattr(leaf, "shape")]
        for leaf, info in zip(dynamic, jax.tree.leaves(compiled.args_info), strict=True):
            if info.donated and plan.alias_size_in_bytes:
                self._release(id(leaf))
        return jax.tree.map(lambda leaf: self.array(leaf.shape, leaf.dtype, leaf.sharding), compiled.out_info)

    def _recorded(self, function: Any, name: str, static: int) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if self._tracing:  # part of a larger program
                return function(*arguments)
            return self.launch(function, *arguments, title=type(arguments[0]).__name__ if static else name)

        return call

    @contextlib.contextmanager
    def in_place_of_devices(self, capacity: int) -> Iterator[None]:
        """Within this, fairjax sees these devices. What it reads back from them is all zeros."""
        first, zeros = self.devices[0], jnp.zeros
        # No cuDNN is at hand, so a GPU goes unnamed and takes the plain attention, which needs more memory.
        device = SimpleNamespace(platform="tpu" if first.platform == "tpu" else "gpu", device_kind="")

        def empty(shape: Any, dtype: Any = None, **options: Any) -> Any:
            return self.array(shape, dtype, options["device"]) if "device" in options else zeros(shape, dtype)

        def fetch(leaf: Any) -> np.ndarray:
            return np.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, _Array) else np.asarray(leaf)

        replaced = [
            (hardware, "device", lambda: device),
            (memory, "capacity", lambda: capacity),
            (precision, "has_fast_bfloat16", lambda: True),
            (jax, "devices", lambda: list(self.devices)),
            (jax, "device_count", lambda: len(self.devices)),
            (jnp, "zeros", empty),
            (mesh, "put", lambda array, sharding: self.array(array.shape, array.dtype, sharding)),
            (mesh, "to_host", lambda tree: jax.tree.map(fetch, tree)),
            *((home, name, self._recorded(getattr(home, name), name, static)) for home, name, static in _PROGRAMS),
        ]
        with contextlib.ExitStack() as stack:
            for patch in replaced:
                stack.enter_context(mock.patch.object(*patch))
            for forget in (mesh.make_mesh.cache_clear, jax.clear_caches):
                forget()
                stack.callback(forget)
            yield


class _Array(jax.ShapeDtypeStruct):
    """Unlike its parent, it takes attributes and can be referred to weakly."""


def _named(leaf: Any) -> NamedSharding | None:
    sharding = getattr(leaf, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) else None
