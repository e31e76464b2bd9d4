"""How a model's weights lie on a grid of devices.

A layer is split by heads and by its MLP's inner width. Each device then works on its own part, the parts are
summed twice a layer, and no weight moves. The vocabulary is split in the same way.
"""

import math
from collections.abc import Mapping

from jax.sharding import PartitionSpec

# The grid's axes. Each replica has its own rows of a batch. The devices of one replica share a copy of the model:
# all of them split the MLP, but only as many as there are key heads can split attention.
DATA, MODEL, MLP = "data", "model", "mlp"
AXES = DATA, MODEL, MLP
_TENSOR_PARALLEL = MODEL, MLP

# A module's name -> the dimension of its [outputs, inputs] weight that is split, and over which axes.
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


def parameter_spec(path: str, shape: tuple[int, ...], sizes: Mapping[str, int], sharded: bool) -> PartitionSpec:
    """With `sharded`, the axes that would hold copies of a matrix split it further."""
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
