"""The one place where bytes become text: compression, encodings and line ends."""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import yaml

from fairjax.errors import InputError, first_line

MAX_LINE_CHARACTERS = 2**26
MAX_JSON_CHARACTERS, MAX_YAML_CHARACTERS = 2**29, 2**23  # these are held whole
MAX_NESTING, MAX_YAML_VALUES = 50, 1_000_000  # with every alias written out
# A gzip file may unpack to this many times its size, or to this many bytes if that is more.
MAX_GZIP_RATIO, ALWAYS_UNPACKED = 200, 2**28
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _BoundedGzip(io.RawIOBase):
    def __init__(self, raw: IO[bytes], path: Path) -> None:
        self._inner, self._path = gzip.GzipFile(fileobj=raw), path
        self._limit = max(ALWAYS_UNPACKED, MAX_GZIP_RATIO * path.stat().st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._inner.tell() > self._limit:
            raise InputError(
                f"{self._path} unpacks to over {MAX_GZIP_RATIO} times its size. If that is meant, unpack it."
            )
        return self._inner.readinto(buffer)


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")
    try:
        with path.open("rb") as raw:
            compressed = raw.peek(2)[:2] == b"\x1f\x8b"
            yield io.BufferedReader(_BoundedGzip(raw, path), 2**16) if compressed else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or corrupt gzip file ({error}).") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None


def encoding_of(path: Path) -> str:
    with open_bytes(path) as stream:
        head = stream.read(4096)
        for mark, encoding in _MARKS:
            if head.startswith(mark):
                return encoding
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{path} is a workbook or an archive. Save its content as CSV or plain text.")
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        valid, multibyte = True, False
        while block := head + stream.read(2**20) + stream.readline(MAX_LINE_CHARACTERS):
            head = b""
            if not block.isascii():
                multibyte = multibyte or bool(_UTF8_SEQUENCE.search(block))
                valid = valid and not _SURROGATE.search(block.decode("utf-8", "surrogateescape"))
    # A damaged UTF-8 file read as Windows-1252 would turn to nonsense silently; as UTF-8 it fails by line.
    return "utf-8" if valid or multibyte else "cp1252"


def raw_lines(path: Path, keep_ends: bool = False) -> Iterator[str]:
    """The lines of a file, each line end turned into "\\n" unless it is kept."""
    encoding = encoding_of(path)
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors, "" if keep_ends else None) as text:
        number = 0
        try:
            while line := text.readline(MAX_LINE_CHARACTERS):
                number += 1
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters.")
                if "\0" in line or (not line.isascii() and _SURROGATE.search(line)):
                    raise InputError(f"{path}, line {number}: binary data or bytes that are not {encoding}.")
                yield line.removeprefix("\ufeff")  # files joined with cat keep their marks
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: bytes that are not {encoding}.") from None


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    for number, line in enumerate(raw_lines(path), 1):
        if text := line.strip().removesuffix("\x1a"):  # DOS end-of-file mark
            yield number, text


def format_of(path: Path) -> str:
    """The file's extension in lower case, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [one for one in level if isinstance(one, list | dict)]:
        level, depth = [inner for one in level for inner in (one.values() if isinstance(one, dict) else one)], depth + 1
    return depth


def parse_json(text: str, place: str) -> Any:
    try:
        value = json.loads(text)
        if text.count("[") + text.count("{") > MAX_NESTING and _depth(value) > MAX_NESTING:
            raise RecursionError
        return value
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in text else ""
        raise InputError(f"{place}: invalid JSON at {where}column {error.colno} ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply (the limit is {MAX_NESTING} levels).") from None
    except ValueError as error:  # Python's own limit on the digits of a number
        raise InputError(f"{place}: invalid JSON ({str(error).partition(':')[0]}).") from None


def _whole(path: Path, limit: int) -> str:
    """A large file is measured first, so that refusing it takes no memory."""
    small = not path.is_file() or path.stat().st_size < limit / 1100  # gzip gains no more than that
    if not small and any(size > limit for size in itertools.accumulate(map(len, raw_lines(path)))):
        raise InputError(f"{path} has over {limit:,} characters, the limit for a file that is read whole.")
    return "".join(raw_lines(path))


def read_json(path: Path) -> Any:
    return parse_json(_whole(path, MAX_JSON_CHARACTERS), str(path))


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, of which PyYAML would keep the last, and reads `no` and `on` as words."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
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

    def _boolean_or_word(self, node: yaml.ScalarNode) -> bool | str:
        word = str(node.value)
        return word.lower() == "true" if word.lower() in ("true", "false") else word


_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader._boolean_or_word)


def parse_yaml(text: str, place: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: invalid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{place}: invalid YAML ({first_line(error)}).") from None


def read_document(path: Path) -> Any:
    """A JSON file, or YAML under any other extension."""
    return read_json(path) if format_of(path) == ".json" else parse_yaml(_whole(path, MAX_YAML_CHARACTERS), str(path))


def pop_format_version(document: dict[str, Any], current: int, path: Path) -> None:
    """For files that people write, where the version may be left out."""
    version = document.pop("format_version", None)
    if version is not None and str(version) != str(current):
        raise InputError(f"{path} has format_version {version}; this fairjax reads {current}.")
