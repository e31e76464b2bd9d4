"""Reads a checkpoint's tensors one at a time, from safetensors or PyTorch files, and writes safetensors."""

import collections
import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import safetensors.numpy

from fairjax.errors import InputError

# The weights of a model that transformers cannot reproduce. It does not look for this name, so it cannot load them by
# mistake.
OWN_WEIGHTS = "fairjax_base.safetensors"
# In order of preference.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    OWN_WEIGHTS,
)
_COMPACT = {"BF16": "bfloat16", "F16": "float16"}


class Stored(NamedTuple):
    read: Callable[[str], np.ndarray]
    size: int
    compact: str | None  # the dtype's name, if it has 16 bits


def shard_names(index: Path) -> list[str]:
    try:
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        if any(Path(name).name != name for name in names):
            raise ValueError("a shard lies outside the folder")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index} is not a valid index of shards ({error}).") from None
    return names


def weight_files(folder: Path) -> list[Path]:
    for name in WEIGHT_FILES:
        if (folder / name).is_file():
            names = shard_names(folder / name) if name.endswith(".json") else [name]
            return [folder / shard for shard in names]
    raise InputError(f"{folder} has no weights: expected one of {', '.join(WEIGHT_FILES)}.")


def _open_safetensors(path: Path) -> dict[str, Stored]:
    def read(name: str) -> np.ndarray:
        # Reopen the file for each tensor, because the mapped pages that were read count as resident memory until it is
        # closed.
        with safetensors.safe_open(path, framework="np") as file:
            return file.get_tensor(name)  # type: ignore[no-any-return]

    try:
        with safetensors.safe_open(path, framework="np") as file:
            headers = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118  (it is no dict)
            return {
                name: Stored(read, math.prod(header.get_shape()), _COMPACT.get(header.get_dtype()))
                for name, header in headers.items()
            }
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated or corrupt ({error}). Fetch or save it again.") from None


def read_metadata(path: Path, key: str, version: int, what: str) -> dict[str, Any]:
    """Reads the versioned JSON that fairjax stores in the header of its own safetensors files."""
    try:
        with safetensors.safe_open(path, framework="np") as file:
            stored = dict(json.loads((file.metadata() or {})[key]))
        if stored["format_version"] <= version:
            return stored
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated or corrupt ({error}). Fetch or save it again.") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not {what}.") from None
    raise InputError(f"{path} was written by a newer fairjax. Upgrade to load it.")


def _open_pytorch(path: Path) -> dict[str, Stored]:
    try:
        import torch
    except ImportError:
        raise InputError(
            f"{path} is a PyTorch file, and the model has no safetensors weights. "
            "Install the `torch` extra to read it; fairjax.save then writes a copy that needs no PyTorch."
        ) from None
    if torch.__version__ < "2.6":
        raise InputError(f"Reading {path} safely needs PyTorch 2.6 or later, not {torch.__version__}.")
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if not all(isinstance(tensor, torch.Tensor) for tensor in state.values()):
            raise TypeError
    except Exception:  # the restricted unpickler fails in many ways, all with this meaning
        raise InputError(f"{path} is truncated, corrupt, or holds something other than tensors.") from None
    return of_state(state)


def of_state(state: Mapping[str, Any]) -> dict[str, Stored]:
    """Wraps a PyTorch state dict.

    Each tensor is copied when read, since JAX on a CPU would otherwise alias its memory.
    """
    import torch

    def read(name: str) -> np.ndarray:
        tensor = state[name].detach().to("cpu", copy=True)
        if tensor.dtype == torch.bfloat16:  # PyTorch cannot convert this dtype to NumPy
            return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)  # type: ignore[no-any-return]
        return tensor.numpy()  # type: ignore[no-any-return]

    compact = {torch.bfloat16: "bfloat16", torch.float16: "float16"}
    return {name: Stored(read, tensor.numel(), compact.get(tensor.dtype)) for name, tensor in state.items()}


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str]) -> None:
    # safetensors writes an array's raw memory, so a transposed view would be scrambled.
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    try:
        safetensors.numpy.save_file(contiguous, path, metadata=metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from None


class Tensors(Mapping[str, np.ndarray]):
    def __init__(self, files: list[Path], stored: Mapping[str, Stored] | None = None) -> None:
        self.stored = dict(stored or {})
        for path in files:
            if not path.is_file():
                raise InputError(f"{path} is missing, though the index of shards lists it.")
            self.stored |= (_open_pytorch if path.suffix == ".bin" else _open_safetensors)(path)

    @property
    def dtype(self) -> np.dtype:
        """The dtype of most of the weights."""
        counts = collections.Counter[str]()
        for stored in self.stored.values():
            counts[stored.compact or "float32"] += stored.size
        return np.dtype(max(counts, key=counts.__getitem__, default="float32"))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.stored[name].read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)
