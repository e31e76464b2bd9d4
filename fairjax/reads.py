"""What a run has read, wherever in the code it reads it: the user's files, and the builds of servers that answered.

A workdir records these beside the inputs that a job names, so that no job can forget one.
"""

import contextlib
import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairjax import files

_ASKED_AGAIN = 8  # how often a server may answer from another build before it counts as changed


def _is_library(path: Path) -> bool:
    """These are known by fairjax's version or by a dataset's checksum, and lie elsewhere on each machine."""
    folders = Path(__file__).parent, Path(__file__).parent.with_name("configs"), files.cache_folder()
    return any(path.is_relative_to(folder.resolve()) for folder in folders) or (
        bool(data := os.environ.get("FAIRJAX_DATA")) and path.is_relative_to(Path(data or "").resolve())
    )


class Builds:
    """The builds of one server that have answered, in this process and in the run that it resumes."""

    def __init__(self, on_new: Callable[[], None] = lambda: None) -> None:
        self.earlier: list[str] = []
        self.ask_again: Callable[[], object] = lambda: None  # sends a short request, whose reply is noted
        self._spans: dict[str, tuple[int, int]] = {}  # the numbers of each build's first and last reply
        self._replies, self._on_new, self._lock = 0, on_new, threading.Lock()

    @property
    def names(self) -> list[str]:
        return sorted({*self.earlier, *self._spans})

    def note(self, name: str) -> None:
        with self._lock:
            self._replies += 1
            is_new = name not in self._spans
            self._spans[name] = self._spans.get(name, (self._replies,))[0], self._replies
            if is_new:
                self._on_new()

    def still_answers(self, earlier: Sequence[str]) -> bool:
        """Whether one of these builds does. A hosted API spreads its requests over several, so it is asked again."""
        for _ in range(_ASKED_AGAIN):
            if not self._spans or not self._spans.keys().isdisjoint(earlier):
                return True
            self.ask_again()
        return not self._spans.keys().isdisjoint(earlier)

    @property
    def was_replaced(self) -> bool:
        """Whether, from some reply on, only new builds answered. Builds that alternate are one service."""
        spans = [(0, self._spans.get(name, (0, 0))[1]) for name in self.earlier]
        spans = sorted(spans + [span for name, span in self._spans.items() if name not in self.earlier])
        return any(first > max(last for _, last in spans[:n]) for n, (first, _) in enumerate(spans) if n)


class Reads:
    """A run within another, as a suite's task is, passes its files on to the `outer` one, and shares its servers."""

    def __init__(self, own: Sequence[Path] = (), on_new: Callable[[], None] = lambda: None) -> None:
        """`own` holds what the run itself writes."""
        self.files: dict[str, str] = {}  # the hash by the path, as it was given
        self.servers: dict[str, Builds] = {}
        self._own, self._on_new, self._outer = [path.resolve() for path in own], on_new, _current.get()
        self._ignored: set[str] = set()

    def note_file(self, path: Path) -> None:
        if str(path) in self.files or str(path) in self._ignored:
            return
        if _is_library(path.resolve()) or any(map(path.resolve().is_relative_to, self._own)):
            self._ignored.add(str(path))
            return
        self.files[str(path)] = files.fingerprint([path])
        self._on_new()
        if self._outer:
            self._outer.note_file(path)

    def builds_of(self, server: str) -> Builds:
        if self._outer:
            return self._outer.builds_of(server)
        return self.servers.setdefault(server, Builds(self._on_new))

    def changed_files(self, earlier: Mapping[str, str]) -> list[str]:
        def now(name: str) -> str | None:
            return self.files.get(name) or (files.fingerprint([Path(name)]) if Path(name).is_file() else None)

        return [name for name, digest in earlier.items() if now(name) != digest]

    def carry_on(self, record: Mapping[str, Any]) -> None:
        """Takes over what an earlier process of this run had read, since its stored work rests on that."""
        for name in record.get("files", {}):
            self.note_file(Path(name))
        for server, names in record.get("builds", {}).items():
            self.builds_of(server).earlier = list(names)

    def as_json(self) -> dict[str, Any]:
        builds = {server: builds.names for server, builds in self.servers.items() if builds.names}
        return {"files": dict(sorted(self.files.items())), "builds": builds}


_current: contextvars.ContextVar[Reads | None] = contextvars.ContextVar("reads", default=None)


@contextlib.contextmanager
def noted_in(reads: Reads) -> Iterator[None]:
    token = _current.set(reads)
    try:
        yield
    finally:
        _current.reset(token)


def note_file(path: Path) -> None:
    """Call on opening a file whose content can change a result."""
    if reads := _current.get():
        reads.note_file(path)


def builds_of(server: str) -> Builds:
    return (_current.get() or Reads()).builds_of(server)
