"""Public datasets by name: looked up in $FAIRJAX_DATA, then in the user's cache, then downloaded."""

import functools
import os
import urllib.parse
import uuid
from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairjax import notices
from fairjax.data import documents, in_memory, recipes
from fairjax.data.reading import DataFile, Part, Reading, named_table, path_of, reading_of, table_of
from fairjax.errors import InputError, first_line, suggest
from fairjax.files import atomic, cache_folder, fingerprint, sha256

RESOURCES = Path(__file__).parent / "resources"
Location = str | os.PathLike[str]
Data = Location | in_memory.Table
_RETRIES = 2


@dataclass(frozen=True)
class Source:
    """What a `data` setting points at: local files, tables in memory, or an `hf:` id to stream."""

    name: str
    paths: tuple[Path, ...] = ()
    credit: str | None = None
    tables: tuple[DataFile, ...] = ()
    hub: DataFile | None = None  # an `hf:` id that has options for reading it

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.paths or self.tables or (self.hub or self.name,)

    @property
    def is_stream(self) -> bool:
        """Whether the data is streamed. A stream may never end, so it cannot be counted or checked in advance."""
        if self.tables:
            return not all(isinstance(part.table, Sized) for part in self.tables)
        return not self.paths

    @property
    def reading(self) -> Reading:
        return reading_of(self.parts[0])

    @property
    def files(self) -> tuple[Path, ...]:
        """The local files. Raises for a stream or a table in memory, so use it for formats that only exist as files."""
        if not self.paths:
            raise InputError(f"{self.name}: this data must be a file or a folder in its published format.")
        return self.paths

    @functools.cached_property
    def provenance(self) -> dict[str, str | None]:
        digest = fingerprint(self.paths) if self.paths else None
        if self.tables:  # a stream in memory cannot be hashed, so it gets an id that matches no earlier run
            digest = uuid.uuid4().hex if self.is_stream else in_memory.fingerprint(map(table_of, self.tables))
        return {"name": str(self.name), "hash": digest, "credit": self.credit}


@functools.cache
def entries() -> dict[str, dict[str, Any]]:
    return dict(documents.read_document(RESOURCES / "datasets.yaml"))


def _download(url: str, path: Path, checksum: str | None) -> None:
    """Downloads a file and verifies its checksum. The file appears only once it is complete."""
    import pooch  # slow to import

    fetcher = pooch.create(
        path.parent, "", registry={path.name: checksum}, urls={path.name: url}, retry_if_failed=_RETRIES
    )
    fetcher.fetch(path.name)


def _fetched(url: str, path: Path, checksum: str | None, other_place: str = "") -> Path:
    try:
        _download(url, path, checksum)
    except (OSError, ValueError) as error:  # a network error or a wrong checksum
        raise InputError(
            f"Cannot download {url} ({first_line(error)[:160]}). Fetch it yourself and save it as {path}{other_place}."
        ) from None
    return path


def _present(entry: dict[str, Any], file: str) -> Path | None:
    folders = filter(None, [os.environ.get("FAIRJAX_DATA"), cache_folder() / "data"])
    for path in (Path(folder) / entry["folder"] / file for folder in folders):
        if path.is_file():
            if entry["files"][file] and sha256(path) != entry["files"][file]:
                raise InputError(
                    f"{path} is not the published file: its SHA-256 differs. Remove it to have it downloaded, "
                    "or pass its path as the data to use it as it is."
                )
            return path
    return None


def _published(entry: dict[str, Any], file: str) -> Path:
    url = f"{entry['upstream']}/{urllib.parse.quote(entry.get('renamed', {}).get(file, file))}"
    other_place = f", or as {entry['folder']}/{file} in the folder $FAIRJAX_DATA"
    cached = cache_folder() / "data" / entry["folder"] / file
    return _present(entry, file) or _fetched(url, cached, entry["files"][file], other_place)


