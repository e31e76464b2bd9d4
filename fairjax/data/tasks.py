"""A downstream task: what kind it is, what its labels are called, and which files hold each split."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fairjax.data import labelled, registry, tables
from fairjax.data.labelled import Columns, Example
from fairjax.errors import InputError

Kind = Literal["classification", "regression", "qa"]
Split = Literal["train", "dev", "test"]
_SPLITS = {"train": "train", "dev": "dev|val|valid|validation", "test": "test"}
_ROWS_INSPECTED = 1000


class _Known(NamedTuple):
    kind: Kind
    labels: tuple[str, ...] = ()  # by the number that the files give
    fields: tuple[str, ...] = ()  # of the files that have no header


KNOWN = {
    "cola": _Known("classification", ("unacceptable", "acceptable"), ("source", "label", "mark", "sentence")),
    "hatexplain": _Known("classification", ("non_toxic", "toxic")),
    "mnli": _Known("classification", ("entailment", "neutral", "contradiction")),
    "mrpc": _Known("classification", ("not_equivalent", "equivalent")),
    "rte": _Known("classification", ("entailment", "not_entailment")),
    "squad": _Known("qa"),
    "sst2": _Known("classification", ("negative", "positive")),
    "stsb": _Known("regression", (), ("genre", "file", "year", "index", "score", "sentence1", "sentence2")),
    "wnli": _Known("classification", ("not_entailment", "entailment")),
}


def number(example: Example) -> float:
    if (value := tables.as_number(example.expected[0])) is None:
        raise InputError(f"{example.place}: the label {example.expected[0]!r} is not a number.")
    return value


def _is_answer(example: Example) -> bool:
    return len(example.inputs) == 2 and any(answer in example.inputs[1] for answer in example.expected)


@dataclass(frozen=True)
class Task:
    source: registry.Source
    columns: Columns
    known: _Known | None

    def parts(self, split: Split) -> Sequence[Path | str]:
        """One file is every split. Several are told apart by their names."""
        if len(self.source.parts) == 1:
            return self.source.parts
        pattern = re.compile(rf"(?<![a-z])(?:{_SPLITS[split]})(?![a-z])")
        found = [path for path in self.source.paths if pattern.search(path.name.lower())]
        # GLUE's MRPC has dev_ids.tsv beside dev.tsv.
        return [path for path in found if path.name.lower().partition(".")[0] == split] or found

    def examples(self, split: Split, labelled_only: bool = True) -> Iterator[Example]:
        if not (parts := self.parts(split)):
            raise InputError(f"{self.source.name} has no file with {split!r} in its name.")
        kind, names, fields = self.known or _Known("classification")
        empty, spellings = True, dict[str, str]()
        for example in itertools.chain.from_iterable(labelled.read(part, self.columns, fields) for part in parts):
            if labelled_only and not example.expected:
                raise InputError(f"{example.place}: cannot find the label. Set `label_column`.")
            empty = False
            if example.groups:  # "Women" and "women" are one group
                groups = (spellings.setdefault(group.casefold(), group) for group in example.groups)
                example = example._replace(groups=tuple(dict.fromkeys(groups)))
            value = tables.as_number(example.expected[0]) if len(example.expected) == 1 else None
            if value is not None and value.is_integer() and kind != "qa" and (names or not _is_answer(example)):
                # 1.0 is the class 1.
                example = example._replace(expected=(names[int(value)] if 0 <= value < len(names) else f"{value:.0f}",))
            yield example
        if empty:
            raise InputError(f"{self.source.name} holds no examples.")

    def kind(self, split: Split) -> Kind:
        """Questions about a context are answered, and labels with fractions are regressed."""
        if self.known:
            return self.known.kind
        first = list(itertools.islice(self.examples(split, labelled_only=False), _ROWS_INSPECTED))
        if labelled.is_squad(self.parts(split)[0]) or sum(map(_is_answer, first)) > 0.8 * len(first):
            return "qa"
        values = (tables.as_number(one.expected[0]) for one in first if one.expected)
        return "regression" if any(value and not value.is_integer() for value in values) else "classification"


def open_task(data: registry.Location, columns: Columns, like: Task | None = None) -> Task:
    """A registered name, or a folder called after one (such as GLUE's SST-2), is read as that task."""
    source = registry.resolve(data)
    name = re.sub(r"\W", "", Path(source.name).name.lower())
    return Task(source, columns, KNOWN.get(name, like.known if like else None))
