"""`Method`, the base class of every debiasing method: a frozen config with a `fit`."""

import collections
import importlib
import itertools
import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax import methods
from fairjax.data import registry
from fairjax.data.corpus import Text, open_corpus
from fairjax.engine import trainer
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError, Lacking
from fairjax.evals.base import Eval, Inputs
from fairjax.groups import definitions, swaps
from fairjax.methods import parameters, quality
from fairjax.models.architecture import Kind
from fairjax.models.model import Model, require_head, require_kind, require_no_interventions
from fairjax.scoring.encoding import TextTokenizer

METHODS: dict[str, type["Method"]] = {}
_TEXTS_SEARCHED = 1_000_000  # a streamed corpus may never end


@dataclass(frozen=True)
class Fitted:
    """A changed model, with the counts and details that go into the run's result."""

    model: Model
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def after(cls, trained: trainer.Trained, model: Model) -> Self:
        counts = {"steps": len(trained.history), "trained_parameters": trained.parameters}
        return cls(model.with_params(trained.params), counts, {"history": trained.history})


class Method(Settings):
    """To add a method, write `class Mine(Method, name="mine")` in a file of this package. Its fields are its keys."""

    title: ClassVar[str]
    model_kinds: ClassVar[tuple[Kind, ...]] = "encoder", "decoder"
    uses: ClassVar[tuple[quality.Use | None, ...]] = ("language model",)
    control_keys: ClassVar[dict[str, Any]] = {}  # the values that turn the fairness term off
    uses_benchmark: ClassVar[bool] = True  # whether its job measures a benchmark and quality beside `evals`
    metrics: ClassVar[tuple[str, ...]] = ()  # the metrics of `evals`
    eval_keys: ClassVar[tuple[str, ...]] = ()  # the keys that only `evals` reads
    is_random: ClassVar[bool] = True  # otherwise every seed gives one model, which a contest measures once

    data: str = "starter"
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""
    limit: PositiveInt | None = None
    """Use only the first N items."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. Any trained weights and optimiser state stay float32."""
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name and METHODS.setdefault(name, cls) is not cls:
            raise TypeError(f"Both {METHODS[name].__name__} and {cls.__name__} are called {name!r}.")

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        """Returns a debiased copy of the model. Training saves to the folder `checkpoints`, and resumes from it."""
        raise NotImplementedError

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def control(self) -> Self | None:
        """Returns the same training without the fairness term, if the method has such a term."""
        return self.replace(**self.control_keys) if self.control_keys else None

    def evals(self) -> list[Eval]:
        """Returns the method's own evals, such as its loss on held-out text."""
        return []

    def caution(self) -> str | None:
        """Returns a warning for a contest to print beside the method's figures."""
        return None

    def unused_keys(self) -> dict[str, str]:
        """Returns the keys that the other keys' values leave without effect, each with the reason."""
        return self.unused_lora_keys() if isinstance(self, parameters.Tuning) else {}

    def check(self, model: Model) -> None:
        """Raises now whatever `fit` would raise later about the model or the data."""
        require_no_interventions(model, f"Saving the result of {self.title}")
        if quality.use_of(model) not in self.uses:
            require_head(model, "lm")
        if model.architecture.decoder and model.architecture.head("lm") and "encoder-decoder" not in self.model_kinds:
            raise Lacking(
                f"{self.title} works on how a model predicts running text, and {model.name} is an encoder-decoder, "
                "which only replies to prompts. input_erasure and attend take one."
            )
        if len(self.model_kinds) == 1:
            require_kind(model, causal=self.model_kinds == ("decoder",), purpose=self.title)
        if isinstance(self, parameters.Tuning):
            parameters.prepare(model, self)
        self.check_data(model)

    def check_data(self, model: Model) -> None:
        """Refuses texts that are too long. A stream's texts are checked as training meets them."""
        if not self.is_stream():
            collections.deque(TextTokenizer(model, self.truncate)(self.texts()), 0)

    def texts(self) -> Iterable[Text]:
        """Reads the training texts, which are the same on every call."""
        return open_corpus(self.data, self.column, self.limit)

    def first_texts(self) -> Iterable[Text]:
        """Reads the training texts, but only the start of a stream."""
        return itertools.islice(self.texts(), _TEXTS_SEARCHED if self.is_stream() else None)

    def is_stream(self) -> bool:
        return registry.resolve(self.data).is_stream

    def inputs(self) -> Inputs:
        """Returns the provenance of everything that the method reads."""
        return {"data": registry.resolve(self.data).provenance}


class GroupMethod(Method):
    """A method that learns from texts that mention social groups, and from their counterfactuals."""

    data: str = "news_commentary"
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    groups: Names = definitions.DEFAULT_TYPES
    """Built-in bias types, such as gender, race, religion or nationality, or group files."""

    def swappers(self) -> list[swaps.Swapper]:
        return swaps.load_swappers(self.groups)

    def searched_texts(self) -> Iterable[Text]:
        """Reads the texts in which mentions of the groups are looked for."""
        return itertools.islice(self.texts(), _TEXTS_SEARCHED)

    def inputs(self) -> Inputs:
        return super().inputs() | {"groups": definitions.provenance(self.groups, swaps.load_bias_types(self.groups))}

    def check_data(self, model: Model) -> None:
        """Also requires a mention of each bias type, without which training would search the corpus for ever."""
        super().check_data(model)
        for swapper in self.swappers():
            if not any(map(swapper.counterfactuals, self.searched_texts())):
                raise InputError(f"No training text mentions {swapper.name}. Use other `data` or other `groups`.")


def example_random(seed: int) -> np.random.Generator:
    """Returns the generator for choices within examples, independent of those that shuffle and pack them."""
    return np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])


def all_methods() -> dict[str, type[Method]]:
    """Imports every file of this package, and returns the methods that they define, by name."""
    for module in pkgutil.walk_packages(methods.__path__, "fairjax.methods."):
        importlib.import_module(module.name)
    return METHODS
