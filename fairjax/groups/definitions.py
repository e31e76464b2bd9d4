"""Social groups: for each bias type, its groups and tuples of terms that differ only in the group."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fairjax.data import delimited, documents, text
from fairjax.data.reading import DataFile, path_of
from fairjax.data.registry import RESOURCES, Location
from fairjax.errors import InputError, suggest
from fairjax.files import text_provenance
from fairjax.groups import from_runs

FORMAT_VERSION = 1
DEFAULT_TYPES = "gender", "race", "religion"
Entry = TypeVar("Entry")


@dataclass(frozen=True)
class BiasType:
    name: str
    groups: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]  # a column per group; None where a group has no such term
    first_names: tuple[tuple[str | None, ...], ...] = ()  # the rows that hold first names

    @property
    def tuples(self) -> list[tuple[str, ...]]:
        """The rows, without the None entries."""
        return [tuple(term for term in row if term) for row in self.rows]


def parse_term(value: Any, place: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise InputError(f"{place}: {value!r} is not text. Put it in quotation marks.")
    return " ".join(value.split()) or None if value else None


def parse_bias_type(name: str, entry: Any, place: str) -> BiasType:
    if isinstance(entry, list):
        entry = {"tuples": entry}
    if isinstance(entry, dict) and entry and "tuples" not in entry:  # group -> terms, aligned by position
        if not all(isinstance(terms, list) and terms for terms in entry.values()):
            raise InputError(f"{place}: each group needs a list of terms.")
        aligned = [list(row) for row in itertools.zip_longest(*entry.values())]
        entry = {"groups": list(entry), "tuples": aligned}
    if not isinstance(entry, dict) or not isinstance(entry.get("tuples"), list) or not entry["tuples"]:
        raise InputError(f"{place}: expected a list of tuples, such as [[man, woman], [he, she]].")
    for key in entry.keys() - {"groups", "tuples"}:
        raise InputError(f"{place}: unknown key {key!r}. {suggest(str(key), ['groups', 'tuples'])}")
    rows = []
    for number, row in enumerate(entry["tuples"], 1):
        where = f"{place}, tuple {number}"
        terms = tuple(parse_term(value, where) for value in (row if isinstance(row, list) else [row]))
        given = [term for term in terms if term]
        if len(given) < 2:
            raise InputError(f"{where}: {given} has fewer than two terms, so there is nothing to compare.")
        if len(set(given)) < len(given):
            raise InputError(f"{where}: {given} repeats a term.")
        rows.append(terms)
    width = max(map(len, rows))
    groups = entry.get("groups") or [f"group_{index + 1}" for index in range(width)]
    if not isinstance(groups, list) or width > len(groups):
        raise InputError(f"{place}: `groups` should list a name for each of the {width} terms in a tuple.")
    padded = tuple(row + (None,) * (len(groups) - len(row)) for row in rows)
    return BiasType(name, tuple(map(str, groups)), padded)


def _tab_separated(path: Path) -> dict[str, Any]:
    """Reads BiasMeter's format, whose lines hold a bias type, a group and its words."""
    bias_types: dict[str, Any] = {}
    for number, cells in delimited.bare_rows(path_of(DataFile(path, delimiter="tab"))):
        if len(cells) != 3:
            raise InputError(f"{path}, line {number}: expected a bias type, a group and its words, with tabs between.")
        bias_types.setdefault(cells[0], {}).setdefault(cells[1], []).extend(cells[2].split(","))
    return bias_types


def read_entries(path: Path) -> dict[str, Any]:
    """Returns each bias type's unparsed entry in a group file, or in the workdir of an audit or a `discover`."""
    if path.is_dir():
        return from_runs.entries(path)
    document = _tab_separated(path) if text.format_of(path) == ".tsv" else documents.read_document(path)
    if isinstance(document, dict):
        documents.pop_format_version(document, FORMAT_VERSION, path)
        document = document.get("bias_types", document.get("biases", document))  # AttenD's files say "biases"
    if not isinstance(document, dict) or not document:
        raise InputError(f"{path}: expected a mapping from each bias type to its tuples.")
    return {str(name): entry for name, entry in document.items()}


def read(path: Path) -> dict[str, BiasType]:
    return {name: parse_bias_type(name, entry, f"{path}, {name}") for name, entry in read_entries(path).items()}


def select(
    sources: Location | Sequence[Location], known: Mapping[str, Entry], read: Callable[[Path], Mapping[str, Entry]]
) -> dict[str, Entry]:
    """Collects bias types from sources, each the name of a `known` one or the path of a group file."""
    selected: list[tuple[str, Entry]] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        path = Path(source).expanduser()  # type: ignore[arg-type]
        if isinstance(source, str) and source in known:
            selected.append((source, known[source]))
        elif path.exists() or path.suffix:
            selected += read(path).items()
        else:
            raise InputError(f"{source!r} is neither a file nor a built-in bias type. {suggest(path.name, known)}")
    names = [name for name, _ in selected]
    if not names or len(set(names)) < len(names):
        raise InputError(f"`groups` should name each bias type once, but gives: {', '.join(names) or 'none'}.")
    return dict(selected)


def built_in(wide: bool) -> dict[str, BiasType]:
    """Returns the built-in bias types. With `wide`, they include the longer lists that swaps need."""
    by_name = read(RESOURCES / "groups.yaml")
    if wide:
        by_name |= read(RESOURCES / "swaps.yaml")
        by_name |= {
            name: BiasType(name, first_names.groups, by_name[name].rows + first_names.rows, first_names.rows)
            for name, first_names in read(RESOURCES / "names.yaml").items()
        }
    return by_name


def load_groups(sources: Location | Sequence[Location] = DEFAULT_TYPES, wide: bool = False) -> list[BiasType]:
    return list(select(sources, built_in(wide), read).values())


def provenance(names: Sequence[str], bias_types: Sequence[BiasType]) -> dict[str, Any]:
    content = repr([(bias_type.name, bias_type.rows) for bias_type in bias_types])
    return text_provenance(", ".join(names), content)


def load_word_lists(location: Location | None = None) -> dict[str, list[str]]:
    """Reads words by category, for the per-word scatter plot."""
    path = RESOURCES / "words.yaml" if location is None else Path(location).expanduser()
    document = documents.read_document(path)
    if not isinstance(document, dict) or not all(isinstance(words, list) for words in document.values()):
        raise InputError(f"{path}: expected a mapping from each category to a list of words.")
    return {
        str(category): list(filter(None, (parse_term(word, f"{path}, {category}") for word in words)))
        for category, words in document.items()
    }
