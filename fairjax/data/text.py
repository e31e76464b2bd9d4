"""The one place where a file's bytes become lines of text."""

import codecs
import contextlib
import functools
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import IO

import charset_normalizer
import filetype
import fsspec

from fairjax import notices, reads
from fairjax.data.reading import reading_of
from fairjax.errors import InputError

MAX_LINE_CHARACTERS = 2**26
# A packed file may unpack to this many times its size, or to this many bytes if that is more.
MAX_PACKING_RATIO, ALWAYS_UNPACKED = 200, 2**28
PACKINGS = {"gz": "gzip", "bz2": "bz2", "xz": "xz"}  # by extension
_CONTAINERS = "zip", "xlsx", "xls", "ods", "docx", "doc", "odt", "7z", "rar"
_SAMPLE_BYTES = 2**16
_MAX_CHAOS = 0.85  # charset-normalizer's score. Finnish in Windows-1252 reaches 0.8, and misread Greek 0.9
_SURROGATE = re.compile("[\ud800-\udfff]")
# A UTF-8 character is also valid Windows-1252. This leaves out the few that are plausible there, as in É’ and é….
_UTF8_CHARACTER = re.compile(
    rb"(?:[\xc2\xc3]|(?<![A-Z])[\xc4-\xd6\xd8-\xde]|[\xe0-\xf4](?![\x85\x92\x94\xa0])[\x80-\xbf])[\x80-\xbf]"
)
_ADVICE = "Set `encoding`, as in --encoding=cp1251, or save the file as UTF-8."


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file for reading, decompressing it if need be, and records it as an input of the run."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")
    try:
        kind = filetype.guess_extension(path)
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
    if kind in _CONTAINERS:
        raise InputError(f"{path} is a workbook or an archive. Save its content as CSV or plain text.")
    reads.note_file(path)
    try:
        with fsspec.filesystem("file").open(path.absolute(), compression=PACKINGS.get(kind)) as stream:
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if kind not in PACKINGS or getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is a truncated or corrupt {PACKINGS[kind]} file ({error}).") from None


def _size_limit(path: Path) -> int:
    return max(ALWAYS_UNPACKED, MAX_PACKING_RATIO * path.stat().st_size)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} unpacks to over {MAX_PACKING_RATIO} times its size. If that is meant, unpack it.")


def _blocks(stream: IO[bytes], path: Path) -> Iterator[bytes]:
    """Yields the rest of the stream in blocks of whole lines."""
    limit = _size_limit(path)
    while block := stream.read(2**20) + stream.readline(MAX_LINE_CHARACTERS):
        if stream.tell() > limit:
            raise _too_large(path)
        yield block


def _encoding_sample(path: Path) -> tuple[bytes, list[str]]:
    """Returns whole lines that distinguish encodings, and the candidate encodings for them.

    Left to choose among all encodings, charset-normalizer often misreads short Windows-1252 text.
    """
    with open_bytes(path) as stream:
        head = stream.read(_SAMPLE_BYTES)
        if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            end = max(head.rfind(b"\n\0"), 0) // 2 * 2 if len(head) == _SAMPLE_BYTES else None
            return head[: end or None], ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
        stream.seek(0)
        every_line = (line for block in _blocks(stream, path) if not block.isascii() for line in block.splitlines(True))
        non_ascii = (line for line in every_line if not line.isascii())
        sample = b"".join(itertools.islice(non_ascii, 200))
        return sample, ["utf_8"] if _UTF8_CHARACTER.search(sample) else ["utf_8", "cp1252"]


def version_of(path: Path) -> Hashable:
    """Returns a cache key that changes when the file or its given encoding does."""
    status = path.stat() if path.is_file() else None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size, reading_of(path).encoding)


@functools.lru_cache(64)
def _detected(path: Path, version: Hashable) -> tuple[str, str]:
    """Returns the detected encoding, and a sample line decoded with it."""
    sample, candidates = _encoding_sample(path)
    best = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=_MAX_CHAOS).best()
    # Without a match, decoding as UTF-8 either works or names the first bad line.
    return (best.encoding, str(best).partition("\n")[0].strip()) if best else ("utf_8", "")


def encoding_of(path: Path) -> str:
    if given := reading_of(path).encoding:
        return given
    encoding, line = _detected(path.absolute(), version_of(path))
    if encoding == "cp1252":  # many other encodings are valid as this one too
        notices.add(f"{path} was read as Windows-1252, as in {line[:60]!r}. If that is wrong, set `encoding`.")
    return codecs.lookup(encoding).name


def raw_lines(path: Path, verbatim: bool = False) -> Iterator[str]:
    """Yields a file's lines. Unless `verbatim`, line ends are normalised and byte-order marks are removed."""
    encoding = encoding_of(path)
    errors = "surrogatepass" if re.match("utf.?(16|32)", encoding, re.IGNORECASE) else "surrogateescape"
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors, "" if verbatim else None) as text:
        number, left = 0, _size_limit(path)
        try:
            while line := text.readline(MAX_LINE_CHARACTERS):
                number, left = number + 1, left - len(line)
                if left < 0:
                    raise _too_large(path)
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters.")
                if "\0" in line or (not line.isascii() and _SURROGATE.search(line)):
                    raise InputError(f"{path}, line {number}: binary data or bytes that are not {encoding}. {_ADVICE}")
                yield line if verbatim else line.removeprefix("\ufeff")  # files joined with cat keep their marks
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: bytes that are not {encoding}. {_ADVICE}") from None


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and stripped text of each non-blank line."""
    for number, line in enumerate(raw_lines(path), 1):
        if text := line.strip().removesuffix("\x1a"):  # DOS end-of-file mark
            yield number, text


def packing_of(path: Path) -> str | None:
    """Returns the compression that the file's extension names, or None."""
    return PACKINGS.get(path.suffix.lower().removeprefix("."))


def unpacked_name(path: Path) -> Path:
    return Path(path.stem if packing_of(path) else path.name)


def format_of(path: Path) -> str:
    """Returns the file's lower-case extension, ignoring a compression suffix such as `.gz`."""
    return unpacked_name(path).suffix.lower()
