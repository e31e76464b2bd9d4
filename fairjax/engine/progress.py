"""Reports progress on standard error: a bar in a terminal, or an occasional line in a log.

Nothing is printed outside a `shown` block.
"""

import contextlib
import contextvars
import datetime
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from fairjax.errors import printable

_console: contextvars.ContextVar[Console | None] = contextvars.ContextVar("console", default=None)
_expected: contextvars.ContextVar[float | None] = contextvars.ContextVar("expected", default=None)
_SECONDS_BETWEEN_LINES = 20
Advance = Callable[..., None]  # (amount, note="")
_outer: contextvars.ContextVar[Callable[[float], None] | None] = contextvars.ContextVar("outer", default=None)


@contextlib.contextmanager
def shown(console: Console | None) -> Iterator[None]:
    token = _console.set(console)
    try:
        yield
    finally:
        _console.reset(token)


@contextlib.contextmanager
def expecting(total: float) -> Iterator[None]:
    """Sets the total for the tasks in this block, which read from streams and cannot know their own."""
    token = _expected.set(total)
    try:
        yield
    finally:
        _expected.reset(token)


@contextlib.contextmanager
def part(advance: Advance, amount: float) -> Iterator[None]:
    """Makes the tasks in this block advance an outer task by `amount` in total, instead of drawing their own bars."""
    left = amount

    def forward(share: float) -> None:
        nonlocal left
        advance(step := min(left, share * amount))
        left -= step

    token = _outer.set(forward)
    try:
        yield
    finally:
        _outer.reset(token)
    forward(1)


def say(message: str) -> bool:
    """Prints a message if progress is shown, and returns whether it did."""
    if console := _console.get():
        console.print(printable(message), markup=False, highlight=False, soft_wrap=True)
    return console is not None


def _log_lines(title: str, total: float | None, done: float) -> Advance:
    first: tuple[float, float] | None = None  # the rate is measured from here, to exclude compilation
    printed = time.monotonic()

    def advance(amount: float, note: str = "") -> None:
        nonlocal done, first, printed
        done, now = done + amount, time.monotonic()
        first = first or (now, done)
        if now - printed >= _SECONDS_BETWEEN_LINES and done > first[1]:
            printed, state = now, f"{done:,.0f} done"
            if total:
                left = round(max(0, total - done) * (now - first[0]) / (done - first[1]))
                state = f"{done:,.0f}/{total:,.0f}, {datetime.timedelta(seconds=left)} remaining"
            say(f"{title}: {state} {note}")

    return advance


@contextlib.contextmanager
def task(title: str, total: float | None, done: float = 0) -> Iterator[Advance]:
    console, total = _console.get(), total or _expected.get()
    if forward := _outer.get():
        yield lambda amount, note="": forward(amount / total if total else 0)
        return
    if console is None or not console.is_terminal:
        yield _log_lines(title, total, done)
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
    )
    with bars.Progress(*columns, console=console, transient=True, refresh_per_second=2) as bar:
        handle = bar.add_task(title, total=total, completed=int(done), note="")
        yield lambda amount, note="": bar.update(handle, advance=amount, note=note)
