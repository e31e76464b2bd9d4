"""Records a run's inputs as they are read: the user's files, and the builds of the servers that answered.

A workdir stores these with the inputs that a job declares, so that a job cannot forget one.
"""

import contextlib
import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairjax import files

_ASKED_AGAIN = 8  # how often a server may answer from another build before it counts as changed


def _is_library(path: Path) -> bool:
    """Whether the file belongs to fairjax or the dataset registry.

    Such files are identified by fairjax's version or a checksum, and their paths differ between machines.
    """
    package = Path(__file__).parent
    folders = package, package.with_name("configs"), files.cache_folder(), os.environ.get("FAIRJAX_DATA")
    return any(path.is_relative_to(Path(folder).resolve()) for folder in folders if folder)


class Builds:
    """The build fingerprints that one server has reported. A reply without one is recorded under the empty name."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.spans: dict[str, tuple[int, int]] = {}  # the numbers of each build's first and last reply
        self.ask_again: Callable[[], object] = lambda: None  # sends a short request, whose reply is noted
        self._on_change, self._lock = on_change, threading.Lock()

    @property
    def names(self) -> list[str]:
        return sorted(filter(None, self.spans))

    @property
    def was_replaced(self) -> bool:
        """Whether, from some reply on, only new builds answered. Builds that alternate are one service."""
        spans = sorted(self.spans[name] for name in self.names)
        ends = itertools.accumulate((last for _, last in spans), max)
        return any(first > end for (first, _), end in zip(spans[1:], ends, strict=False))

    def note(self, name: str) -> None:
        with self._lock:
            before = len(self.spans), self.was_replaced
            number = 1 + max((last for _, last in self.spans.values()), default=0)
            self.spans[name] = self.spans.get(name, (number, number))[0], number
            if (len(self.spans), self.was_replaced) != before:
                self._on_change()

    def still_answers(self, earlier: Collection[str]) -> bool:
        """Whether the server still runs one of the `earlier` builds.

        A hosted API spreads requests over several builds, so this sends a few more requests before it says no.
        """
        for _ in range(_ASKED_AGAIN):
            if self.spans.keys().isdisjoint(earlier):
                self.ask_again()
        return not self.spans.keys().isdisjoint(earlier)

    def follow(self, earlier: Mapping[str, Sequence[int]]) -> None:
        """Merges the builds that an earlier process recorded, ordering its replies before this process's."""
        spans = {name: (first, last) for name, (first, last) in earlier.items()}
        offset = max((last for _, last in spans.values()), default=0)
        for name, (first, last) in self.spans.items():
            spans[name] = spans[name][0] if name in spans else first + offset, last + offset
        self.spans = spans


class Reads:
    """The files and servers that one run has used.

    A nested run, such as a suite's task, also reports its files to the outer run, and shares its servers.
    """

    def __init__(self, own: Sequence[Path] = (), on_change: Callable[[], None] = lambda: None) -> None:
        """Files under the paths in `own` are the run's outputs, and are not recorded."""
        self.files: dict[str, str] = {}  # the hash by the path, as it was given
        self.servers: dict[str, Builds] = {}
        self._own, self._on_change, self._outer = [path.resolve() for path in own], on_change, _current.get()
        self._seen: set[str] = set()

    def note_file(self, path: Path) -> None:
        """Records a file's hash. A relative path is preferred to an absolute one, so that the project can be moved."""
        absolute = str(path.absolute())
        if str(path) in self._seen:
            return
        self._seen |= {str(path), absolute}
        if _is_library(path.resolve()) or any(map(path.resolve().is_relative_to, self._own)):
            return
        self.files[str(path)] = self.files.pop(absolute, "") or files.fingerprint([path])
        self._on_change()
        if self._outer:
            self._outer.note_file(path)

    def builds_of(self, server: str) -> Builds:
        if self._outer:
            return self._outer.builds_of(server)
        return self.servers.setdefault(server, Builds(self._on_change))

    def changed_files(self, record: Mapping[str, Any]) -> list[str]:
        def is_same(name: str, digest: str) -> bool:
            if not Path(name).is_file():  # it may have moved, and have been read in its new place
                return digest in self.files.values()
            return digest == (self.files.get(name) or files.fingerprint([Path(name)]))

        return [name for name, digest in record.get("files", {}).items() if not is_same(name, digest)]

    def changed_server(self, record: Mapping[str, Any]) -> str | None:
        """Describes the first server that no longer runs any of its recorded builds, or returns None."""
        for server, earlier in record.get("builds", {}).items():
            if not (builds := self.builds_of(server)).still_answers(earlier):
                then, now = (", ".join(filter(None, names)) or "none" for names in (earlier, builds.names))
                return f"{server}: then {then}, now {now}"
        return None

    def carry_on(self, record: Mapping[str, Any]) -> None:
        """Adds what an earlier process of this run read, since the work being resumed depends on it."""
        for path in filter(Path.is_file, map(Path, record.get("files", {}))):
            self.note_file(path)
        for server, earlier in record.get("builds", {}).items():
            self.builds_of(server).follow(earlier)

    def as_json(self) -> dict[str, Any]:
        """Returns the record that `changed_files`, `changed_server` and `carry_on` take."""
        builds = {server: dict(builds.spans) for server, builds in self.servers.items() if builds.spans}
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
    """Records a file as an input of the current run. Call it for any file whose content can change a result."""
    if reads := _current.get():
        reads.note_file(path)


def builds_of(server: str) -> Builds:
    return (_current.get() or Reads()).builds_of(server)
