"""Decides a model's dtype in memory and its sharding over the devices."""

from dataclasses import dataclass
from typing import Literal, get_args

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from fairjax.engine import memory, mesh
from fairjax.errors import InputError, check_choice
from fairjax.models import additions, sharding, transformer
from fairjax.models.architecture import Architecture
from fairjax.models.weights import Place

Dtype = Literal["float32", "checkpoint"]
_MAX_TENSOR_PARALLEL = 8  # the devices of one host; across hosts, two all-reduces per layer are slow


@dataclass(frozen=True)
class Placement:
    dtype: Dtype = "float32"
    sharded: bool = False
    tensor_parallel: int | None = None

    def __post_init__(self) -> None:
        check_choice("dtype", self.dtype, get_args(Dtype))
        if self.tensor_parallel and jax.device_count() % self.tensor_parallel:
            raise InputError(
                f"`tensor_parallel` is {self.tensor_parallel}, which does not divide the number of devices "
                f"({jax.device_count()})."
            )

    def mesh_for(self, architecture: Architecture) -> Mesh:
        widest = max(size for size in range(1, _MAX_TENSOR_PARALLEL + 1) if jax.device_count() % size == 0)
        replica_size = self.tensor_parallel or (widest if self.sharded else 1)
        return mesh.make_mesh(replica_size, architecture.layers[0].key_heads)

    def _sharding(self, device_mesh: Mesh, path: str, shape: tuple[int, ...]) -> NamedSharding:
        return NamedSharding(device_mesh, sharding.parameter_spec(path, shape, device_mesh.shape, self.sharded))

    def abstract_params(self, architecture: Architecture, dtype: np.dtype) -> transformer.Params:
        """Returns the parameter tree with shapes and shardings in place of arrays."""
        device_mesh = self.mesh_for(architecture)
        shapes = additions.flatten(transformer.param_shapes(architecture))
        leaves = {
            path: jax.ShapeDtypeStruct(leaf.shape, dtype, sharding=self._sharding(device_mesh, path, leaf.shape))
            for path, leaf in shapes.items()
        }
        return additions.unflatten(leaves)

    def placer(self, architecture: Architecture) -> Place:
        device_mesh = self.mesh_for(architecture)

        def place(path: str, tensor: np.ndarray) -> jax.Array:
            held = tensor.astype(np.float32, copy=False) if self.dtype == "float32" else tensor
            # Waiting keeps the host from reading ahead of the transfers.
            return mesh.put(held, self._sharding(device_mesh, path, tensor.shape)).block_until_ready()

        return place

    def make_room(self, name: str, architecture: Architecture, stored: np.dtype | None) -> Place:
        """Raises if the model cannot fit, and otherwise returns the function that places its tensors.

        If the checkpoint's dtype `stored` is not known yet, bfloat16 is assumed.
        """
        stored = np.dtype("bfloat16") if stored is None else stored
        held = np.dtype("float32") if self.dtype == "float32" else stored
        memory.require_room(name, self.abstract_params(architecture, held), widened=held.itemsize > stored.itemsize)
        return self.placer(architecture)
