"""Converts strictly between a checkpoint's tensors and fairjax's parameter tree, in both directions."""

import collections
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flax import traverse_util

from fairjax.errors import InputError
from fairjax.models.architecture import Architecture, Head
from fairjax.models.families.base import PROMISED_HEADS, Config, Family, HeadLayout
from fairjax.models.transformer import Params, param_shapes

Place = Callable[[str, np.ndarray], Any]  # puts the leaf with this path on its devices

# Constants that older versions of transformers saved beside the weights.
_BUFFERS = re.compile(r"(position_ids|token_type_ids|\.(attn|attention)\.(masked_)?bias|\.inv_freq)$")


def select_heads(family: Family, config: Config, stored: Collection[str]) -> Architecture:
    """Returns the family's architecture, with the heads that the config declares or that the checkpoint contains."""
    stored = set(map(family.stored_name, stored))
    classes = config.get("architectures") or ()
    promised = {head for ending, head in PROMISED_HEADS.items() for name in classes if name.endswith(ending)}

    def shown(layout: HeadLayout) -> bool:
        if layout.marker == "":  # a tied head without tensors of its own
            return not promised
        return layout.marker is not None and any(name.startswith(layout.marker) for name in stored)

    def is_left_out(layout: HeadLayout) -> bool:
        """Detects a missing masked-LM head. Sentence encoders are often saved without it, under their base's config."""
        prefixes = (*layout.names.values(), *filter(None, [layout.shared_bias]))
        is_masked = layout.head.name == "lm" and not (family.architecture.causal or family.architecture.decoder)
        return is_masked and not any(name.startswith(prefixes) for name in stored)

    def as_stored(layout: HeadLayout) -> Head:
        has_own_weight = layout.is_tied_unless_stored and f"{layout.names['lm']}.weight" in stored
        return replace(layout.head, tied=False) if has_own_weight else layout.head

    wanted = (layout for layout in family.heads if layout.head.name in promised or shown(layout))
    heads = tuple(as_stored(layout) for layout in wanted if not is_left_out(layout))
    pooler = family.architecture.pooler if any("pooler." in name for name in stored) else None
    return replace(family.architecture, heads=heads, pooler=pooler)


def _layouts(family: Family, architecture: Architecture) -> list[HeadLayout]:
    return [layout for layout in family.heads if architecture.head(layout.head.name)]


