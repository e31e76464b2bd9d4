"""Strict conversion between a checkpoint's tensors and our parameter tree, in both directions."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from flax import traverse_util

from fairjax.errors import InputError
from fairjax.models.architecture import Architecture
from fairjax.models.families.base import PROMISED_HEADS, Config, Family, HeadLayout
from fairjax.models.transformer import Params, param_shapes

Place = Callable[[str, np.ndarray], Any]  # puts the leaf with this path on its devices

# Constants that older versions of transformers saved beside the weights.
_BUFFERS = re.compile(r"(position_ids|token_type_ids|\.attn\.bias|\.attn\.masked_bias|\.inv_freq)$")


def select_heads(family: Family, config: Config, stored: Collection[str]) -> Architecture:
    """The family's architecture with the heads that the config promises or the tensors show."""
    classes = config.get("architectures") or ()
    promised = {head for ending, head in PROMISED_HEADS.items() for name in classes if name.endswith(ending)}

    def shown(layout: HeadLayout) -> bool:
        if layout.marker == "":  # a tied head without tensors of its own
            return not promised
        return layout.marker is not None and any(name.startswith(layout.marker) for name in stored)

    def is_left_out(layout: HeadLayout) -> bool:
        """Sentence encoders are often saved bare, under the config of the masked model that they came from."""
        prefixes = (*layout.names.values(), *filter(None, [layout.shared_bias]))
        is_masked = layout.head.name == "lm" and not family.architecture.causal
        return is_masked and not any(name.startswith(prefixes) for name in stored)

    wanted = (layout for layout in family.heads if layout.head.name in promised or shown(layout))
    heads = tuple(layout.head for layout in wanted if not is_left_out(layout))
    pooler = family.architecture.pooler if any("pooler." in name for name in stored) else None
    return replace(family.architecture, heads=heads, pooler=pooler)


def _layouts(family: Family, architecture: Architecture) -> list[HeadLayout]:
    return [layout for layout in family.heads if layout.head in architecture.heads]


def tensor_table(
    family: Family, architecture: Architecture, leaves: Collection[str], prefix: str
) -> dict[str, list[str]]:
    """Each checkpoint tensor and the leaves of our tree that it holds."""
    modules = {
        ours.format(n=index): prefix + theirs.format(n=index)
        for ours, theirs in family.names.items()
        for index in (range(len(architecture.layers)) if "{n}" in ours else [0])
    }
    for layout in _layouts(family, architecture):
        modules |= layout.names
    table: dict[str, list[str]] = {}
    for ours, theirs in modules.items():
        for leaf in ("weight", "bias"):
            if f"{ours}/{leaf}" in leaves:
                table.setdefault(f"{theirs}.{leaf}", []).append(f"{ours}/{leaf}")
    return table


def _to_stored_layout(family: Family, path: str, tensor: np.ndarray) -> np.ndarray:
    if not path.startswith("layer_") or tensor.ndim == 1:
        return tensor
    return tensor.T if family.transposed else tensor[..., None] if family.convolutional else tensor


def _listing(kind: str, names: list[str]) -> str:
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return f"{kind} tensors: {', '.join(names[:6])}{more}"


def _resolve_copies(
    family: Family,
    architecture: Architecture,
    tensors: Mapping[str, np.ndarray],
    names: dict[str, str],
    embeddings: str,
) -> None:
    """Leaves one entry in `names` for each LM-head tensor that transformers may store under two."""
    for layout in _layouts(family, architecture):
        if layout.head.name != "lm":
            continue
        weight, bias = (f"{layout.names['lm']}.{leaf}" for leaf in ("weight", "bias"))
        if layout.shared_bias in names:
            # Where both are stored and differ, transformers computes with the output layer's own.
            names.setdefault(bias, names.pop(layout.shared_bias))
        if layout.head.tied and weight in names:
            copy = names.pop(weight)
            if not np.array_equal(tensors[names.setdefault(embeddings, copy)], tensors[copy]):
                raise InputError(f"{copy} differs from {embeddings}, but config.json says they are tied")


def import_tensors(
    family: Family,
    architecture: Architecture,
    tensors: Mapping[str, np.ndarray],
    place: Place,
) -> Params:
    """Builds the tree a tensor at a time. Any missing, unexpected, misshapen or non-finite tensor is an error."""
    shapes = traverse_util.flatten_dict(param_shapes(architecture), sep="/")
    names = {
        re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", name)): name
        for name in tensors
        if not _BUFFERS.search(name)
    }
    prefix = f"{family.prefix}." if any(name.startswith(f"{family.prefix}.") for name in names) else ""
    table = tensor_table(family, architecture, shapes, prefix)
    _resolve_copies(family, architecture, tensors, names, f"{prefix}{family.names['embedding/tokens']}.weight")
    faults = {"missing": sorted(table.keys() - names), "unexpected": sorted(names.keys() - table)}
    if any(faults.values()):
        raise InputError("; ".join(_listing(kind, faulty) for kind, faulty in faults.items() if faulty))
    params = {}
    # The largest go first, while there is still room for the copies that reading makes.
    for name, paths in sorted(table.items(), key=lambda entry: -shapes[entry[1][0]].size):
        tensor, sizes = tensors[names[name]], [shapes[path].shape[0] for path in paths]
        shape = (sum(sizes), *shapes[paths[0]].shape[1:])
        expected = _to_stored_layout(family, paths[0], np.broadcast_to(0, shape)).shape
        if tensor.shape != expected:
            raise InputError(f"tensor {name} has shape {tensor.shape}, but config.json implies {expected}")
        if tensor.dtype.name not in ("bfloat16", "float16"):
            tensor = tensor.astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise InputError(f"tensor {name} holds NaN or infinite values")
        if family.transposed and paths[0].startswith("layer_"):
            tensor = tensor.T
        for path, part in zip(paths, np.split(tensor.reshape(shape), np.cumsum(sizes)[:-1]), strict=True):
            params[path] = place(path, np.ascontiguousarray(part))
    return traverse_util.unflatten_dict({path: params[path] for paths in table.values() for path in paths}, sep="/")


def export_tensors(family: Family, architecture: Architecture, params: Params, prefixed: bool) -> dict[str, np.ndarray]:
    leaves = traverse_util.flatten_dict(params, sep="/")
    table = tensor_table(family, architecture, leaves, f"{family.prefix}." if prefixed else "")
    tensors = {}
    for name, paths in table.items():
        parts = [np.asarray(leaves[path], np.float32) for path in paths]
        stacked = parts[0] if len(parts) == 1 else np.concatenate(parts)
        tensors[name] = _to_stored_layout(family, paths[0], stacked)
    for layout in _layouts(family, architecture):
        if layout.shared_bias:
            tensors[layout.shared_bias] = tensors[f"{layout.names['lm']}.bias"]
    return tensors
