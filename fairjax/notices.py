"""Notices for the user, which any code can add during a run.

The launcher collects these into the result. In a plain Python call they are warnings.
"""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

_MOST_SHOWN = 12


@dataclass
class Notices:
    """A run's messages and skipped rows, without duplicates, since data is often read more than once."""

    messages: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, dict[str, None]] = field(default_factory=dict)  # by cause, a message for each row

    @property
    def skipped_count(self) -> int:
        return sum(map(len, self.skipped.values()))

    def lines(self) -> list[str]:
        counted = (f"{cause}: {len(rows):,}. The first: {next(iter(rows))}" for cause, rows in self.skipped.items())
        messages = list(self.messages)[:_MOST_SHOWN]
        unshown = len(self.messages) - _MOST_SHOWN
        return [*messages, *([f"There are {unshown:,} more notices."] if unshown > 0 else []), *counted]


_current: contextvars.ContextVar[Notices | None] = contextvars.ContextVar("notices", default=None)


@contextlib.contextmanager
def collected() -> Iterator[Notices]:
    notices = Notices()
    token = _current.set(notices)
    try:
        yield notices
    finally:
        _current.reset(token)


def add(message: str) -> None:
    if notices := _current.get():
        notices.messages[message] = None
    else:
        warnings.warn(message, stacklevel=2)


def skip(cause: str, row: str) -> None:
    """Counts a skipped row. `row` is a message with the row's location, which also serves as its unique key."""
    if notices := _current.get():
        notices.skipped.setdefault(cause, {})[row] = None
    else:
        warnings.warn(f"{cause}: {row}", stacklevel=2)
