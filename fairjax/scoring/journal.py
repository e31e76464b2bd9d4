"""Keeps each reply of a server or a user's function as it comes, so that a killed run does not ask again."""

import collections
import contextlib
import contextvars
import functools
import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from fairjax.errors import InputError

FILE = "replies.jsonl"
FORMAT_VERSION = 2  # version 1 kept only the text of a server's reply, and 2 keeps its message and finish reason
Request = TypeVar("Request")


class Journal:
    """An append-only file with one reply per line. Without a path it stores nothing."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.scope = ""  # tells apart a run's functions, which may all have one name
        self._lock = threading.Lock()

    @functools.cached_property
    def _earlier(self) -> dict[str, Any]:
        stored = {}
        for line in self.path.read_bytes().splitlines() if self.path and self.path.is_file() else ():
            with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
                version, key, reply = json.loads(line)
                if version <= FORMAT_VERSION:
                    stored[key] = reply
        return stored

    @property
    def has_earlier(self) -> bool:
        return bool(self.path and self._earlier)

    def get(self, key: str) -> Any:
        return self._earlier.get(key) if self.path else None

    def add(self, replies: Iterable[tuple[str, Any]]) -> None:
        if self.path is None:
            return
        # Each line opens with its line end, so that it never joins one that was cut short.
        lines = "".join("\n" + json.dumps([FORMAT_VERSION, key, reply], default=_plain) for key, reply in replies)
        with self._lock:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as stream:
                stream.write(lines)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # an array or a scalar of NumPy, JAX or PyTorch
        return value.tolist()
    raise InputError(f"The function returned {value!r:.80}, where numbers or text should be.")


_current: contextvars.ContextVar[Journal] = contextvars.ContextVar("journal")


@contextlib.contextmanager
def kept_in(journal: Journal) -> Iterator[None]:
    token = _current.set(journal)
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Journal:
    return _current.get(Journal())


def keyed(source: str, requests: Iterable[Request]) -> Iterator[tuple[str, Request]]:
    """Yields each request with its journal key. A repeat gets a new key, since it may be another sample."""
    seen: collections.Counter[str] = collections.Counter()
    for request in requests:
        digest = hashlib.sha256(json.dumps([source, request]).encode()).hexdigest()[:24]
        seen[digest] += 1
        yield f"{digest}-{seen[digest]}", request
