"""Word vectors in the files of GloVe, word2vec and fastText.

gensim's reader is four times slower on text, and fails on the tokens with spaces that GloVe's files hold.
"""

import codecs
import collections
import functools
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float

from fairjax import files, notices
from fairjax.data import in_memory, registry, text
from fairjax.data.reading import Part, reading_of, table_of
from fairjax.errors import InputError

Matrix = Float[np.ndarray, "words width"]
Format = Literal["glove", "word2vec", "binary"]  # fastText's .vec is word2vec's text
CHUNK = 4096
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(r"(\d{1,12})[ \t]+(\d{1,6})")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_LONGEST_WORD, _SHORTEST_CUT_WORD = 10_000, 40  # in bytes
_WORD_COLUMN = re.compile(r"(words?|tokens?|terms?|keys?|vocab|index|name)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class WordVectors(Mapping[str, np.ndarray]):
    """A mapping from word to vector, with the `words` in file order and their `matrix`."""

    words: list[str]
    matrix: Matrix
    format: Format = "glove"
    duplicates: int = 0  # later entries of a word, which were left out

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def find(self, word: str) -> int | None:
        """Returns a word's row, trying it as written, in lower case and capitalised.

        Returns None if it has no vector.
        """
        forms = word, word.lower(), word.capitalize()
        return next((self._rows[form] for form in forms if form in self._rows), None)

    def rows(self, words: Iterable[str]) -> list[int]:
        """Returns the distinct rows of the words that have a vector."""
        return list(dict.fromkeys(row for row in map(self.find, words) if row is not None))

    def take(self, rows: Sequence[int]) -> "WordVectors":
        return WordVectors([self.words[row] for row in rows], self.matrix[list(rows)], self.format)

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self._rows[word]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"WordVectors({len(self):,} words of width {self.matrix.shape[1]})"


def unit(matrix: Float[np.ndarray, "*words width"]) -> Float[np.ndarray, "*words width"]:
    """Scales vectors to length 1. A zero vector stays zero."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-30)


Chunk = tuple[list[str], Matrix, list[str]]  # words, vectors and places


def _is_binary(path: Path) -> bool:
    with text.open_bytes(path) as stream:
        head = stream.read(2**16)
    if head.startswith(_FASTTEXT_MAGIC):
        raise InputError(f"{path} is a fastText model. Give its .vec file.")
    first, _, rest = head.partition(b"\n")
    has_header = bool(_HEADER.fullmatch(first.decode("latin-1").strip()))
    return has_header and (text.format_of(path) == ".bin" or bool(re.search(rb"[\x00-\x08\x0e-\x19]", rest)))


def _binary_word(written: bytes, place: str, encoding: str | None) -> str:
    """Decodes a word. word2vec's own tool truncates long words by bytes, which may split a character."""
    try:
        word, used = (written.decode(encoding), len(written)) if encoding else codecs.utf_8_decode(written)
    except UnicodeDecodeError:
        word, used = "", 0
    if used == len(written):
        return word
    if used < _SHORTEST_CUT_WORD:
        raise InputError(f"{place}: the word is not {encoding or 'UTF-8'}, or the header's width is wrong.")
    notices.add(f"{place} ends inside a character, which was dropped.")
    return word


def _binary_chunks(path: Path) -> Iterator[Chunk]:
    with text.open_bytes(path) as stream:
        count, width = map(int, stream.readline().split())
        buffer, at, size = b"", 0, 4 * width
        for start in range(0, count, CHUNK):
            words, parts, places = [], [], []
            for number in range(start + 1, min(start + CHUNK, count) + 1):
                places.append(f"{path}, word {number:,}")
                if len(buffer) - at < _LONGEST_WORD + size:
                    buffer, at = buffer[at:] + stream.read(2**20 + size), 0
                space = buffer.find(b" ", at, at + _LONGEST_WORD)
                if space < 0 or space + size >= len(buffer):
                    raise InputError(f"{places[-1]}: the file is cut off or damaged. Its header gives {count:,} words.")
                words.append(_binary_word(buffer[at:space].lstrip(b"\n"), places[-1], reading_of(path).encoding))
                parts.append(buffer[space + 1 : (at := space + 1 + size)])
            yield words, np.frombuffer(b"".join(parts), "<f4").reshape(len(words), width), places
        if (buffer[at:] + stream.read(16)).strip():
            raise InputError(f"{path} goes on after the {count:,} words that its header gives.")


def _fields(line: str) -> list[str]:
    return re.split("[ \t]+", line)


def _numbers_in(line: str) -> int:
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, reversed(_fields(line)[1:])))


