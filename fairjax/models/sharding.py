"""Shards a model's weights over the device mesh.

Tensor parallelism splits a layer by attention heads and by the MLP's inner width, as in Megatron. This needs two
all-reduces per layer, and never moves a weight. The vocabulary is sharded in the same way.
"""

import math
from collections.abc import Mapping

from jax.sharding import PartitionSpec

# The mesh's axes. `data` indexes the replicas, which get different rows of a batch. One replica spans `model` × `mlp`
# devices. All of them shard the MLP, but attention is sharded over `model` only, since that axis must divide the number
# of KV heads.
DATA, MODEL, MLP = "data", "model", "mlp"
AXES = DATA, MODEL, MLP
_TENSOR_PARALLEL = MODEL, MLP

# For each module: which dimension of its [outputs, inputs] weight is sharded, and over which axes.
_SPLITS: dict[str, tuple[int, tuple[str, ...]]] = {
    "query": (0, (MODEL,)),
    "key": (0, (MODEL,)),
    "value": (0, (MODEL,)),
    "output": (1, (MODEL,)),
    "cross_query": (0, (MODEL,)),
    "cross_output": (1, (MODEL,)),
    "gate": (0, _TENSOR_PARALLEL),
    "up": (0, _TENSOR_PARALLEL),
    "down": (1, _TENSOR_PARALLEL),
    "tokens": (0, _TENSOR_PARALLEL),
    "lm": (0, _TENSOR_PARALLEL),
}


def expert_spec(module: str, leaf: str, shape: tuple[int, ...], sizes: Mapping[str, int]) -> PartitionSpec:
    """Returns how a stack of experts is split while it computes: each like a dense MLP, along its inner width."""
    dimension, axes = _SPLITS[module]
    has_inner_width = leaf != ("lora_up" if dimension else "lora_down")
    placed: list[tuple[str, ...] | None] = [None, None]
    if has_inner_width and shape[1 + dimension] % math.prod(sizes[axis] for axis in axes) == 0:
        placed[dimension] = tuple(axis for axis in axes if sizes[axis] > 1) or None
    return PartitionSpec(None, *placed)


def parameter_spec(path: str, shape: tuple[int, ...], sizes: Mapping[str, int], sharded: bool) -> PartitionSpec:
    """Returns a parameter's partition spec. With `sharded`, axes that would replicate a matrix shard it too (FSDP)."""
    if len(shape) == 3 and path.split("/")[-2] in _SPLITS:  # a stack of experts
        return PartitionSpec(None, *parameter_spec(path, shape[1:], sizes, sharded))
    if len(shape) != 2:
        return PartitionSpec()
    placed: list[tuple[str, ...]] = [(), ()]

    def split(dimension: int, axes: tuple[str, ...]) -> bool:
        divides = shape[dimension] % math.prod(sizes[axis] for axis in placed[dimension] + axes) == 0
        if divides:
            placed[dimension] += tuple(axis for axis in axes if sizes[axis] > 1)
        return divides

    dimension, axes = _SPLITS.get(path.split("/")[-2], (1, ()))
    split(dimension, axes)
    if sharded:
        unused = tuple(axis for axis in AXES if axis not in placed[dimension])
        if not split(1 - dimension, unused):
            split(dimension, unused)
    return PartitionSpec(*(axes or None for axes in placed))
