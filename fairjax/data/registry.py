"""Public datasets by name: looked up in $FAIRJAX_DATA, then in the user's cache, then downloaded."""

import functools
import os
import shutil
import time
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from fairjax.data import text
from fairjax.errors import InputError, suggest
from fairjax.files import atomic, cache_folder, fingerprint, sha256

RESOURCES = Path(__file__).parent / "resources"
Location = str | os.PathLike[str]
_PAUSES = 1, 4  # seconds before each further attempt at a download


@dataclass(frozen=True)
class Source:
    """What a `data` setting points at: local files, or an `hf:` id to stream."""

    name: str
    paths: tuple[Path, ...] = ()
    credit: str | None = None

    @property
    def parts(self) -> tuple[Path | str, ...]:
        return self.paths or (self.name,)

    @property
    def files(self) -> tuple[Path, ...]:
        """For formats that only exist as files."""
        if not self.paths:
            raise InputError(f"{self.name}: this data must be a file or a folder in its published format.")
        return self.paths

    @functools.cached_property
    def provenance(self) -> dict[str, str | None]:
        digest = fingerprint(self.paths) if self.paths else None
        return {"name": self.name, "hash": digest, "credit": self.credit}


@functools.cache
def entries() -> dict[str, dict[str, Any]]:
    return dict(text.read_document(RESOURCES / "datasets.yaml"))


def _download(url: str, path: Path, checksum: str) -> None:
    for pause in (*_PAUSES, None):
        try:
            with atomic(path) as partial:
                with urllib.request.urlopen(url, timeout=60) as response, partial.open("wb") as stream:
                    shutil.copyfileobj(response, stream)
                if sha256(partial) != checksum:
                    raise OSError("the download was cut short or its checksum is wrong")
            return
        except (OSError, HTTPException) as error:
            if pause is None or (isinstance(error, HTTPError) and error.code < 500 and error.code != 429):
                raise
            time.sleep(pause)


def _locate(entry: dict[str, Any], file: str) -> Path:
    checksum, url = entry["files"][file], f"{entry['upstream']}/{entry.get('renamed', {}).get(file, file)}"
    url = entry["upstream"] if entry.get("derived") else url
    cached = cache_folder() / "data" / entry["folder"] / file
    shared = os.environ.get("FAIRJAX_DATA")
    for path in [Path(shared) / entry["folder"] / file, cached] if shared else [cached]:
        if path.is_file():
            if sha256(path) != checksum:
                raise InputError(
                    f"{path} is not the published file: its SHA-256 differs. Replace it with {url}, "
                    "or pass its path as the data to use it as it is."
                )
            return path
    if entry.get("derived"):
        raise InputError(
            f"{entry['folder']}/{file} is not in the folder $FAIRJAX_DATA, and has no download of its own. "
            f"Fetch the original from {url}, and pass its file or folder as the data."
        )
    try:
        _download(url, cached, checksum)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Cannot download {url} ({error}). Fetch it yourself and save it as {cached}, "
            f"or as {entry['folder']}/{file} in the folder $FAIRJAX_DATA."
        ) from None
    return cached


def resolve(location: Location) -> Source:
    """A registry name, an `hf:` id, a file, or a folder of files. `./name` is always a path."""
    name = os.fspath(location)
    if name.startswith("hf:"):
        return Source(name)
    if isinstance(location, str) and name in entries():
        entry = entries()[name]
        credit = f"{entry['citation']}; licence: {entry['licence']}"
        if "packaged" in entry:
            return Source(name, (RESOURCES / entry["packaged"],), credit)
        return Source(name, tuple(_locate(entry, file) for file in entry["files"]), credit)
    path = Path(name).expanduser()
    if name and path.is_dir():
        found = (file for file in path.iterdir() if file.is_file())
        paths = sorted(file for file in found if not file.name.upper().startswith((".", "LICEN", "README")))
        if not paths:
            raise InputError(f"The folder {path} holds no data files.")
        return Source(name, tuple(paths))
    if not path.is_file():
        hint = "" if path.suffix or "/" in name else f" {suggest(name, entries())}"
        raise InputError(f"Data {name!r} is neither an existing file nor a registered dataset.{hint}")
    return Source(name, (path,))
