"""Loading a model onto the devices, and saving it from them."""

import functools
import os
from pathlib import Path

from fairjax.engine import mesh
from fairjax.errors import InputError
from fairjax.models.model import Model, read_model, write_model


def load(name: str | os.PathLike[str], *, sharded: bool = False) -> Model:
    """Loads a Hugging Face model from a folder or a hub id (`name` or `name@revision`).

    With `sharded`, each matrix is split over the devices instead of copied to each.
    """
    return read_model(name, functools.partial(mesh.put_parameter, sharded=sharded))


def save(model: Model, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Saves in Hugging Face format, atomically. `overwrite` replaces a folder that holds a model."""
    path = Path(folder).expanduser()
    on_host = model.with_params(mesh.to_host(model.params))
    if not mesh.is_leader():
        return
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        if not (path / "config.json").is_file():
            raise InputError(f"{path} exists and is not a model folder. Choose a new or empty folder.")
        if not overwrite:
            raise InputError(f"{path} already holds a model. Pass overwrite=True to replace it.")
    write_model(on_host, path)
