"""Where arrays live: a grid over every device of every host, with the axes that `models.sharding` names.

Each host builds the same global batch and hands its own rows to its devices, so no result depends on the
number of hosts.
"""

import functools
import math
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fairjax.models.sharding import AXES, LANES

Tree = TypeVar("Tree")


@functools.cache
def make_grid(tensor_parallel: int = 1, key_heads: int = 1) -> Mesh:
    """Neighbouring devices form a lane, since they exchange the most."""
    heads = math.gcd(tensor_parallel, key_heads)
    devices = np.array(jax.devices()).reshape(-1, heads, tensor_parallel // heads)
    return Mesh(devices, AXES, axis_types=(AxisType.Auto,) * len(AXES))


def grid_of(params: Any) -> Mesh:
    """The grid that these parameters were loaded onto. Others count as copied to every device."""
    grids = (getattr(getattr(leaf, "sharding", None), "mesh", None) for leaf in jax.tree.leaves(params))
    ours = [grid for grid in set(grids) if isinstance(grid, Mesh) and grid.axis_names == AXES]
    return min(ours, key=lambda grid: grid.shape[LANES]) if ours else make_grid()


def everywhere(grid: Mesh | None = None) -> NamedSharding:
    return NamedSharding(grid or make_grid(), PartitionSpec())


def put(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    if sharding.mesh.size == 1:
        return jax.device_put(array)
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def _put_all(tree: Tree, sharding: NamedSharding) -> Tree:
    return jax.tree.map(lambda array: put(array, sharding), tree)


def put_rows(tree: Tree, axis: int = 0, grid: Mesh | None = None) -> Tree:
    """Splits one axis over all the devices, as training does."""
    return _put_all(tree, NamedSharding(grid or make_grid(), PartitionSpec(*[None] * axis, AXES)))


def put_lanes(tree: Tree, grid: Mesh) -> Tree:
    """Splits the first axis over the lanes. The devices of a lane get the same rows."""
    return _put_all(tree, NamedSharding(grid, PartitionSpec(LANES)))


def replicated(tree: Tree, grid: Mesh | None = None) -> Tree:
    return _put_all(tree, everywhere(grid))


def to_host(tree: Any) -> Any:
    """Whole NumPy arrays on every host. Every host must call it."""

    def fetch(array: Any) -> np.ndarray:
        if isinstance(array, jax.Array) and not (array.is_fully_addressable or array.is_fully_replicated):
            return multihost_utils.process_allgather(array, tiled=True)
        return np.asarray(array)

    return jax.tree.map(fetch, tree)


def is_leader() -> bool:
    """Only the leading process writes results and draws progress."""
    return jax.process_index() == 0


def from_leader(value: int) -> int:
    """The leader's value on every host. It doubles as a barrier."""
    return int(multihost_utils.broadcast_one_to_all(np.int32(value))) if jax.process_count() > 1 else value


def describe() -> dict[str, Any]:
    device = jax.local_devices()[0]
    counts = {"count": jax.device_count(), "processes": jax.process_count()}
    return {"platform": device.platform, "kind": device.device_kind, **counts}