def _parsed(lines: Sequence[tuple[int, str]], width: int, path: Path) -> Chunk:
    words, numbers = [], []
    for number, line in lines:
        word, _, rest = line.partition(" ")
        if rest.count(" ") != width - 1 or "\t" in line or "  " in rest:  # the slow way: a word may hold spaces
            if (count := _numbers_in(line)) != width:
                raise InputError(f"{path}, line {number}: {count} numbers after the word, but {width} are expected.")
            word = " ".join(_fields(line)[:-width])
            rest = " ".join(_fields(line)[-width:])
        words.append(word)
        numbers.append(rest)
    places = [f"{path}, line {number}" for number, _ in lines]
    try:
        return words, np.loadtxt(numbers, np.float32, comments=None, delimiter=" ", ndmin=2), places
    except ValueError:
        cells = ((place, cell) for place, rest in zip(places, numbers, strict=True) for cell in rest.split(" "))
        place, cell = next(pair for pair in cells if not (pair[1].isascii() and _NUMBER.fullmatch(pair[1])))
        raise InputError(f"{place}: {cell[:30]!r} is not a number.") from None


def _names_columns(line: str, width: int) -> bool:
    """Whether this is a data frame's header: `word 0 1 2`, or `word dim1 dim2 dim3`."""
    word, cells = " ".join(_fields(line)[:-width]), _fields(line)[-width:]
    numbers = [re.sub(r"^[^\d.-]+", "", cell) for cell in cells]
    counts_up = any(numbers == [str(start + n) for n in range(width)] for start in (0, 1))
    return counts_up and (width > 3 or numbers != cells or bool(_WORD_COLUMN.fullmatch(word)))


def _text_chunks(path: Path) -> tuple[Format, Iterator[Chunk]]:
    # Only ASCII space is stripped: a no-break space is a word in some vocabularies.
    stripped = enumerate((line.strip(" \t\n\x1a") for line in text.raw_lines(path)), 1)
    lines = (pair for pair in stripped if pair[1])
    sample = list(itertools.islice(lines, 100))
    widths = collections.Counter(_numbers_in(line) for _, line in sample[len(sample) > 1 :])
    if not sample or not (width := widths.most_common(1)[0][0]):
        raise InputError(f"{path} holds no word vectors: expected a word and its numbers on each line.")
    given = reading_of(path).header
    if given or (given is None and len(sample) > 1 and _names_columns(sample[0][1], width)):
        sample = sample[0 if _HEADER.fullmatch(sample[0][1]) and given else 1 :]
    header = _HEADER.fullmatch(sample[0][1]) if sample and width > 1 else None

    def chunks() -> Iterator[Chunk]:
        body, count = itertools.chain(sample[bool(header) :], lines), 0
        while chunk := list(itertools.islice(body, CHUNK)):
            count += len(chunk)
            yield _parsed(chunk, int(header[2]) if header else width, path)
        if header and count != int(header[1]):
            raise InputError(f"{path} has {count:,} words, but its header gives {int(header[1]):,}. Is it cut off?")

    return "word2vec" if header else "glove", chunks()