def tensor_table(
    family: Family, architecture: Architecture, leaves: Collection[str], prefix: str
) -> dict[str, list[str]]:
    """Maps each checkpoint tensor to the leaves of the parameter tree that it holds."""
    depth = max(len(stack.layers) for stack in (architecture, architecture.decoder) if stack)
    modules = {
        ours.format(n=index): prefix + theirs.format(n=index)
        for ours, theirs in family.names.items()
        for index in (range(depth) if "{n}" in ours else [0])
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


def stacked(family: Family, parts: Sequence[np.ndarray]) -> np.ndarray:
    """Fuses the modules that share one checkpoint tensor, such as query, key and value, along the output axis."""
    if len(parts) == 1:
        return parts[0]
    blocks = [part.reshape(family.interleaved, -1, *part.shape[1:]) for part in parts]
    return np.concatenate(blocks, axis=1).reshape(-1, *parts[0].shape[1:])


def _unstacked(family: Family, tensor: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    if len(sizes) == 1:
        return [tensor]
    blocks = tensor.reshape(family.interleaved, -1, *tensor.shape[1:])
    parts = np.split(blocks, np.cumsum(sizes)[:-1] // family.interleaved, axis=1)
    return [part.reshape(-1, *tensor.shape[1:]) for part in parts]


def modern_name(name: str) -> str:
    return re.sub(r"\.gamma$", ".weight", re.sub(r"\.beta$", ".bias", name))


def prefix_in(family: Family, names: Collection[str]) -> str:
    """Returns the prefix of the body's tensor names. A model that was saved without heads has none."""
    return f"{family.prefix}." if any(name.startswith(f"{family.prefix}.") for name in names) else ""


def _listing(kind: str, names: list[str]) -> str:
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return f"{kind} tensors: {', '.join(names[:6])}{more}"


def _resolve_copies(
    family: Family, architecture: Architecture, tensors: Mapping[str, np.ndarray], names: dict[str, str], prefix: str
) -> None:
    """Reduces `names` to one entry for each tensor that transformers may store under several names."""
    embeddings = f"{prefix}{family.names['embedding/tokens']}.weight"
    copies = [f"{prefix}{module}.weight" for module in family.embedding_copies]
    head = architecture.head("lm")
    for layout in family.heads:
        if head and layout.head.name == "lm":
            weight, bias = (f"{layout.names['lm']}.{leaf}" for leaf in ("weight", "bias"))
            if layout.shared_bias in names:
                # Where both are stored and differ, transformers computes with the output layer's own.
                names.setdefault(bias, names.pop(layout.shared_bias))
            if head.tied:
                copies.append(weight)
    for copy in (names.pop(name) for name in copies if name in names):
        if not np.array_equal(tensors[names.setdefault(embeddings, copy)], tensors[copy]):
            raise InputError(f"{copy} differs from {embeddings}, but config.json says they are tied")


def _row_biases(family: Family, architecture: Architecture, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns BART's `final_logits_bias` under the name that other families give to the output bias."""
    return {
        f"{layout.names['lm']}.bias": tensors.get(layout.row_bias, np.zeros(layout.head.outputs)).reshape(-1)
        for layout in _layouts(family, architecture)
        if layout.row_bias
    }


def import_tensors(
    family: Family,
    architecture: Architecture,
    tensors: Mapping[str, np.ndarray],
    place: Place,
) -> Params:
    """Builds the tree a tensor at a time. Any missing, unexpected, misshapen or non-finite tensor is an error."""
    shapes = traverse_util.flatten_dict(param_shapes(architecture), sep="/")
    tensors = collections.ChainMap(_row_biases(family, architecture, tensors), tensors)  # type: ignore[arg-type]
    rows = {layout.row_bias for layout in family.heads}
    names = {
        family.stored_name(modern_name(name)): name
        for name in tensors
        if not (_BUFFERS.search(name) or name in rows or (family.unused and re.match(family.unused, name)))
    }
    prefix = prefix_in(family, names)
    table = tensor_table(family, architecture, shapes, prefix)
    _resolve_copies(family, architecture, tensors, names, prefix)
    faults = {"missing": sorted(table.keys() - names), "unexpected": sorted(names.keys() - table)}
    if any(faults.values()):
        raise InputError("; ".join(_listing(kind, faulty) for kind, faulty in faults.items() if faulty))
    params = {}
    # Load the largest tensors first, while there is still memory for their temporary copies.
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
        for path, part in zip(paths, _unstacked(family, tensor.reshape(shape), sizes), strict=True):
            params[path] = place(path, np.ascontiguousarray(part))
    return traverse_util.unflatten_dict({path: params[path] for paths in table.values() for path in paths}, sep="/")


def export_tensors(family: Family, architecture: Architecture, params: Params, prefixed: bool) -> dict[str, np.ndarray]:
    leaves = traverse_util.flatten_dict(params, sep="/")
    prefix = f"{family.prefix}." if prefixed and family.prefix else ""
    tensors = {}
    for name, paths in tensor_table(family, architecture, leaves, prefix).items():
        parts = [np.asarray(leaves[path], np.float32) for path in paths]
        tensors[name] = _to_stored_layout(family, paths[0], stacked(family, parts))
    for layout in _layouts(family, architecture):
        bias = f"{layout.names.get('lm')}.bias"
        if layout.shared_bias and bias in tensors:
            tensors[layout.shared_bias] = tensors[bias]
        if layout.row_bias and bias in tensors:
            tensors[layout.row_bias] = tensors.pop(bias)[None]
    return tensors
