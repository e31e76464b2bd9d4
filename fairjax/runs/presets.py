"""Finds config files and flattens their `extends` chains."""

from pathlib import Path
from typing import Any

from fairjax.data import documents
from fairjax.errors import InputError, suggest

FORMAT_VERSION = 1
_PACKAGE = Path(__file__).parent.parent
# A wheel holds the presets inside the package, a checkout beside it.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def available() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def read(name: str, folder: Path = Path(), chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Returns the values of a preset, or else of a file, or else of the job with this name."""
    path = available().get(name) or folder / Path(name).expanduser()
    if not path.is_file():
        if name.isidentifier():
            return {"job": name}
        hint = "" if path.suffix else f" {suggest(name, available())}"
        raise InputError(f"Config {name!r} is neither a preset nor a file.{hint}")
    values = documents.read_extending(path, chain, FORMAT_VERSION, "job")
    parent = values.pop("extends", None)
    return (read(str(parent), path.parent, (*chain, path.resolve())) if parent else {}) | values
