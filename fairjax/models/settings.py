"""Checks another library's config file for fields that fairjax does not implement."""

from collections.abc import Collection, Mapping
from typing import Any


def _is_off(value: Any) -> bool:
    return value is None or value is False or value in ([], {})


def unfollowed(
    settings: Mapping[str, Any], free: Collection[str], fixed: Mapping[str, Any] | None = None
) -> str | None:
    """Returns the first field that may change the outputs in a way that fairjax does not implement, or None.

    A `free` field may have any value, and a `fixed` one only the given value. Any other field must be off: null, false
    or empty. Libraries save an unused new feature as off, so their newer files still load.
    """
    for key, value in settings.items():
        if key not in free and not _is_off(value) and value != (fixed or {}).get(key):
            return f"{key}={value!r:.200}"
    return None
