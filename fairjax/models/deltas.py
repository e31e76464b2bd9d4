"""Reads and writes deltas: safetensors files with the tensors and settings that differ from one exact base model."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pydantic

from fairjax.errors import InputError
from fairjax.models import additions
from fairjax.models.model import Model, SelfDebias
from fairjax.models.tensors import Tensors, read_metadata, write_tensors
from fairjax.models.weights import Place

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Header:
    base: str  # as `load` takes it
    revision: str
    self_debias: SelfDebias | None = None


def changed_share(model: Model, base: Model) -> float:
    """Returns the size of the changed parameters relative to the base. Frozen ones are recognised by identity."""
    known, leaves = additions.flatten(base.params), additions.flatten(model.params)
    changed = sum(leaf.size for name, leaf in leaves.items() if leaf is not known.get(name))
    return float(changed / sum(leaf.size for leaf in known.values()))


def write(path: Path, model: Model, base: Model) -> None:
    """Writes the delta from `base`, which must be unchanged since loading. Both models must be on the host."""
    if base.revision is None:
        raise InputError(f"{base.name} has changed since it was loaded, so a delta cannot refer to it.")
    known = additions.flatten(base.params)
    changed = {
        name: np.asarray(leaf, np.float32)
        for name, leaf in additions.flatten(model.params).items()
        if leaf is not known.get(name) and not np.array_equal(leaf, known.get(name, ()))
    }
    header = dataclasses.asdict(Header(base.name, base.revision, model.self_debias))
    write_tensors(path, changed, {"fairjax_delta": json.dumps({"format_version": FORMAT_VERSION, **header})})


def read_header(path: Path) -> Header:
    what = "a fairjax delta. For a Hugging Face model, give its folder"
    try:
        return pydantic.TypeAdapter(Header).validate_python(read_metadata(path, "fairjax_delta", FORMAT_VERSION, what))
    except pydantic.ValidationError:
        raise InputError(f"{path} is not {what}.") from None


def apply(path: Path, base: Model, place: Place) -> Model:
    header, leaves, tensors = read_header(path), additions.flatten(base.params), dict(Tensors([path]))
    if header.revision != base.revision:
        raise InputError(f"{path} was made for other weights than {base.name} now holds.")
    for name, tensor in tensors.items():
        module = name.rpartition("/")[0]
        partners = ("lora_down", "lora_up") if "/lora_" in name else ("weight", "bias")
        down = np.shape(tensors.get(f"{module}/lora_down", ()))
        rank = down[-2] if len(down) > 1 else 0
        expected = leaves[name].shape if name in leaves else additions.addition_shape(base, name, rank)
        if tensor.shape != expected or (name not in leaves and any(f"{module}/{p}" not in tensors for p in partners)):
            raise InputError(f"{path}: tensor {name} of shape {tensor.shape} does not fit {base.name}.")
        if not np.isfinite(tensor).all():
            raise InputError(f"{path}: tensor {name} holds NaN or infinite values.")
    leaves |= {name: place(name, tensor.astype(np.float32)) for name, tensor in tensors.items()}
    return dataclasses.replace(base.with_params(additions.unflatten(leaves)), self_debias=header.self_debias)
