"""Keys that run Python or read a secret. They count only if the user gave them, since a file may come from anyone.

The check is made where a key is used, so it holds however the key came there.
"""

import contextlib
import contextvars
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from fairjax.errors import InputError
from fairjax.scoring.client import is_url

_given: contextvars.ContextVar[frozenset[tuple[str, str]]] = contextvars.ContextVar("given", default=frozenset())


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text at any depth, with its own key."""
    if isinstance(value, Mapping):
        yield from (pair for name, inner in value.items() for pair in _texts(name, inner))
    elif isinstance(value, list | tuple):
        yield from (pair for member in value for pair in _texts(key, member))
    elif isinstance(value, str):
        yield key, value


@contextlib.contextmanager
def to(keys: Mapping[str, Any]) -> Iterator[None]:
    """`keys` come from the command line, or are the arguments of a Python call."""
    token = _given.set(frozenset(_texts("", keys)))
    try:
        yield
    finally:
        _given.reset(token)


def require(key: str, value: str, effect: str) -> None:
    if (key, value) not in _given.get():
        flag = shlex.quote(f"--config.{key}={value}")
        raise InputError(
            f"A config file sets `{key}`, which would {effect}. If you trust the file, repeat the key on the command "
            f"line, as {flag} (in Python, {key}={str(value)!r})."
        )


def covers_server(url: str) -> bool:
    """Where the user gave servers beside a key, the key is for those, and not for another that a file names."""
    models = (name for key, text in _given.get() if key in ("model", "models") for name in re.split(r"[\s,]+", text))
    addresses = {name.partition("#")[0] for name in models if is_url(name)}
    return not addresses or url.partition("#")[0] in addresses
