"""The errors that the launcher reports as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or config. The message names the cause and the place."""


class DivergedError(InputError):
    """Training met a non-finite value, which nearly always traces back to a setting."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote within one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def check_choice(what: str, name: str, known: Iterable[str]) -> None:
    names = list(known)
    if name not in names:
        raise InputError(f"Unknown {what} {name!r}. {suggest(str(name), names)}")
