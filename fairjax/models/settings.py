"""Checks a config file of another library against the fields that we follow."""

from collections.abc import Collection, Mapping
from typing import Any


def _is_off(value: Any) -> bool:
    return value is None or value is False or value in ([], {})


def unfollowed(
    settings: Mapping[str, Any], free: Collection[str], fixed: Mapping[str, Any] | None = None
) -> str | None:
    """Names the first field that may change the outputs in a way that we do not follow.

    A `free` field may have any value, and a `fixed` one only the value given. Any other must be off: null, false or
    empty. The libraries save each new feature so until it is used, so their newer files still load.
    """
    for key, value in settings.items():
        if key not in free and not _is_off(value) and value != (fixed or {}).get(key):
            return f"{key}={value!r:.200}"
    return None
