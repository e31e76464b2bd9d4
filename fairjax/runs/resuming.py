"""Keeps the finished parts of a long job beside its checkpoints, so that a killed run loses only the current part."""

import contextlib
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from fairjax import files
from fairjax.engine import mesh, progress
from fairjax.errors import InputError
from fairjax.scoring import parts

FORMAT_VERSION = 1
PARTS_SUFFIX = ".parts"
Row = TypeVar("Row")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _is_intact(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format_version"] > FORMAT_VERSION
        intact = stored.get("sha256") == _digest(stored.get("value"))
    except (ValueError, KeyError, TypeError):
        newer = intact = False
    if newer:
        raise InputError(f"{path} was written by a newer fairjax. Upgrade to resume the run.")
    if not intact:
        progress.say(f"{path} is damaged; computing it again.")
    return intact


def remember(path: Path, compute: Callable[[], Any]) -> Any:
    """Returns the value stored at `path`, or else computes and stores it."""
    if mesh.from_leader(_is_intact(path)):
        return json.loads(path.read_bytes())["value"]
    value = json.loads(json.dumps(compute()))  # as a resumed run will see it
    if mesh.is_leader():
        files.write_text(path, json.dumps({"format_version": FORMAT_VERSION, "sha256": _digest(value), "value": value}))
    return value


def keeping_parts(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Returns a context in which a local model's outputs are remembered as they are computed."""
    return parts.kept_by(lambda name, compute: remember(folder / f"{name}.json", compute))


def remember_in_parts(path: Path, compute: Callable[[], Any]) -> Any:
    """Like `remember`, but also stores the parts of the work, until the whole is stored."""
    folder = path.with_suffix(PARTS_SUFFIX)
    with keeping_parts(folder):
        value = remember(path, compute)
    mesh.from_leader(0)  # another host may still be reading a part
    if mesh.is_leader():
        files.remove(folder)
    return value


def in_chunks(
    folder: Path, rows: Iterable[Row], size: int, compute: Callable[[list[Row]], Any], total: int | None
) -> Iterator[tuple[list[Row], Any]]:
    """Yields each chunk of rows with its result. A chunk is stored under its own hash, since a stream has none."""
    remaining, done = iter(rows), 0
    with progress.task("Scoring", total) as advance:
        while chunk := list(itertools.islice(remaining, size)):
            with progress.part(advance, len(chunk)):
                computed = remember(
                    folder / f"rows_{done}_{_digest(chunk)[:16]}.json", functools.partial(compute, chunk)
                )
            yield chunk, computed
            done += len(chunk)
