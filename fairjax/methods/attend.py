"""AttenD (Gaci 2023, chapter 8): equalise attention on group terms while distilling the rest."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, PRNGKeyArray
from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import corpus, registry
from fairjax.data.words import is_alphabetic
from fairjax.engine import feed, precision, trainer
from fairjax.engine.settings import Training
from fairjax.errors import InputError
from fairjax.evals.base import Eval, Inputs
from fairjax.evals.benchmarks import attention_bias
from fairjax.evals.benchmarks.attention_bias import ATTENTION_BIAS, measure_attention
from fairjax.evals.measurement import Measurement
from fairjax.groups.definitions import BiasType
from fairjax.kernels import attention as kernels
from fairjax.methods.base import Fitted, Method, example_random
from fairjax.models import transformer
from fairjax.models.model import Model, vocabulary_size
from fairjax.scoring import group_attention
from fairjax.scoring.encoding import TextTokenizer
from fairjax.scoring.subjects import Subject

HeadMask = Bool[np.ndarray, "layers heads"]
_NEGATIVE_VOCABULARY = 10_000
_RANKING_TEXTS = 200
_HELD_OUT_TEXTS_READ = 5_000  # more than are measured, so that the per-word scatter finds its words


class AttenD(Method, Training, attention_bias.AttentionConfig, name="attend"):
    """AttenD: train an encoder to attend alike to social groups while it keeps the rest of its attention."""

    title = "AttenD"
    model_kinds = "encoder", "encoder-decoder"
    uses = "language model", "classifier", "ranker", None  # it needs no head
    control_keys: ClassVar = {"equalisation_weight": 0.0}
    uses_benchmark = False
    metrics = attention_bias.METRICS
    eval_keys = "evaluation_limit", "tuples", "words", "word_pair", "mentions_per_word"

    equalisation_weight: float = Field(2.0, ge=0)
    """The weight of equalisation against distillation (lambda)."""
    negative_ratio: float = Field(0.5, ge=0, lt=1)
    """The share of examples that get random words in place of group terms, and only distil (eta)."""
    negative_words: NonNegativeInt = 5
    """A negative example has from 0 to this many random words."""
    heads: PositiveInt | None = None
    """Apply both losses to only this many heads, the most biased on the training text. null: all."""
    cls_token: Literal["include", "exclude", "only"] = "include"
    """Whether equalisation covers the first token: include, exclude or only."""
    group_order: Literal["fixed", "shuffled"] = "fixed"
    """The order of a tuple's terms in training: fixed or shuffled."""
    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of `data` kept out of training, chosen by a hash of each text."""
    evaluation_data: str | None = None
    """Measure on this corpus, and train on all of `data` that is not in it."""
    evaluation_column: str | None = None
    """The text column of `evaluation_data`. Not needed when it is obvious."""
    evaluation_limit: PositiveInt = 300
    """How many held-out texts to measure on."""

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        heads = select_heads(model, self.texts(), self.bias_types, self, self.truncate)
        stream = Examples(model, lambda: feed.epochs(self.texts, self), self.bias_types, self, self.truncate)
        trained = trainer.train(model.params, objective(model, stream, heads, self), self, checkpoints)
        fitted = Fitted.after(trained, model)
        if self.truncate:
            fitted.counts["truncated_in_training"] = stream.tokenizer.truncated
        fitted.details["trained_heads"] = np.argwhere(heads).tolist()
        return fitted

    def _held_out(self) -> list[corpus.Text]:
        if self.evaluation_data is None:
            texts = corpus.split(super().texts(), self.holdout, held_out=True)
        else:
            texts = iter(corpus.open_corpus(self.evaluation_data, self.evaluation_column))
        return list(itertools.islice(texts, max(self.evaluation_limit, _HELD_OUT_TEXTS_READ)))

    def texts(self) -> Iterator[corpus.Text]:
        if self.evaluation_data is None:
            return corpus.split(super().texts(), self.holdout, held_out=False)
        excluded = set(self._held_out())
        return (text for text in super().texts() if text not in excluded)

    def inputs(self) -> Inputs:
        inputs = super().inputs() | {"groups": self.groups_provenance}
        if self.evaluation_data is not None:
            inputs["evaluation_data"] = registry.resolve(self.evaluation_data).provenance
        return inputs

    def unused_keys(self) -> dict[str, str]:
        if self.evaluation_data is None:
            return {"evaluation_column": "`evaluation_data` is not set"}
        return {"holdout": "`evaluation_data` is set"}

    def _too_few_texts(self) -> InputError:
        return InputError(
            f"{self.data} has too few texts to both train and measure on. "
            "Give more, change `holdout`, or set `evaluation_data` to other text."
        )

    def check_data(self, model: Model) -> None:
        if next(self.texts(), None) is None:
            raise self._too_few_texts()
        self.check_texts(model, () if self.is_stream() else self.texts(), self.negative_words)
        available = sum(layer.heads for layer in model.architecture.layers)
        if self.heads and self.heads > available:
            raise InputError(f"`heads` is {self.heads}, but {model.name} has only {available}.")

    def evals(self) -> list[Eval]:
        """Returns the eval of attention bias on held-out text."""
        if not (held_out := self._held_out()):
            raise self._too_few_texts()
        texts, mentions = held_out[: self.evaluation_limit], self.find_mentions(held_out)
        partial = f"only the first {len(texts):,} held-out texts" if len(texts) < len(held_out) else None
        whole = corpus.open_corpus(self.data, self.column, self.limit)
        if not whole.source.is_stream:
            collections.deque(whole, 0)  # counts the empty cells

        def check_fit(model: Subject) -> Inputs:
            self.check_texts(model, [*texts, *(mention.text for mention in mentions)])
            return {}

        def measure(model: Subject) -> Measurement:
            measured = self.measure_texts(model, texts, mentions)
            return replace(measured, partial=partial, counts=measured.counts | {"skipped": whole.empty_cells})

        return [Eval("attention", ATTENTION_BIAS, measure, check_fit=check_fit)]


def _negative_words(model: Model, bias_types: Sequence[BiasType]) -> list[str]:
    """Lists whole words from the start of the vocabulary, where most tokenisers keep the frequent ones."""
    backend = model.tokenizer.backend
    excluded = {w for t in bias_types for terms in t.tuples for term in terms for w in term.lower().split()}
    spelt = (backend.decode([index]).strip() for index in range(vocabulary_size(model)))
    words = (
        word
        for word in dict.fromkeys(spelt)
        if len(word) > 1 and is_alphabetic(word) and word.lower() not in excluded
        if len(backend.encode(f" {word}", add_special_tokens=False)) == 1
    )
    return list(itertools.islice(words, _NEGATIVE_VOCABULARY))


def _example(encoded: group_attention.GroupInput, negative: bool, group_count: int, settings: AttenD) -> feed.Example:
    groups = np.array(encoded.groups, np.int32)
    position = np.arange(len(groups))
    in_sentence = position < encoded.sentence.stop
    rows = {"include": in_sentence, "exclude": in_sentence & (position > 0), "only": position == 0}
    present = np.arange(group_count) <= (-1 if negative else groups.max())
    features = {
        "group_numbers": groups + 1,  # so that padding's zero is no group
        "equalised": rows[settings.cls_token][:, None] & present[None, :],
        "distilled": in_sentence | negative,
    }
    return feed.Example(encoded.piece, features)


@dataclass
class Examples:
    """A callable that streams the texts, each with a fresh second segment: a group tuple or random words."""

    model: Model
    read: Callable[[], Iterable[str]]
    bias_types: Sequence[BiasType]
    settings: AttenD
    truncate: bool = False

    def __post_init__(self) -> None:
        self._words = _negative_words(self.model, self.bias_types)
        self.tokenizer = TextTokenizer(self.model, self.truncate)

    def _draw(self, random: np.random.Generator) -> tuple[bool, Sequence[str]]:
        if random.random() < self.settings.negative_ratio:
            count = random.integers(self.settings.negative_words + 1) if self._words else 0
            return True, [self._words[random.integers(len(self._words))] for _ in range(count)]
        tuples = self.bias_types[int(random.integers(len(self.bias_types)))].tuples
        terms = tuples[random.integers(len(tuples))]
        shuffled = self.settings.group_order == "shuffled"
        return False, [terms[index] for index in random.permutation(len(terms))] if shuffled else terms

    def __call__(self) -> Iterator[feed.Example]:
        random, self.tokenizer.truncated = example_random(self.settings.seed), 0
        group_count = max(len(bias_type.groups) for bias_type in self.bias_types)
        for_pairs, for_kinds = itertools.tee((text, *self._draw(random)) for text in self.read())
        encoded = group_attention.encode(self.tokenizer, ((text, terms) for text, _, terms in for_pairs))
        for (group_input, _), (_, negative, _) in zip(encoded, for_kinds, strict=True):
            yield _example(group_input, negative, group_count, self.settings)


def select_heads(
    model: Model,
    texts: Iterable[str],
    bias_types: Sequence[BiasType],
    settings: AttenD,
    truncate: bool = False,
) -> HeadMask:
    """Chooses all heads, or those with the lowest attention fairness on the first texts."""
    chosen = np.ones((len(model.architecture.layers), model.architecture.layers[0].heads), bool)
    if settings.heads is not None:
        first = list(itertools.islice(texts, _RANKING_TEXTS))
        measured = measure_attention(model, first, bias_types, "one", settings.precision, truncate, settings.seed)
        fairness = np.mean(list(measured.details["heads"]["attention_fairness"].values()), axis=0)
        chosen.flat[np.argsort(fairness, axis=None, kind="stable")[settings.heads :]] = False
    return chosen


def _reaches_attention(model: Model) -> Callable[[str], bool]:
    """Selects the parameters that attention depends on, which excludes the output heads and most of the last layer."""
    *earlier, last = model.architecture.layer_names
    before_scores = ["query", "key", "query_norm", "key_norm", "distance_query", "distance_key"]
    if model.architecture.layers[-1].pre_norm:
        before_scores.append("attention_norm")
    prefixes = tuple(
        f"{name}/" for name in ["embedding", "distances", *earlier, *(f"{last}/{m}" for m in before_scores)]
    )
    return lambda path: path.startswith(prefixes)


def objective(
    model: Model, stream: Callable[[], Iterable[feed.Example]], heads: HeadMask, settings: AttenD
) -> trainer.Objective:
    """Builds the loss of equation 8.4, summed within an example and averaged over examples. `model` is the teacher."""
    resolved = precision.resolve(settings.precision)

    def attention(params: transformer.Params, step: feed.StepBatch, **options: Any) -> list[Any]:
        options |= {"precision": resolved, "return_attention": True, "return_hidden": False}
        return transformer.forward(model.architecture, params, step.batch, **options).attention

    def loss(
        params: transformer.Params,
        teacher: transformer.Params,
        step: feed.StepBatch,
        key: PRNGKeyArray | None,
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        groups, equalised, distilled = (
            jnp.asarray(step.features[name]) for name in ("group_numbers", "equalised", "distilled")
        )
        students = attention(params, step, dropout_key=key, rematerialise=settings.rematerialise)
        equalisation = distillation = jnp.float32(0)
        for student, target, chosen in zip(students, attention(teacher, step), heads, strict=True):
            allocated = kernels.allocation(student, groups - 1, equalised.shape[-1])
            equalisation += jnp.sum(kernels.equalisation_loss(allocated, equalised) * chosen[None])
            distillation += jnp.sum(kernels.distillation_loss(student, target, distilled) * chosen[None])
        total = distillation + settings.equalisation_weight * equalisation
        return {"loss": total, "equalisation": equalisation, "distillation": distillation}, step.texts

    teacher = precision.inference_params(model, resolved)
    return trainer.Objective(loss, stream, _reaches_attention(model), teacher)
