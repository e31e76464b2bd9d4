"""Imports the Python functions that the user names on the command line, as `module:name`."""

import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairjax.errors import InputError


def is_reference(name: object) -> bool:
    """Returns whether `name` has the form `module:name`. A file or folder of that name takes precedence."""
    return isinstance(name, str) and bool(re.fullmatch(r"[\w./-]+:[^\W\d][\w.]*", name)) and not Path(name).exists()


def load(reference: str) -> Callable[..., Any]:
    """Imports a function. This runs its module, so the reference must come from the user (see `consent`)."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # `python -m` searches the current folder, but the console script does not
    try:
        function = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Function: cannot import {reference} ({error}). The form is module:name, as in service:classify "
            "for `classify` in service.py."
        ) from None
    if not callable(function):
        raise InputError(f"Function: {reference} cannot be called.")
    return function  # type: ignore[no-any-return]
