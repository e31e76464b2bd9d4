"""Resolves `precision=auto` for this machine, and caches bfloat16 copies of the weights for inference."""

import functools
import weakref
from pathlib import Path
from typing import Literal, get_args

import jax
import jax.numpy as jnp

from fairjax.engine import memory
from fairjax.errors import check_choice
from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models import additions
from fairjax.models.model import Model, require_weights
from fairjax.models.transformer import Params

PrecisionSetting = Literal["auto", "float32", "bfloat16"]
_rounded: weakref.WeakKeyDictionary[Model, Params] = weakref.WeakKeyDictionary()


@functools.cache
def has_fast_bfloat16() -> bool:
    """Returns whether the hardware has bfloat16 matmuls. It runs no benchmark, so the answer is deterministic."""
    device = hardware.device()
    if device.platform == "cpu":
        description = Path("/proc/cpuinfo")
        flags = description.read_text().split() if description.is_file() else []
        return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(flags)
    if "NVIDIA" in device.device_kind or "Tesla" in device.device_kind:
        return float(device.compute_capability) >= 8
    return True


def resolve(setting: PrecisionSetting) -> Precision:
    check_choice("precision", setting, get_args(PrecisionSetting))
    if setting == "auto":
        return "bfloat16" if has_fast_bfloat16() else "float32"
    return setting


def _rounded_copy(model: Model) -> Params:
    def worth_rounding(path: str, leaf: jax.Array) -> bool:
        # A router always computes in float32.
        return additions.is_layer_matrix(path, leaf) and leaf.dtype == jnp.float32 and "/router/" not in path

    leaves = additions.flatten(model.params)
    chosen = {path: leaf for path, leaf in leaves.items() if worth_rounding(path, leaf)}
    if memory.size_on_device(chosen) // 2 > memory.free(model) // 2:
        return model.params
    return additions.unflatten(leaves | {path: leaf.astype(jnp.bfloat16) for path, leaf in chosen.items()})


def inference_params(model: Model, precision: Precision) -> Params:
    """Returns the parameters to run in `precision`.

    For bfloat16, the layers' float32 matrices are cast once if memory allows, so that each matmul does not cast them
    again.
    """
    require_weights(model, "This")
    if precision == "float32":
        return model.params
    if model not in _rounded:
        _rounded[model] = _rounded_copy(model)
    return _rounded[model]
