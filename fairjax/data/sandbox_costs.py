"""What a template's values and operations cost, in characters.

The sandbox counts every value that is read or made. That bounds any operation whose time and output grow in step with
its input. The others are listed here, each with an estimate that is counted before the operation runs.
"""

import re
from collections.abc import Callable
from typing import Any

VALUE = 50  # what any value or turn of a loop costs, beside its characters
MAX_BITS = 4096  # of a whole number. Arithmetic on longer ones takes more than linear time
_COLLECTIONS: Any = list, tuple, set, frozenset, type({}.items()), type({}.keys()), type({}.values())
_WIDTH = re.compile(r"\d+")
_PERCENT_FIELD = re.compile(r"%(?:\([^%]*?\))?([-+ #*.\d]*)")


class OverLimit(Exception):
    """A template exceeded its budget. This is not a ValueError, which some Jinja filters would swallow."""


def _require_short(bits: float) -> None:
    if bits > MAX_BITS:
        raise OverLimit(f"it makes a number of over {MAX_BITS:,} bits, which is the limit")


def size(value: Any, most: float = float("inf")) -> int:
    """Estimates a value's size if serialised, so a shared list counts once per reference.

    Counting stops past `most`.
    """
    total, waiting = VALUE, [value]
    while waiting and total <= most:
        one = waiting.pop()
        if isinstance(one, str | bytes):
            total += len(one)
        elif isinstance(one, int):
            _require_short(bits := one.bit_length())
            total += bits // 64 * 20
        elif isinstance(one, dict):
            total += 2 * VALUE * len(one)
            waiting += [*one, *one.values()]
        elif isinstance(one, _COLLECTIONS):
            total += VALUE * len(one)
            waiting += one if total <= most else ()
    return total


def _width(given: Any) -> int:
    """Returns the width of padding that is given as a number, a string, or a list of these."""
    if isinstance(given, list | tuple):
        return sum(map(_width, given))
    return abs(given) if isinstance(given, int) else len(given) if isinstance(given, str) else 0


def stated_widths(specification: str) -> int:
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in _WIDTH.findall(specification))


def _product(left: Any, right: Any) -> int:
    if isinstance(left, int) and isinstance(right, int):
        _require_short(left.bit_length() + right.bit_length() - 1)
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | bytes | list | tuple) and hasattr(times, "__index__"):
            return (size(repeated) - VALUE) * max(0, int(times))
    return 0


def _power(base: Any, exponent: Any) -> int:
    if isinstance(base, int) and isinstance(exponent, int):
        _require_short(max(0, base.bit_length() - 1) * exponent)
    return 0


def _percent(text: Any, values: Any = None) -> int:
    if not isinstance(text, str):
        return 0
    if "%(" in text:  # a named value may be used again and again, and its name may hold any character
        return stated_widths(text) + text.count("%") * size(values)
    fields = " ".join(_PERCENT_FIELD.findall(text))
    return stated_widths(fields) + (_width(values) if "*" in fields else 0)


def _padded(_: Any, *arguments: Any, **options: Any) -> int:
    return _width([*arguments, *options.values()])


def _padded_throughout(value: Any, *arguments: Any, **options: Any) -> int:
    return size(value) * _padded(value, *arguments, **options)


def _indented(text: Any, width: Any = 4, *_: Any, **__: Any) -> int:
    return (len(str(text).splitlines()) + 1) * _width(width)


def _replaced(text: Any, old: Any, new: Any, count: Any = None) -> int:
    found = str(text).count(str(old))
    return (min(found, count) if isinstance(count, int) and count >= 0 else found) * len(str(new))


def _joined(parts: Any, d: Any = "", attribute: Any = None) -> int:
    return len(parts) * (len(str(d)) + (VALUE if isinstance(parts, str) else 0))


def _searched(text: Any, *arguments: Any, **options: Any) -> int:
    """Estimates a substring search, which at worst compares the whole argument at each position."""
    return size(text) * size([*arguments, *options.values()]) // 1000


def _quadratic(value: Any, *arguments: Any, **options: Any) -> int:
    return size(value) ** 2 // 100 + size(value) * size([*arguments, *options.values()])


def _by_character(value: Any, *_: Any, **__: Any) -> int:
    """Estimates a list filter applied to a string, where each character counts as a value."""
    return VALUE * len(value) if isinstance(value, str) else 0


def _batched(value: Any, linecount: Any, fill_with: Any = None) -> int:
    return _by_character(value) + (0 if fill_with is None else VALUE * int(max(0, linecount)))


def _summed(values: Any, attribute: Any = None, start: Any = 0) -> int:
    """Estimates `sum`. Adding lists is quadratic, because each step copies the sum so far."""
    return len(values) * size([values, start]) // VALUE if isinstance(start, list | tuple) else 0


def _rounded(_: Any, precision: Any = 0, method: Any = None) -> int:
    return _power(10, _width(precision))


Estimate = Callable[..., int]
OPERATORS: dict[str, Estimate] = {"*": _product, "**": _power, "%": _percent}
# These use the operator %, which also formats text.
TESTS: dict[str, Estimate] = dict.fromkeys(("odd", "even", "divisibleby"), lambda value, num=2: _percent(value, num))
_FOR_LISTS = "list", "sort", "unique", "min", "max", "slice", "groupby", "map", "select", "reject", "selectattr"
FILTERS: dict[str, Estimate] = {
    **dict.fromkeys((*_FOR_LISTS, "rejectattr"), _by_character),
    **dict.fromkeys(("pprint", "striptags", "urlize", "wordwrap"), _quadratic),
    **dict.fromkeys(("title", "wordcount", "urlencode"), lambda value: 10 * size(value)),
    "batch": _batched,
    "center": _padded,
    "format": lambda text, *values, **named: _percent(str(text), named or values),
    "indent": _indented,
    "join": _joined,
    "replace": _replaced,
    "round": _rounded,
    "sum": _summed,
    "tojson": _padded_throughout,
    "trim": _searched,
}
# These are methods of strings. `format` is counted a field at a time, as it runs.
METHODS: dict[str, Estimate] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    **dict.fromkeys(("strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition"), _searched),
    "expandtabs": lambda text, tabsize=8: text.count("\t") * _width(tabsize),
    "join": lambda separator, parts: _joined(parts, separator),
    "replace": _replaced,
    "striptags": _quadratic,
    "translate": lambda text, table: len(text) * size(table),
}
