"""Atomic writes, content hashes and the user's cache folder."""

import contextlib
import functools
import gzip
import hashlib
import os
import shutil
import uuid
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import fsspec.compression
import platformdirs

PARTIAL_SUFFIX = ".partial"
_LARGE_BYTES = 2**26


def cache_folder() -> Path:
    return Path(os.environ.get("FAIRJAX_CACHE") or platformdirs.user_cache_dir("fairjax"))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary path for a file or folder, which is renamed to `path` once it is complete."""
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, replaced = _partial_name(path), _partial_name(path)
    try:
        yield partial
        for file in [partial] if partial.is_file() else filter(Path.is_file, partial.rglob("*")):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if path.is_dir() and partial.is_dir():
            path.rename(replaced)  # a rename cannot replace a folder that has content
        partial.replace(path)
        remove(replaced)
    finally:
        remove(partial)


@contextlib.contextmanager
def writing(path: Path, packing: str | None) -> Iterator[Any]:
    """Opens a binary stream for writing, compressed with `packing`.

    A gzip header gets no name or time, so that the same content always has the same hash.
    """
    with path.open("wb") as stream:
        pack = fsspec.compression.compr[packing]
        with gzip.GzipFile("", "wb", 1, stream, mtime=0) if packing == "gzip" else pack(stream, mode="wb") as inner:
            yield inner


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _sha256(path: Path, version: Hashable = None) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


_sha256_once = functools.lru_cache(256)(_sha256)


def sha256(path: Path) -> str:
    """Returns the file's SHA-256, which is cached for large files only.

    A small file can change twice within one tick of the file system's clock, so a cached hash could be stale.
    """
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return _sha256(path)
    return _sha256_once(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def fingerprint(paths: Iterable[Path]) -> str:
    """The SHA-256 of one file, or of several files' digests in order."""
    digests = [sha256(path) for path in paths]
    combined = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    return f"sha256:{combined}"


def text_provenance(name: str, content: str) -> dict[str, str]:
    """Returns the name and hash of an input that is not a file, such as a list of groups."""
    return {"name": name, "hash": f"sha256:{hashlib.sha256(content.encode()).hexdigest()}"}
