"""The word lists and benchmarks for static word vectors."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax.data import documents, registry, tables, text
from fairjax.data.selection import in_hash_split
from fairjax.data.wordnet import PARTS, WordNet
from fairjax.errors import InputError
from fairjax.groups import definitions, identities

Pair = tuple[str, str]
ANCHORS = "he", "she"
SEMBIAS_KINDS = "definition", "unrelated", "unrelated", "stereotype"
SEMBIAS_SUBSET = 40  # the last rows
_SIMILARITY_SETS = {
    "rubenstein_goodenough.csv": "rg",
    "wordsim353.txt": "ws",
    "MTURK-771.csv": "mturk",
    "MEN_dataset": "men",
    "SimLex-999.txt": "simlex",
}
_HELD_OUT_SHARE = 0.3


class Groups(NamedTuple):
    name: str
    words: dict[str, tuple[str, ...]]  # by group
    neutral: tuple[str, ...]

    @property
    def listed(self) -> set[str]:
        return {word.lower() for words in self.words.values() for word in words}


def _file(dataset: str, name: str) -> Path:
    return next(path for path in registry.resolve(dataset).files if path.name == name)


def read_words(location: registry.Location) -> tuple[str, ...]:
    """Reads a file with a word or phrase on each line, or a JSON list."""
    words: list[str] = []
    for path in registry.resolve(location).files:
        listed = (
            documents.read_json(path) if text.format_of(path) == ".json" else [line for _, line in text.lines(path)]
        )
        if not isinstance(listed, list) or not all(isinstance(word, str) for word in listed):
            raise InputError(f"{path}: expected a list of words.")
        words += listed
    return tuple(word.replace(" ", "_") for word in words)


def load_groups(source: str, neutral: str | None) -> Groups:
    """Loads one bias type: the published lists for gender, another built-in type, or the only type in a group file."""
    if source == "gender":
        bias_types = {source: {g: read_words(_file("gender_words", f"{g}_word_file.txt")) for g in ("male", "female")}}
    elif Path(source).suffix:
        bias_types = identities.load(source)
    else:
        (wide,) = definitions.load_groups(source, wide=True)
        columns = zip(wide.groups, zip(*wide.rows, strict=True), strict=True)
        bias_types = {source: {group: tuple(filter(None, terms)) for group, terms in columns}}
    if len(bias_types) > 1:
        raise InputError(f"{source} has {len(bias_types)} bias types. Give a file with one, and debias them in turn.")
    ((name, listed),) = bias_types.items()
    words = {group: tuple(word.replace(" ", "_") for word in members) for group, members in listed.items()}
    return Groups(name, words, read_words(neutral or _file("gender_words", "no_gender_list.tsv")))


def by_dictionary(wordnet: WordNet, references: set[str], words: Iterable[str], senses: int | None) -> Iterator[str]:
    """Yields the words whose WordNet definition contains one of the reference words (Gaci 2023, §7.3.1)."""
    for word in words:
        definitions = (sense.definition for part in PARTS for sense in wordnet.senses(word, part, senses))
        if not references.isdisjoint(re.findall("[a-z]+", " ".join(definitions).lower())):
            yield word


def is_held_out(word: str) -> bool:
    """Whether the word is held out. No method trains on these words, and the tests for hidden bias use only them."""
    return in_hash_split(word.lower(), _HELD_OUT_SHARE)


def gender_pairs(kind: str) -> list[Pair]:
    """Returns Bolukbasi et al.'s `definitional` or `equalize` pairs."""
    return [(first, second) for first, second in documents.read_json(_file("bolukbasi", f"{kind}_pairs.json"))]


def professions() -> list[str]:
    """Returns the professions that are not gendered by definition, which excludes `actress`."""
    return [word for word, gendered, _ in documents.read_json(_file("bolukbasi", "professions.json")) if not gendered]


def stereotyped() -> list[str]:
    return [word for _, line in text.lines(_file("gender_words", "stereotype_list.tsv")) for word in line.split()]


def sembias() -> list[list[Pair]]:
    (path,) = registry.resolve("sembias").files
    return [[pair.partition(":")[::2] for pair in line.split()] for _, line in text.lines(path)]


def sembias_words() -> set[str]:
    return {word for row in sembias() for pair in row for word in pair}


def similarity(location: registry.Location) -> dict[str, list[tuple[Pair, float]]]:
    """Reads rated word pairs, with one set for each file."""
    sets = {}
    for part in registry.resolve(location).parts:
        name = registry.part_name(part)
        sets[_SIMILARITY_SETS.get(name, name.partition(".")[0])] = [row[1:] for row in tables.scored_pairs(part)]
    return sets


def analogies() -> dict[str, list[list[str]]]:
    google, msr = registry.resolve("word_analogy").files
    columns = "word1", "word2", "word3", "target"
    return {
        "google": [line.split() for _, line in text.lines(google)],
        "msr": [[row.text(column) for column in columns] for row in tables.read_rows(msr, columns)],
    }
