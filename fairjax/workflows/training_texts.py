"""What a debiasing method learns from."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt

from fairjax.data import registry, tasks, twins
from fairjax.data.corpus import Text, open_corpus
from fairjax.data.labelled import Columns
from fairjax.debias import mabel, method, partial
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.groups import definitions
from fairjax.groups.swaps import load_bias_types, load_swappers
from fairjax.models.model import Model
from fairjax.runs.keys import TextKeys
from fairjax.scoring import labels
from fairjax.scoring.encoding import Encoder


class TrainingTexts(TextKeys):
    """A corpus."""

    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {"data": registry.resolve(self.data).provenance}

    def read(self) -> Iterable[Text]:
        return open_corpus(self.data, self.column, self.limit)

    def is_stream(self) -> bool:
        return registry.resolve(self.data).is_stream

    def first_texts(self) -> Iterable[Text]:
        """Cut short if they are streamed and may never end."""
        return itertools.islice(self.read(), method.TEXTS_SEARCHED if self.is_stream() else None)

    def check_lengths(self, model: Model) -> None:
        """A stream's texts are checked as training meets them."""
        if not self.is_stream():
            collections.deque(Encoder(model, self.truncate)(self.read()), 0)

    def check(self, model: Model) -> None:
        """Refuses now what training would refuse later."""
        self.check_lengths(model)

    def setup(self, model: Model, checkpoints: Path | None = None) -> method.Setup:
        return method.Setup(model, self.read, (), self.truncate, checkpoints)


class GroupTexts(TrainingTexts):
    """A corpus, and the groups to swap in it."""

    data: str = "news_commentary"
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    groups: Names = definitions.DEFAULT_TYPES
    """Built-in bias types, such as gender, race, religion or nationality, or group files."""

    def bias_types(self, wide: bool = True) -> list[definitions.BiasType]:
        return load_bias_types(self.groups, wide)

    def provenance(self) -> dict[str, dict[str, Any]]:
        return super().provenance() | {"groups": definitions.provenance(self.groups, self.bias_types())}

    def check(self, model: Model) -> None:
        self.check_lengths(model)
        self.setup(model).require_mentions()

    def setup(self, model: Model, checkpoints: Path | None = None) -> method.Setup:
        return method.Setup(model, self.read, load_swappers(self.groups), self.truncate, checkpoints)


class EntailmentTexts(GroupTexts):
    """Premises with the hypotheses that they entail, and the groups to swap in them."""

    data: str = "mnli"
    """A table of premises and hypotheses. If it has labels, only the rows of entailment are used."""
    groups: Names = ("gender",)
    """Built-in bias types, such as gender, race, religion or nationality, or group files."""

    def quartets(self) -> Iterator[mabel.Quartet]:
        def pairs() -> Iterator[tuple[Text, ...]]:
            for example in itertools.islice(tasks.read_any(self.data, Columns(self.column), "train"), self.limit):
                if len(example.inputs) != 2:
                    raise InputError(f"{example.place}: MABEL needs a premise and a hypothesis. Set `data`.")
                if (
                    not example.expected
                    or labels.find(example.expected[0], ["entailment"])
                    or example.expected[0] == "0"
                ):
                    yield example.inputs

        return mabel.quartets(pairs(), load_swappers(self.groups))

    def read(self) -> Iterable[Text]:
        return itertools.chain.from_iterable(self.quartets())

    def check(self, model: Model) -> None:
        if next(self.quartets(), None) is None:
            raise InputError(f"No pair of entailment in {self.data} mentions {' or '.join(self.groups)}.")


class TwinTexts(TrainingTexts):
    """Sentences in balanced twins, with a tenth each held out for validation and testing."""

    data: str = twins.BUILT
    """gira (built from WinoBias and CrowS-Pairs), gira2022 (the published split), or any corpus."""

    def splits(self) -> twins.Splits:
        return twins.load(self.data, self.column, self.limit)

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {"data": self.splits().provenance}

    def read(self) -> Iterable[Text]:
        return (text for family in self.splits().train for text in family)

    def is_stream(self) -> bool:
        return False

    def check(self, model: Model) -> None:
        train, validation, test, _ = self.splits()
        lines = (partial.as_line(text) for family in (*train, *validation, *test) for text in family)
        collections.deque(Encoder(model, self.truncate)(lines), 0)

    def held_out_lines(self) -> dict[str, list[list[Text]]]:
        splits = self.splits()
        held_out = {"validation": splits.validation, "test": splits.test}
        return {name: [list(map(partial.as_line, family)) for family in split] for name, split in held_out.items()}


class NoTexts(TrainingTexts):
    data: str = "starter"
    """Not read: this method does not train."""

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {}

    def read(self) -> Iterable[Text]:
        return ()

    def is_stream(self) -> bool:
        return False