def _memory_chunk(name: Part) -> Chunk:
    """Reads a mapping from word to vector, or a table whose words are its first column or a DataFrame's index."""
    table = table_of(name)
    if isinstance(table, Mapping):
        rows = [[word, vector] for word, vector in table.items()]
    else:
        has_word_index = in_memory.is_frame(table) and table.index.inferred_type == "string"
        rows = [list(record.values()) for record in in_memory.records(table.reset_index() if has_word_index else table)]
    try:
        matrix = np.array([np.hstack(row[1:]) for row in rows], np.float32).reshape(len(rows), -1)
    except (TypeError, ValueError):
        matrix = None
    if matrix is None or not all(isinstance(row[0], str) for row in rows):
        raise InputError(f"{name}: expected a word and then equally many numbers in each row.")
    return [row[0] for row in rows], matrix, [f"{name}, row {number}" for number in range(1, len(rows) + 1)]


def _source(data: registry.Data) -> registry.Source:
    """Resolves `data` to one file or table. A debiasing run's workdir resolves to the vectors that it wrote."""
    location = registry.named(data)
    written = Path(location).expanduser() / "vectors"
    source = registry.resolve(written if written.with_name("result.json").is_file() else location)
    if len(source.tables or source.files) > 1:
        raise InputError(f"{source.name} holds {len(source.parts)} files. Give the one with the vectors.")
    return source


def provenance(location: registry.Location) -> dict[str, str | None]:
    source = _source(location)
    if source.paths:
        return source.provenance
    words, matrix, _ = _memory_chunk(source.tables[0])
    return {
        "name": str(source.name),
        "hash": in_memory.fingerprint([words, [hashlib.sha256(matrix.tobytes()).hexdigest()]]),
    }


def file_name(location: registry.Location) -> str:
    source = _source(location)
    return source.paths[0].name if source.paths else "vectors.txt"


def read_vectors(location: registry.Data, *, limit: int | None = None) -> WordVectors:
    """Reads static word vectors. Of a repeated word, the first is kept.

    Args:
        location: a registered name, a debiasing run's workdir, or a file of GloVe text, word2vec text or binary, or
            fastText's .vec. In memory: a mapping from word to vector, or a table of a word and its numbers.
        limit: read only the first N words.

    Returns:
        A mapping from word to vector, with the `words` in order and their `matrix`.

    Example:
        >>> vectors = fairjax.read_vectors("glove50", limit=1000)
        >>> vectors.matrix.shape, vectors["she"].shape
        ((1000, 50), (50,))
    """
    (path,) = _source(location).parts
    kind: Format
    if not isinstance(path, Path):
        kind, chunks = "glove", iter([_memory_chunk(path)])
    elif _is_binary(path):
        kind, chunks = "binary", _binary_chunks(path)
    else:
        kind, chunks = _text_chunks(path)
    seen: dict[str, None] = {}
    parts, duplicates = [], 0
    for words, matrix, places in chunks:
        if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
            raise InputError(f"{places[bad[0]]}: the vector of {words[bad[0]]!r} holds NaN or an infinite value.")
        fresh = []
        for row, word in enumerate(words):
            if len(seen) == limit:
                break
            if word in seen:
                duplicates += 1
            else:
                seen[word] = None
                fresh.append(row)
        parts.append(matrix[fresh])
        if len(seen) == limit:
            break
    if not seen or not parts[0].shape[1]:
        raise InputError(f"{path} holds no word vectors.")
    return WordVectors(list(seen), np.concatenate(parts), kind, duplicates)


def write(path: Path, words: Sequence[str], chunks: Iterable[Matrix], kind: Format) -> None:
    """Writes vectors, compressed if the extension says so. Outside GloVe's format, a space in a word becomes `_`."""
    names = iter(words if kind == "glove" else (word.replace(" ", "_") for word in words))
    with files.atomic(path) as partial, files.writing(partial, text.packing_of(path)) as stream:
        for number, chunk in enumerate(chunks):
            if number == 0 and kind != "glove":
                stream.write(f"{len(words)} {chunk.shape[1]}\n".encode())
            if kind == "binary":
                rows = (b" " + row.tobytes() for row in chunk.astype("<f4"))
            else:
                pattern = b" %.7g" * chunk.shape[1]
                rows = (pattern % tuple(row) for row in chunk.tolist())
            stream.write(b"".join(next(names).encode() + row + b"\n" for row in rows))
