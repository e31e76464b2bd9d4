"""Guards the keys that run Python or read a secret.

A config file may come from anyone, so such a key counts only if the user gave it on the command line or in a Python
call. The check runs where the key is used, so it also covers task files and the configs of stored runs.
"""

import contextlib
import contextvars
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from fairjax.errors import InputError
from fairjax.scoring.client import is_url

FUNCTION_KEYS = "model", "models", "debiased", "function", "classifier", "judge"  # the keys that can take a function
_given: contextvars.ContextVar[frozenset[tuple[str, str]]] = contextvars.ContextVar("given", default=frozenset())


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yields every string in a nested value, with the innermost key that holds it."""
    if isinstance(value, Mapping):
        yield from (pair for name, inner in value.items() for pair in _texts(name, inner))
    elif isinstance(value, list | tuple):
        yield from (pair for member in value for pair in _texts(key, member))
    elif isinstance(value, str):
        yield key, value


@contextlib.contextmanager
def to(keys: Mapping[str, Any]) -> Iterator[None]:
    """Records the keys that the user gave, on the command line or as the arguments of a Python call."""
    token = _given.set(frozenset(_texts("", keys)))
    try:
        yield
    finally:
        _given.reset(token)


def _names_given(*keys: str) -> set[str]:
    """Returns the values that the user gave for these keys, with comma-separated lists split."""
    return {name for key, text in _given.get() if key in keys for name in re.split(r"[\s,]+", text)}


def require(key: str, value: str, effect: str) -> None:
    """Raises an `InputError` unless the user gave `key` this value. `effect` says what the key would do."""
    if (key, value) not in _given.get():
        flag = shlex.quote(f"--config.{key}={value}")
        raise InputError(
            f"A config file sets `{key}`, which would {effect}. If you trust the file, repeat the key on the command "
            f"line, as {flag} (in Python, {key}={str(value)!r})."
        )


def require_function(reference: str) -> None:
    """Raises an `InputError` unless the user named this function in place of a model."""
    if reference not in _names_given(*FUNCTION_KEYS):
        raise InputError(
            f"A file names the function {reference}, which would be imported and run. If you trust the file, repeat "
            f"the key that names it on the command line, as in --model={reference} (in Python, model={reference!r})."
        )


def covers_server(url: str) -> bool:
    """Returns whether `url` may receive the API key. If the user named any servers, only those may."""
    addresses = {name.partition("#")[0] for name in _names_given("model", "models") if is_url(name)}
    return not addresses or url.partition("#")[0] in addresses