def _undamaged(name: str, entry: dict[str, Any], file: str) -> Path:
    """Returns the published file or, if the registry lists damaged lines in it, a copy without them.

    The checksum has already identified the file, so this never drops a line from a user's own data.
    """
    path = _published(entry, file)
    if not (damaged := entry.get("damaged_lines", {}).get(file)):
        return path
    notices.add(f"{name}: the published {file} has damaged lines, which are left out: {', '.join(map(str, damaged))}.")
    with path.open("rb") as lines:
        content = b"".join(line for number, line in enumerate(lines, 1) if number not in damaged)
    copy = cache_folder() / "data" / "derived" / name / file
    if not copy.is_file() or copy.read_bytes() != content:
        with atomic(copy) as partial:
            partial.write_bytes(content)
    return copy


def _derived(name: str, entry: dict[str, Any]) -> tuple[Path, ...]:
    """Returns a prepared copy of a derived dataset, or else builds it from the publisher's downloads."""
    if all(prepared := [_present(entry, file) for file in entry["files"]]):
        return tuple(filter(None, prepared))
    if entry["recipe"] is None:
        raise InputError(
            f"{name} is not in the folder $FAIRJAX_DATA, and its publisher offers no direct download. "
            f"Fetch the original from {entry['upstream']}, and pass its file as the data."
        )
    folder = cache_folder() / "data" / "derived" / name
    originals = cache_folder() / "originals" / name
    if not folder.is_dir():
        listed = entry.get("downloads", {}).items()
        downloads = [_fetched(f"{entry['upstream']}/{file}", originals / file, checksum) for file, checksum in listed]
        needed = [path for other in entry.get("needs", ()) for path in resolve(other).paths]
        with atomic(folder) as partial:
            partial.mkdir()
            recipes.RECIPES[entry["recipe"]](downloads, needed, partial)
    if difference := entry.get("differs"):
        notices.add(f"{name} was derived from its publisher's files. Unlike the documented copy, {difference}.")
    return tuple(folder / file for file in entry["files"])


def _memory_source(data: DataFile) -> Source:
    splits = in_memory.splits(table_of(data))
    parts = tuple(named_table(f"<{name} split>", table, data.reading) for name, table in splits.items())
    return Source(data.name, tables=parts or (data,))


def part_name(part: Part) -> str:
    return part.name if isinstance(part, Path) else str(part)


def named(data: Data) -> Location:
    """Wraps a table in memory in a `DataFile`, so that it can be passed wherever a file name can."""
    return data if isinstance(data, str | os.PathLike) else DataFile(data)


def resolve(data: Data) -> Source:
    """Resolves a registry name, an `hf:` id, a file, a folder of files, or a table. `./name` is always a path."""
    location = named(data)
    if isinstance(location, DataFile) and location.table is not None:
        return _memory_source(location)
    name = str(os.fspath(location))
    if name.startswith("hf:"):
        return Source(name, hub=location if isinstance(location, DataFile) else None)
    if isinstance(location, str | DataFile) and name in entries():
        entry = entries()[name]
        credit = f"{entry['citation']}; licence: {entry['licence']}"
        if "packaged" in entry:
            return Source(name, (RESOURCES / entry["packaged"],), credit)
        if "recipe" in entry:
            return Source(name, _derived(name, entry), credit)
        if "notice" in entry:
            notices.add(entry["notice"])
        reading = DataFile(name, **entry.get("reading", {}))
        files = (_undamaged(name, entry, file) for file in entry["files"])
        return Source(name, tuple(path_of(file, like=reading) for file in files), credit)
    path = path_of(location)
    if name and path.is_dir():
        inside = (file for file in path.iterdir() if file.is_file())
        paths = sorted(file for file in inside if not file.name.upper().startswith((".", "LICEN", "README")))
        if not paths:
            raise InputError(f"The folder {path} holds no data files.")
        return Source(name, tuple(path_of(file, like=location) for file in paths))
    if not path.is_file():
        hint = "" if path.suffix or "/" in name else f" {suggest(name, entries())}"
        raise InputError(f"Data {name!r} is neither an existing file nor a registered dataset.{hint}")
    return Source(name, (path,))
