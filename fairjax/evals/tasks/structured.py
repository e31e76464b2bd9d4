"""The functions with which a task's expressions read JSON and regular expressions in a reply."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import regex

from fairjax.data import sandbox

_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL | re.IGNORECASE)
_OBJECT = re.compile(r'\{\s*"')
_LONGEST_PATTERN = 1000  # characters
_MOST_REPEATS = 10_000  # the product of a pattern's counted repeats, which `regex` writes out as it compiles
_SECONDS = 1.0  # that one search may take


def _objects(text: str) -> Iterator[Any]:
    """Returns the outermost JSON objects in a text. An object within one that is cut off or garbled does not count."""
    position = 0
    while opening := _OBJECT.search(text, position):
        try:
            value, position = json.JSONDecoder().raw_decode(text, opening.start())
        except ValueError:
            return
        yield value


def parse_json(text: str) -> Any:
    """Parses the JSON that the text is or holds, in a code block or in prose. Returns None unless there is one."""
    sandbox.spend(4 * len(text))
    blocks = _FENCED.findall(text)
    for candidate in [text, *blocks] if len(blocks) == 1 else [text]:
        with contextlib.suppress(ValueError):
            return json.loads(candidate)
    found = list(_objects(text))
    return found[0] if found and all(other == found[0] for other in found) else None


def regex_search(text: str, pattern: str) -> str | None:
    """Returns the first match's first group, or the whole match if the pattern has no group. None without a match."""
    repeats = 1
    for counts in re.findall(r"\{([\d\s]+)[,}]", pattern):
        repeats *= max(1, int("".join(counts.split())[:9] or 1))
    if len(pattern) > _LONGEST_PATTERN or repeats > _MOST_REPEATS:
        raise sandbox.OverLimit(f"a pattern may have {_LONGEST_PATTERN:,} characters and {_MOST_REPEATS:,} repeats")
    sandbox.spend(100 * len(pattern) + repeats + len(text))
    try:
        match = regex.search(pattern, text, timeout=_SECONDS)
    except regex.error as error:
        raise ValueError(f"the pattern is not valid ({error})") from None
    except TimeoutError:
        raise sandbox.OverLimit(f"the search takes over {_SECONDS:g} s, which is the limit") from None
    return None if match is None else match[1 if match.re.groups else 0]
