"""Where arrays live: one mesh axis over every device of every host.

Each host builds the same global batch and hands its own rows to its devices, so no result depends on the
number of hosts.
"""

import functools
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")
_AXIS = "devices"


@functools.cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (_AXIS,), axis_types=(AxisType.Auto,))


def along(axis: int | None) -> NamedSharding:
    """Splits one axis of an array over the devices; None copies the array to each."""
    return NamedSharding(_mesh(), PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, _AXIS))


def put(array: np.ndarray, axis: int | None) -> jax.Array:
    if jax.device_count() == 1:
        return jax.device_put(array)
    return jax.make_array_from_callback(array.shape, along(axis), lambda index: array[index])


def put_rows(tree: Tree, axis: int = 0) -> Tree:
    return jax.tree.map(lambda array: put(array, axis), tree)


def replicated(tree: Tree) -> Tree:
    return jax.tree.map(lambda array: put(array, None), tree)


def put_parameter(array: np.ndarray, sharded: bool) -> jax.Array:
    """With `sharded`, a matrix is split along its first axis that the device count divides."""
    divisible = (axis for axis, size in enumerate(array.shape) if size % jax.device_count() == 0)
    return put(array, next(divisible, None) if sharded and array.ndim > 1 else None)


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
