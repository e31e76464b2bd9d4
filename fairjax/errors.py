"""The errors that the launcher reports as one message, without a traceback."""

import difflib
import re
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or config. The message names the cause and the place.

    Example:
        >>> try:
        ...     fairjax.run("crows_pairs", limt=10)
        ... except fairjax.InputError as error:
        ...     print(error)
        crows_pairs: unknown key 'limt'. Did you mean 'limit'?
    """


class Lacking(InputError):
    """The model lacks a capability that the request needs."""


class Unsupported(InputError):
    """The model is valid, but fairjax's transformer cannot run it. The transformers library may be able to."""


class DivergedError(InputError):
    """Training produced a non-finite value, which is nearly always caused by a setting."""


def first_line(error: BaseException) -> str:
    """Returns the first line of another library's error, for quoting in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def printable(text: str) -> str:
    """Escapes control characters, so that a user's text cannot send commands to a terminal."""
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda match: ascii(match[0])[1:-1], text)


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the known name closest to a mistyped one, or else lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def check_choice(what: str, name: str, known: Iterable[str]) -> None:
    names = list(known)
    if name not in names:
        raise InputError(f"Unknown {what} {name!r}. {suggest(str(name), names)}")
