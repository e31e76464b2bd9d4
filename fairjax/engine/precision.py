"""What `precision=auto` means on this machine, and weights rounded once for inference."""

import functools
import weakref
from pathlib import Path
from typing import Literal, get_args

import jax
import jax.numpy as jnp

from fairjax.errors import check_choice
from fairjax.kernels.products import Precision
from fairjax.models.model import Model
from fairjax.models.transformer import Params

PrecisionSetting = Literal["auto", "float32", "bfloat16"]
_rounded: weakref.WeakKeyDictionary[Model, Params] = weakref.WeakKeyDictionary()


@functools.cache
def has_fast_bfloat16() -> bool:
    """Asks the hardware, not a stopwatch, so that one machine always gives one answer."""
    device = jax.local_devices()[0]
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


def inference_params(model: Model, precision: Precision) -> Params:
    """Rounds the layers' matrices once, as each product otherwise would. Results do not change."""
    if precision == "float32":
        return model.params

    def rounded(layer: Params) -> Params:
        return jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16) if leaf.ndim == 2 else leaf, layer)

    if model not in _rounded:
        layers = {name: rounded(model.params[name]) for name in set(model.architecture.layer_names)}
        _rounded[model] = model.params | layers
    return _rounded[model]
