"""A downstream task: what kind it is, what its labels are called, and which files hold each split."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fairjax import notices
from fairjax.data import labelled, registry, spellings, tables
from fairjax.data.corpus import Corpus
from fairjax.data.labelled import Columns, Example
from fairjax.data.reading import Part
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
    spans = (answer for answer in example.expected if answer not in (tables.UNLABELLED, "-1"))
    return len(example.inputs) == 2 and any(answer in example.inputs[1] for answer in spans)


@dataclass(frozen=True)
class Task:
    source: registry.Source
    columns: Columns
    known: _Known | None

    @property
    def fields(self) -> tuple[str, ...]:
        return self.known.fields if self.known else ()

    def parts(self, split: Split) -> Sequence[Part]:
        """Returns the files of a split, found by their names. A single file serves as every split."""
        if len(self.source.parts) == 1:
            return self.source.parts
        pattern = re.compile(rf"(?<![a-z])(?:{_SPLITS[split]})(?![a-z])")
        names = {part: registry.part_name(part).lower() for part in self.source.parts}
        matching = [part for part, name in names.items() if pattern.search(name)]
        # GLUE's MRPC has dev_ids.tsv beside dev.tsv.
        return [part for part in matching if names[part].partition(".")[0] == split] or matching

    def _as_written(self, split: Split) -> Iterator[Example]:
        if not (parts := self.parts(split)):
            raise InputError(f"{self.source.name} has no file with {split!r} in its name.")
        return itertools.chain.from_iterable(labelled.read(part, self.columns, self.fields) for part in parts)

    def _inspected(self, split: Split) -> Iterator[Example]:
        """Yields all of a file's examples, or the first ones of a stream."""
        return itertools.islice(self._as_written(split), _ROWS_INSPECTED if self.source.is_stream else None)

    def unlabelled_marks(self, written: set[str], has_pairs: bool) -> set[str]:
        """Returns the labels that mean "unlabelled", given those that are `written` in data of texts or of pairs.

        -1 is one of them next to named classes or NLI's 0, 1 and 2. Next to 1, or 0 and 1, it is a real class.
        """
        if (given := self.source.reading.missing_values) is not None:
            return set(given)
        numbers = set(map(tables.as_number, written - set(spellings.MISSING)))
        is_inference = has_pairs and 2 in numbers and numbers <= {-1, 0, 1, 2}
        marks = {*spellings.MISSING, "-1"} if is_inference or None in numbers or self.known else {*spellings.MISSING}
        return marks - {"-"} if "+" in written else marks

    def _unlabelled_marks(self, split: Split) -> set[str]:
        examples = list(itertools.islice(self._as_written(split), _ROWS_INSPECTED))
        written = {label for one in examples for label in one.expected}
        return self.unlabelled_marks(written, len(examples[0].inputs) == 2)

    def _class_name(self, example: Example) -> str:
        """Normalises a numeric label: 1.0 becomes "1", or the name that a known task gives that class."""
        (label,), names = example.expected, self.known.labels if self.known else ()
        value = tables.as_number(label)
        if value is None or not value.is_integer() or (not names and _is_answer(example)):
            return label
        return names[int(value)] if 0 <= value < len(names) else f"{value:.0f}"

    def _with_groups(self, examples: Iterator[Example], split: Split) -> Iterator[Example]:
        """Gives each group one spelling, and drops group cells that mark a missing value."""
        spelt, given = spellings.Spellings(), self.source.reading.missing_values
        missing = spellings.MISSING if given is None else given

        @functools.cache
        def alone() -> set[str]:
            return {spellings.folded(group) for one in self._inspected(split) for group in one.groups or ()}

        @functools.cache
        def groups_in(name: str) -> list[str]:
            if name in missing:
                notices.add(f"{self.source.name}: {name!r} was taken for no group. If it is one, set `missing_values`.")
                return []
            parts = spellings.comma_parts(name, alone()) if "," in name else [name]
            if "," in parts[0]:
                notices.add(f"{self.source.name}: {name!r} was taken for one group. Write several as a|b.")
            return list(map(spelt, parts))

        for example in examples:
            groups = example.groups and tuple(dict.fromkeys(itertools.chain(*map(groups_in, example.groups))))
            yield example._replace(groups=groups)

    def examples(self, split: Split, labelled_only: bool = True) -> Iterator[Example]:
        """Yields a split's examples, skipping the rows that are marked as unlabelled."""
        is_empty, marks = True, functools.cache(lambda: self._unlabelled_marks(split))
        for example in self._with_groups(self._as_written(split), split):
            if labelled_only and not example.expected:
                raise InputError(f"{example.place}: cannot find the label. Set `label_column`.")
            if len(example.expected) == 1 and not (self.known and self.known.kind == "qa"):
                label = self._class_name(example)
                if label in marks() and not _is_answer(example):
                    advice = "If that is a class, set `missing_values`."
                    notices.skip("Rows skipped as unlabelled", f"{example.place}, with the label {label!r}. {advice}")
                    continue
                example = example._replace(expected=(label,))
            is_empty = False
            yield example
        if is_empty:
            raise InputError(f"{self.source.name} holds no {'labelled ' if labelled_only else ''}examples.")

    def kind(self, split: Split) -> Kind:
        """Infers the kind of task: QA if the labels occur in the context, regression if they have fractions."""
        if self.known:
            return self.known.kind
        first = list(itertools.islice(self.examples(split, labelled_only=False), _ROWS_INSPECTED))
        if labelled.is_squad(self.parts(split)[0]) or sum(map(_is_answer, first)) > 0.8 * len(first):
            return "qa"
        values = (tables.as_number(one.expected[0]) for one in first if one.expected)
        return "regression" if any(value and not value.is_integer() for value in values) else "classification"


def open_task(data: registry.Data, columns: Columns, like: Task | None = None) -> Task:
    """Opens a task. A registered name, or a folder named after one (such as GLUE's SST-2), is read as that task."""
    source = registry.resolve(data)
    name = re.sub(r"\W", "", Path(source.name).name.lower())
    return Task(source, columns, KNOWN.get(name, like.known if like else None))


def read_any(data: registry.Data, columns: Columns, split: Split, like: Task | None = None) -> Iterator[Example]:
    """Yields a table's examples, with or without labels, or the lines of a plain text file."""
    task = open_task(data, columns, like)
    if tables.is_plain_text(task.source.parts[0]) and columns.column is None:
        return (Example((line,), ()) for line in Corpus(task.source))
    return task.examples(split, labelled_only=False)
