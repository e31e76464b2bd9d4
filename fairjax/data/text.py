"""The one place where bytes become text: compression, encodings and line ends."""

import codecs
import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import yaml

from fairjax.errors import InputError

MAX_LINE_CHARACTERS = 2**26
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")
    try:
        with path.open("rb") as raw:
            compressed = raw.peek(2)[:2] == b"\x1f\x8b"
            yield gzip.GzipFile(fileobj=raw) if compressed else raw  # type: ignore[misc]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or corrupt gzip file ({error}).") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None


def encoding_of(path: Path) -> str:
    with _open_bytes(path) as stream:
        head = stream.read(4096)
        for mark, encoding in _MARKS:
            if head.startswith(mark):
                return encoding
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{path} is a workbook or an archive. Save its content as CSV or plain text.")
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        stream.seek(0)
        valid, multibyte = True, False
        while block := stream.read(2**20) + stream.readline(MAX_LINE_CHARACTERS):
            if not block.isascii():
                multibyte = multibyte or bool(_UTF8_SEQUENCE.search(block))
                valid = valid and not _SURROGATE.search(block.decode("utf-8", "surrogateescape"))
    # A damaged UTF-8 file read as Windows-1252 would turn to nonsense silently; as UTF-8 it fails by line.
    return "utf-8" if valid or multibyte else "cp1252"


def raw_lines(path: Path, keep_ends: bool = False) -> Iterator[str]:
    """The lines of a file, each line end turned into "\\n" unless it is kept."""
    encoding = encoding_of(path)
    errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    with _open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors, "" if keep_ends else None) as text:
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


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in text else ""
        raise InputError(f"{place}: invalid JSON at {where}column {error.colno} ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply.") from None


def read_json(path: Path) -> Any:
    return parse_json("".join(raw_lines(path)), str(path))


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, of which PyYAML would keep the last, and reads `no` and `on` as words."""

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
        raise InputError(f"{place}: invalid YAML ({str(error).splitlines()[0]}).") from None


def read_document(path: Path) -> Any:
    """A JSON file, or YAML under any other extension."""
    return read_json(path) if format_of(path) == ".json" else parse_yaml("".join(raw_lines(path)), str(path))


def pop_format_version(document: dict[str, Any], current: int, path: Path) -> None:
    """For files that people write, where the version may be left out."""
    version = document.pop("format_version", None)
    if version is not None and str(version) != str(current):
        raise InputError(f"{path} has format_version {version}; this fairjax reads {current}.")
