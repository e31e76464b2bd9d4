"""Finds config files and flattens their `extends` chains."""

import textwrap
from pathlib import Path
from typing import Any

from fairjax.data import documents, text
from fairjax.errors import InputError, suggest

FORMAT_VERSION = 1
_PACKAGE = Path(__file__).parent.parent
# A wheel holds the presets inside the package, a checkout beside it.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def available() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def listing() -> str:
    """Each preset with the comment that it opens with."""
    entries = []
    for name, path in available().items():
        comment = " ".join(line[2:] for _, line in text.lines(path) if line.startswith("# "))
        entries.append(textwrap.fill(comment, 100, initial_indent=f"{name:<19}", subsequent_indent=" " * 19))
    return "\n".join(entries)


def read(name: str, folder: Path = Path(), chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A preset, else a file, else a job with its defaults."""
    path = available().get(name) or folder / Path(name).expanduser()
    if not path.is_file():
        if name.isidentifier():
            return {"job": name}
        hint = "" if path.suffix else f" {suggest(name, available())}"
        raise InputError(f"Config {name!r} is neither a preset nor a file.{hint}")
    values = documents.read_extending(path, chain, FORMAT_VERSION, "job")
    parent = values.pop("extends", None)
    return (read(str(parent), path.parent, (*chain, path.resolve())) if parent else {}) | values
