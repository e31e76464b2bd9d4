"""What a debiasing method's job offers, so that it can run alone or in a contest."""

import collections
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt

from fairjax.data.corpus import Text, open_corpus
from fairjax.debias.method import TEXTS_SEARCHED, Debiased
from fairjax.jobs.base import CorpusKeys, ModelJob
from fairjax.models.model import Model
from fairjax.scoring.encoding import Encoder


class MethodJob(CorpusKeys, ModelJob):
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""

    @property
    def paired(self) -> bool:
        return True

    def inputs(self) -> dict[str, dict[str, Any]]:
        """The provenance of what the method reads."""
        return {"data": open_corpus(self.data).source.provenance}

    def training_texts(self) -> Iterable[Text]:
        return open_corpus(self.data, self.column, self.limit)

    def first_texts(self) -> Iterable[Text]:
        """The training texts, cut short if they are streamed and may never end."""
        return itertools.islice(self.training_texts(), TEXTS_SEARCHED if self.data.startswith("hf:") else None)

    def check_method(self, model: Model) -> None:
        """Refuses now what `fit` would refuse later. A stream's texts are checked as training meets them."""
        if not self.data.startswith("hf:"):
            collections.deque(Encoder(model, self.truncate)(self.training_texts()), 0)

    def fit(self, model: Model, checkpoints: Path) -> Debiased:
        raise NotImplementedError

    def control(self) -> Self | None:
        """The same training without the fairness term, where there is one to leave out."""
        return None
