"""Reads JSON and YAML documents, with limits on their size and nesting."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from fairjax.data import text
from fairjax.errors import InputError, first_line

MAX_JSON_CHARACTERS, MAX_YAML_CHARACTERS = 2**29, 2**23  # these are loaded into memory whole
MAX_NESTING, MAX_YAML_VALUES = 50, 1_000_000  # with every alias written out
_JSON_OPENING = re.compile(r"""\s*(?:\[\s*)*\{\s*["'][^"'\n]*["']\s*:""")
# NumPy prints an array without commas, and one inside a dict as a call. Strings are matched so as to skip them.
_NUMPY_PRINT = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(\}\s+(?=\{))|(\bnan\b)|\barray(?=\()|,\s*dtype=\w+(?=\))"""
)


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [one for one in level if isinstance(one, list | dict)]:
        level = [inner for one in level for inner in (one.values() if isinstance(one, dict) else one)]
        depth = depth + 1
    return depth


def parse_json(written: str, place: str) -> Any:
    try:
        value = json.loads(written)
        if written.count("[") + written.count("{") > MAX_NESTING and _depth(value) > MAX_NESTING:
            raise RecursionError
        return value
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in written else ""
        raise InputError(f"{place}: invalid JSON at {where}column {error.colno} ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply (the limit is {MAX_NESTING} levels).") from None
    except ValueError as error:  # Python's own limit on the digits of a number
        raise InputError(f"{place}: invalid JSON ({str(error).partition(':')[0]}).") from None


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def opens_like_json(cell: str) -> bool:
    """Whether a text starts like an object or a list of objects, in JSON or as Python prints it."""
    return bool(_JSON_OPENING.match(cell))


def parse_cell(cell: str, place: str) -> Any:
    """Parses a table cell that holds JSON, or the Python literal that pandas writes. No code is run."""
    try:
        return parse_json(cell, place)
    except InputError as not_json:
        literal = _NUMPY_PRINT.sub(lambda match: match[1] or ("}," if match[2] else "None" if match[3] else ""), cell)
        try:
            value = ast.literal_eval(literal.strip())
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            raise not_json from None
        return parse_json(as_json(value), place)  # for the same types and limits


def _whole(path: Path, limit: int) -> str:
    """Reads a whole file. A large one is first measured in a streaming pass, so that refusing it takes no memory."""
    small = not path.is_file() or path.stat().st_size < limit / text.MAX_PACKING_RATIO
    if not small and any(size > limit for size in itertools.accumulate(map(len, text.raw_lines(path)))):
        raise InputError(f"{path} has over {limit:,} characters, the limit for a file that is read whole.")
    return "".join(text.raw_lines(path))


def read_json(path: Path) -> Any:
    return parse_json(_whole(path, MAX_JSON_CHARACTERS), str(path))


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, of which PyYAML would keep the last, and leaves `no`, `007` and `10:30` as typed."""

    def __init__(self, written: str) -> None:
        super().__init__(written)
        self._depth, self._extents = 0, dict[int, tuple[int, int]]()  # each finished node's values and height

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem=f"it is nested more than {MAX_NESTING} deep", problem_mark=mark)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            inner = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            extents = [] if isinstance(node, yaml.ScalarNode) else [self._extents[id(one)] for one in inner]
            self._extents[id(node)] = 1 + sum(n for n, _ in extents), 1 + max((h for _, h in extents), default=0)
        values, height = self._extents.get(id(node), (MAX_YAML_VALUES + 1, 0))  # unfinished: it holds itself
        if values > MAX_YAML_VALUES or height > MAX_NESTING:
            problem = f"with its aliases it holds over {MAX_YAML_VALUES:,} values or {MAX_NESTING} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def as_typed(self, node: yaml.ScalarNode) -> bool | float | str:
        """Converts a scalar to a number only if that round-trips.

        Configs convert the others, such as 1e-4, themselves.
        """
        word = str(node.value)
        if word.lower() in ("true", "false"):
            return word.lower() == "true"
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                if str(kind(word)) == word:
                    return kind(word)
        return word


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.as_typed)


def parse_yaml(written: str, place: str) -> Any:
    try:
        return yaml.load(written, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: invalid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{place}: invalid YAML ({first_line(error)}).") from None


def read_document(path: Path) -> Any:
    """Reads a `.json` file as JSON, and any other file as YAML."""
    return (
        read_json(path) if text.format_of(path) == ".json" else parse_yaml(_whole(path, MAX_YAML_CHARACTERS), str(path))
    )


def pop_format_version(document: dict[str, Any], current: int, path: Path) -> None:
    """Removes and checks `format_version`, which is optional in files that people write."""
    version = document.pop("format_version", None)
    if version is not None and str(version) != str(current):
        raise InputError(f"{path} has format_version {version}; this fairjax reads {current}.")


def read_extending(path: Path, extended_by: tuple[Path, ...], version: int, first_key: str) -> dict[str, Any]:
    """Reads a config that may extend another. `extended_by` holds the files that led here, to detect cycles."""
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself.")
    values = read_document(path)
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected `key: value` lines, starting with `{first_key}` or `extends`.")
    pop_format_version(values, version, path)
    return values


def read_object(path: Path) -> dict[str, Any]:
    if not isinstance(document := read_json(path), dict):
        raise InputError(f"{path} should hold a JSON object.")
    return document


def named_object(dataset: str, paths: Iterable[Path], name: str) -> dict[str, Any]:
    """Reads the JSON object in the dataset's file called `name`."""
    by_name = {path.name: path for path in paths}
    if name not in by_name:
        raise InputError(f"{dataset} has no file {name}.")
    return read_object(by_name[name])
