"""Sizes batches and KV caches to fit a device.

Sizes depend on the device's total memory and not on what is free, so that runs are reproducible.
"""

import contextlib
import functools
import math
import re
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import jax
import numpy as np
import psutil

from fairjax.engine import mesh, progress
from fairjax.errors import InputError, first_line
from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models.attention import precision_of
from fairjax.models.model import Model
from fairjax.models.sharding import MLP, MODEL

Result = TypeVar("Result")
_MIB = 2**20
_FEWEST_TOKENS = 16
_halvings: weakref.WeakKeyDictionary[Model, int] = weakref.WeakKeyDictionary()


def container_limit(root: Path = Path("/")) -> int | None:
    """Returns the lowest memory limit of this process's cgroups (v1 or v2) and their ancestors."""
    memberships, limits = root / "proc/self/cgroup", []
    for line in memberships.read_text().splitlines() if memberships.is_file() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = root / "sys/fs/cgroup" / controllers, "memory.limit_in_bytes" if controllers else "memory.max"
        # A container often sees its own group at the mount's root, and not under its full name.
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((mount / folder / name).read_text()))
    return min(limits, default=None)


@functools.cache
def capacity() -> int:
    """Returns one device's memory in bytes.

    Simulated CPU devices share the host's memory. All hosts use the leader's value.
    """
    if hardware.accelerated():
        size = hardware.device().memory_stats()["bytes_limit"]
    else:
        total = psutil.virtual_memory().total
        size = min(total, container_limit() or total) // jax.local_device_count()
    return mesh.from_leader(size // _MIB) * _MIB


def size_on_device(tree: Any) -> int:
    """Returns the bytes that one device holds of a tree of arrays, which may be abstract."""

    def size(leaf: Any) -> int:
        sharding = getattr(leaf, "sharding", None)
        return int(math.prod(sharding.shard_shape(leaf.shape) if sharding else leaf.shape) * leaf.dtype.itemsize)

    return sum(map(size, jax.tree.leaves(tree)))


def require_room(name: str, weights: Any, widened: bool) -> None:
    """Raises an `InputError` if weights of these shapes and shardings would fill a device on their own."""
    needed = size_on_device(weights)
    if needed < capacity():
        return
    remedies = ['load it with dtype="checkpoint"'] if widened else []
    if jax.device_count() > 1:
        remedies.append(f"split it over the {jax.device_count()} devices with `sharded` or `tensor_parallel`")
    count = sum(leaf.size for leaf in jax.tree.leaves(weights))
    raise InputError(
        f"{name} does not fit: its {count:,} weights need at least {needed / 2**30:,.1f} GiB on each device, and a "
        f"device has {capacity() / 2**30:,.1f} GiB. {', or '.join([*remedies, 'use more memory']).capitalize()}."
    )


def free(model: Model) -> int:
    return max(0, capacity() - size_on_device(model.params))


def kv_cache_bytes(model: Model, precision: Precision) -> int:
    """Returns the size of one token's KV cache on one device, summed over the layers."""
    numbers = sum(2 * layer.key_heads * layer.head_size for layer in model.architecture.layers)
    stored = precision_of(model.architecture.layers[0], precision)
    return numbers * np.dtype(stored).itemsize // int(mesh.mesh_of(model.params).shape[MODEL])


def _power_of_two_within(count: int) -> int:
    return 1 << max(1, count).bit_length() - 1


def batch_tokens(model: Model) -> int:
    """Returns the number of tokens per replica in one forward pass. It is a power of two."""
    layer, sizes = model.architecture.layers[0], mesh.mesh_of(model.params).shape
    # On a CPU, activations should fit in the processor's cache. An accelerator needs enough work to hide launch
    # overhead.
    enough = (2**15 if layer.width <= 2048 else 2**14) if hardware.accelerated() else 1024
    activations = 4 * (8 * layer.width + 3 * layer.mlp_width // (sizes[MODEL] * sizes[MLP]))
    if experts := next((one.experts for one in model.architecture.layers if one.experts), None):
        activations += 4 * 2 * experts.per_token * layer.width  # their outputs, with padding
        enough = max(enough, 4096)  # each expert gets only a part of the batch
    per_token = activations + (kv_cache_bytes(model, "float32") if model.causal else 0)
    fitting = max(_FEWEST_TOKENS, free(model) // 2 // per_token)
    return max(1, _power_of_two_within(model.inference_tokens or min(enough, fitting)) >> _halvings.get(model, 0))


def decoding_rows(model: Model, wanted: int, slots: int, precision: Precision) -> int:
    """Returns the decoding batch size per replica: at most `wanted` rows, each with a KV cache of `slots` tokens."""
    room, enough = free(model) // 2, 256
    if not hardware.accelerated():  # other programs share a host's memory, and more rows gain little there
        room, enough = min(room, max(256 * _MIB, size_on_device(model.params) // 8)), 64
    logits = 16 * model.architecture.embedding.vocabulary  # sampling holds several copies
    fitting = room // (slots * kv_cache_bytes(model, precision) + logits)
    return max(1, min(wanted, model.inference_tokens or enough, enough, fitting) >> _halvings.get(model, 0))


def is_exhausted(error: Exception) -> bool:
    """Returns whether `error` is an out-of-memory error, which JAX raises as a runtime error or a value error."""
    reported = isinstance(error, jax.errors.JaxRuntimeError | ValueError) and not isinstance(error, InputError)
    return reported and bool(re.search("RESOURCE_EXHAUSTED|out of memory", str(error), re.IGNORECASE))


def after_exhaustion(error: Exception, remedy: str | None, advice: str) -> None:
    """Announces the `remedy` that the caller will retry with, or raises if there is none.

    A multi-host run always raises, because its hosts cannot coordinate a retry.
    """
    if remedy is None or jax.process_count() > 1:
        raise InputError(f"Out of device memory ({first_line(error)[:160].rstrip('.')}). {advice}") from None
    if not progress.say(message := f"Out of device memory. Trying again with {remedy}."):
        warnings.warn(message, stacklevel=2)


def retrying(model: Model, work: Callable[[], Result]) -> Result:
    """Runs `work`. After each out-of-memory error, it permanently halves this model's batch size and retries."""
    while True:
        try:
            return work()
        except Exception as error:
            if not is_exhausted(error):
                raise
            half = batch_tokens(model) // 2
            remedy = f"half the batch: {half:,} tokens" if half >= _FEWEST_TOKENS else None
            after_exhaustion(error, remedy, "Lower `inference_tokens`, shorten the texts or use more devices.")
        _halvings[model] = _halvings.get(model, 0) + 1
