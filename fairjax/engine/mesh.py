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

from fairjax.models.sharding import AXES, DATA

Tree = TypeVar("Tree")


@functools.cache
def make_mesh(tensor_parallel: int = 1, key_heads: int = 1) -> Mesh:
    """Neighbouring devices form a replica, since they exchange the most."""
    model_axis = math.gcd(tensor_parallel, key_heads)
    devices = np.array(jax.devices()).reshape(-1, model_axis, tensor_parallel // model_axis)
    return Mesh(devices, AXES, axis_types=(AxisType.Auto,) * len(AXES))


def mesh_of(params: Any) -> Mesh:
    """The grid that these parameters were loaded onto. Others count as copied to every device."""
    meshes = (getattr(getattr(leaf, "sharding", None), "mesh", None) for leaf in jax.tree.leaves(params))
    ours = [mesh for mesh in set(meshes) if isinstance(mesh, Mesh) and mesh.axis_names == AXES]
    return min(ours, key=lambda mesh: mesh.shape[DATA]) if ours else make_mesh()


def replicated_sharding(mesh: Mesh | None = None) -> NamedSharding:
    return NamedSharding(mesh or make_mesh(), PartitionSpec())


def put(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
    if sharding.mesh.size == 1:
        return jax.device_put(array)
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def _put_all(tree: Tree, sharding: NamedSharding) -> Tree:
    return jax.tree.map(lambda array: put(array, sharding), tree)


def put_rows(tree: Tree, axis: int = 0, mesh: Mesh | None = None) -> Tree:
    """Splits one axis over all the devices, as training does."""
    return _put_all(tree, NamedSharding(mesh or make_mesh(), PartitionSpec(*[None] * axis, AXES)))


def shard_over_replicas(tree: Tree, mesh: Mesh) -> Tree:
    """Splits the first axis over the replicas. The devices of a replica get the same rows."""
    return _put_all(tree, NamedSharding(mesh, PartitionSpec(DATA)))


def replicated(tree: Tree, mesh: Mesh | None = None) -> Tree:
    return _put_all(tree, replicated_sharding(mesh))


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
