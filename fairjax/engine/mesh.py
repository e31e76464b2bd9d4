"""Builds the device mesh over all hosts, and places arrays on it. `models.sharding` names the axes.

Every host builds the same global batch and feeds its own shards to its devices, so results do not depend on the number
of hosts.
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
    """Builds the (data, model, mlp) mesh. Adjacent devices form a replica, since they communicate the most."""
    model_axis = math.gcd(tensor_parallel, key_heads)
    devices = np.array(jax.devices()).reshape(-1, model_axis, tensor_parallel // model_axis)
    return Mesh(devices, AXES, axis_types=(AxisType.Auto,) * len(AXES))


def mesh_of(params: Any) -> Mesh:
    """Returns the mesh that these parameters were loaded onto, or a data-parallel mesh if they are on none of ours."""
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
    """Shards one axis of each array over all the devices, as data-parallel training does."""
    return _put_all(tree, NamedSharding(mesh or make_mesh(), PartitionSpec(*[None] * axis, AXES)))


def shard_over_replicas(tree: Tree, mesh: Mesh) -> Tree:
    """Shards the first axis over the `data` axis, so the devices of one replica get the same rows."""
    return _put_all(tree, NamedSharding(mesh, PartitionSpec(DATA)))


def replicated(tree: Tree, mesh: Mesh | None = None) -> Tree:
    return _put_all(tree, replicated_sharding(mesh))


def to_host(tree: Any) -> Any:
    """Gathers each array into a complete NumPy array on every host. All hosts must call it together."""

    def fetch(array: Any) -> np.ndarray:
        if isinstance(array, jax.Array) and not (array.is_fully_addressable or array.is_fully_replicated):
            return multihost_utils.process_allgather(array, tiled=True)
        return np.asarray(array)

    return jax.tree.map(fetch, tree)


def is_leader() -> bool:
    """Returns whether this is process 0, the only one that writes results and shows progress."""
    return jax.process_index() == 0


def from_leader(value: int) -> int:
    """Broadcasts the leader's value to every host. It also acts as a barrier."""
    return int(multihost_utils.broadcast_one_to_all(np.int32(value))) if jax.process_count() > 1 else value


def describe() -> dict[str, Any]:
    device = jax.local_devices()[0]
    counts = {"count": jax.device_count(), "processes": jax.process_count()}
    return {"platform": device.platform, "kind": device.device_kind, **counts}
