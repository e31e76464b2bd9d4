"""Converts strictly between a checkpoint's tensors and fairjax's parameter tree, in both directions."""

import collections
import itertools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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


class _ExpertTensors(NamedTuple):
    """The two ways to store one projection of a layer's experts."""

    each: list[str]  # a tensor for each expert, as on the Hub
    fused: str  # or one for all, as in transformers' state dict
    rows: slice  # the projection's outputs in `fused`, which holds `gate` and `up` together


def _expert_table(family: Family, architecture: Architecture, prefix: str) -> dict[str, _ExpertTensors]:
    """Maps each leaf that is a stack of experts to its checkpoint tensors."""
    table = {}
    for index, layer in enumerate(architecture.layers):
        if family.experts and layer.experts:
            module, width = prefix + family.experts.module.format(n=index), layer.mlp_width
            rows = {"gate": slice(width), "up": slice(width, None), "down": slice(None)}
            for ours, theirs in family.experts.projections.items():
                each = [f"{module}.{number}.{theirs}.weight" for number in range(layer.experts.count)]
                fused = f"{module}.down_proj" if ours == "down" else f"{module}.gate_up_proj"
                table[f"layer_{index}/{ours}/weight"] = _ExpertTensors(each, fused, rows[ours])
    return table


def tensor_table(
    family: Family, architecture: Architecture, leaves: Collection[str], prefix: str
) -> dict[str, list[str]]:
    """Maps each checkpoint tensor to the leaves of the parameter tree that it holds. Experts have their own table."""
    leaves = set(leaves) - _expert_table(family, architecture, prefix).keys()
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


def _checked(name: str, tensor: np.ndarray, expected: tuple[int, ...]) -> np.ndarray:
    if tensor.shape != expected:
        raise InputError(f"tensor {name} has shape {tensor.shape}, but config.json implies {expected}")
    if tensor.dtype.name not in ("bfloat16", "float16"):
        tensor = tensor.astype(np.float32, copy=False)
    if not np.isfinite(tensor).all():
        raise InputError(f"tensor {name} holds NaN or infinite values")
    return tensor


def _read_experts(
    stored: _ExpertTensors, shape: tuple[int, ...], tensors: Mapping[str, np.ndarray], names: Mapping[str, str]
) -> np.ndarray:
    if stored.fused not in names:
        return np.stack([_checked(name, tensors[names[name]], shape[1:]) for name in stored.each])
    count, outputs, inputs = shape
    fused = count, outputs if stored.rows == slice(None) else 2 * outputs, inputs
    return np.ascontiguousarray(_checked(stored.fused, tensors[names[stored.fused]], fused)[:, stored.rows])


def other_towers(family: Family, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the tensors of a multimodal checkpoint that lie outside its text tower."""
    names = {family.stored_name(name): name for name in tensors if not _BUFFERS.search(name)}
    return {name: tensors[given] for name, given in names.items() if name.startswith(family.other_towers)}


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
    names = {name: given for name, given in names.items() if not name.startswith(family.other_towers)}
    prefix = prefix_in(family, names)
    table, experts = tensor_table(family, architecture, shapes, prefix), _expert_table(family, architecture, prefix)
    wanted = set(table).union(*([one.fused] if one.fused in names else one.each for one in experts.values()))
    _resolve_copies(family, architecture, tensors, names, prefix)
    faults = {"missing": sorted(wanted - names.keys()), "unexpected": sorted(names.keys() - wanted)}
    if any(faults.values()):
        raise InputError("; ".join(_listing(kind, faulty) for kind, faulty in faults.items() if faulty))
    params = {
        path: place(path, _read_experts(one, shapes[path].shape, tensors, names)) for path, one in experts.items()
    }
    # Load the largest tensors first, while there is still memory for their temporary copies.
    for name, paths in sorted(table.items(), key=lambda entry: -shapes[entry[1][0]].size):
        sizes = [shapes[path].shape[0] for path in paths]
        shape = (sum(sizes), *shapes[paths[0]].shape[1:])
        expected = _to_stored_layout(family, paths[0], np.broadcast_to(0, shape)).shape
        tensor = _checked(name, tensors[names[name]], expected)
        if family.transposed and paths[0].startswith("layer_"):
            tensor = tensor.T
        for path, part in zip(paths, _unstacked(family, tensor.reshape(shape), sizes), strict=True):
            params[path] = place(path, np.ascontiguousarray(part))
    in_order = itertools.chain(*table.values(), experts)
    return traverse_util.unflatten_dict({path: params[path] for path in in_order}, sep="/")


def export_tensors(family: Family, architecture: Architecture, params: Params, prefixed: bool) -> dict[str, np.ndarray]:
    leaves = traverse_util.flatten_dict(params, sep="/")
    prefix = f"{family.prefix}." if prefixed and family.prefix else ""
    tensors = {}
    for name, paths in tensor_table(family, architecture, leaves, prefix).items():
        parts = [np.asarray(leaves[path], np.float32) for path in paths]
        tensors[name] = _to_stored_layout(family, paths[0], stacked(family, parts))
    for path, stored in _expert_table(family, architecture, prefix).items():
        if path in leaves:
            tensors |= zip(stored.each, np.asarray(leaves[path], np.float32), strict=True)
    for layout in _layouts(family, architecture):
        bias = f"{layout.names.get('lm')}.bias"
        if layout.shared_bias and bias in tensors:
            tensors[layout.shared_bias] = tensors[bias]
        if layout.row_bias and bias in tensors:
            tensors[layout.row_bias] = tensors.pop(bias)[None]
    return tensors
