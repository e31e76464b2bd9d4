"""Fused attention kernels: cuDNN on a GPU, and Splash on a TPU.

Drivers and devices differ in what they support, so each shape is first checked against unfused attention.
"""

import functools
import os
import warnings
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, PartitionSpec
from jaxtyping import Array, Bool, Float

from fairjax.errors import first_line
from fairjax.kernels import hardware
from fairjax.models.sharding import AXES, DATA, MODEL

Heads = Float[Array, "rows heads length size"]
Visible = Bool[Array, "rows queries keys"]
Kernel = Callable[[Heads, Heads, Heads, Visible], Heads]  # scaled queries, keys, values, mask
_TOLERANCE = 0.05  # on values of unit size; bfloat16's rounding gives about 0.01
_TPU_TILE = 128
_CHECKED_LENGTH = 1024
_passed: dict[tuple[object, ...], bool] = {}


def cudnn(query: Heads, keys: Heads, values: Heads, visible: Visible, implementation: str = "cudnn") -> Heads:
    by_token = (heads.swapaxes(1, 2) for heads in (query, keys, values))
    attend = functools.partial(jax.nn.dot_product_attention, scale=1.0, implementation=implementation)  # type: ignore[arg-type]
    return attend(*by_token, mask=visible[:, None]).swapaxes(1, 2)


def splash(query: Heads, keys: Heads, values: Heads, visible: Visible, interpret: bool = False) -> Heads:
    from jax.experimental.pallas.ops.tpu import splash_attention  # Pallas is slow to import

    def one_row(arrays: tuple[Array, Array, Array, Array]) -> Array:
        *heads, mask = arrays
        kernel = splash_attention.make_splash_mha_single_device(mask[None], interpret=interpret)
        # This flag only names the kernel for a profiler, and JAX 0.10 cannot read it under a jit.
        kernel.fwd_mask_info = kernel.fwd_mask_info._replace(is_dynamic_mask=None)
        return kernel(*heads)  # type: ignore[no-any-return]

    return jax.lax.map(one_row, (query, keys, values, visible))  # type: ignore[no-any-return]


def _platform_kernel(query: Heads, keys: Heads) -> Kernel | None:
    device, size = hardware.device(), query.shape[-1]
    if query.dtype != jnp.bfloat16 or os.environ.get("FAIRJAX_FUSED_ATTENTION") == "0":
        return None
    if device.platform == "tpu":
        return splash if query.shape[2] % _TPU_TILE == keys.shape[2] % _TPU_TILE == size % 64 == 0 else None
    ampere_or_later = "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8
    return cudnn if ampere_or_later and size % 8 == 0 and size <= 128 else None


def _fault(kernel: Kernel, plain: Kernel, heads: int, key_heads: int, queries: int, keys: int, size: int) -> str | None:
    """Runs the kernel on two random rows, and describes how it failed or returns None."""
    random = np.random.default_rng(0)
    query = random.normal(0, 2 * size**-0.5, (2, heads, queries, size)).astype(jnp.bfloat16)
    key, value = random.normal(size=(2, 2, key_heads, keys, size)).astype(jnp.bfloat16)
    visible = random.random((2, queries, keys)) < 8 / keys  # few keys, so that errors do not average away
    visible[:, np.arange(queries), keys - queries + np.arange(queries)] = True
    try:
        fused, expected = (np.float32(jax.jit(run)(query, key, value, visible)) for run in (kernel, plain))
    except Exception as error:  # a driver, a compiler or JAX itself may refuse
        return f"failed ({first_line(error)[:200]})"
    difference = np.abs(fused - expected).max()
    return None if difference <= _TOLERANCE else f"differs from unfused attention by {difference:.2g}"


def _passes(kernel: Kernel, plain: Kernel, *sizes: int) -> bool:
    if (kernel, *sizes) not in _passed:
        with jax.core.eval_context():  # run eagerly, even while a program is being traced
            fault = _fault(kernel, plain, *sizes)
        if fault:
            warnings.warn(f"Fused attention {fault}. Unfused attention runs instead.", stacklevel=2)
        _passed[kernel, *sizes] = fault is None
    return _passed[kernel, *sizes]


def checked_kernel(query: Heads, keys: Heads, mesh: AbstractMesh, plain: Kernel) -> Kernel | None:
    """Returns the fused kernel, if it supports these shapes and agrees with `plain`. It runs on each device's shard."""
    kernel = _platform_kernel(query, keys)
    (rows, heads, length, size), (_, key_heads, key_count, _) = query.shape, keys.shape
    replicas, parts = mesh.shape.get(DATA, 1), mesh.shape.get(MODEL, 1)
    on_our_mesh = jax.device_count() == 1 or tuple(mesh.axis_names) == AXES  # another mesh's layout is unknown
    if kernel is None or not on_our_mesh or rows % replicas:
        return None
    lengths = min(length, _CHECKED_LENGTH), min(key_count, 2 * _CHECKED_LENGTH)
    if not _passes(kernel, plain, heads // parts, key_heads // parts, *lengths, size):
        return None
    if jax.device_count() == 1:
        return kernel
    split = PartitionSpec(DATA, MODEL)
    inputs = split, split, split, PartitionSpec(DATA)
    return jax.shard_map(kernel, mesh=mesh, in_specs=inputs, out_specs=split, check_vma=False)  # type: ignore[no-any-return]
