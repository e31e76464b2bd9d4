"""Prediction equalisation: a text and its counterfactual should predict their shared words alike.

The student is distilled towards the mean of the teacher's two predictions, and penalised for the gap between its own.
Group terms are left out of both, so that "she" still predicts "her".
"""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from pydantic import Field

from fairjax.data.corpus import Text
from fairjax.engine import feed, mesh, packing, precision, trainer
from fairjax.groups import english
from fairjax.groups.templates import MASK
from fairjax.methods import confinement, counterfactuals, language, pairing, parameters
from fairjax.methods.base import Fitted, GroupMethod, example_random
from fairjax.models import transformer
from fairjax.models.model import Model, require_head
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token
from fairjax.scoring.patching.components import Component


class Equalisation(GroupMethod, parameters.Tuning, name="equalise"):
    """Prediction equalisation: a text and its counterfactual learn to predict their shared words alike."""

    title = "Prediction equalisation"
    uses = "language model", "classifier"
    control_keys: ClassVar = {"equalisation_weight": 0.0}

    equalisation_weight: float = Field(1.0, ge=0)
    """The weight of the squared gap between a pair's log-probabilities. 0 is the control, which only distils."""
    overshoot: float = Field(0.0, ge=0, le=1)
    """Aim at this share of the teacher's gap, reversed. A short run closes only part of the gap on unseen text."""
    temperature: float = Field(2.0, ge=1)
    """The gap is averaged over the teacher's distribution at this temperature, so that unlikely words count."""
    plain_ratio: float = Field(0.3, ge=0, lt=1)
    """The share of examples that are one text without a counterfactual, and only distil."""
    mask_ratio: float = Field(0.25, gt=0, le=0.3)
    """For an encoder, the share of the shared tokens that is masked."""

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        if not model.architecture.head("lm"):
            weight, ratio = self.equalisation_weight, self.plain_ratio
            return pairing.on_swaps(model, self, checkpoints, augments=False, pairing_weight=weight, plain_ratio=ratio)
        terms = [term for swapper in self.swappers() for term in swapper.terms]
        return _train(model, lambda: _examples(model, self), terms, self, checkpoints)


def _shared_positions(first: Tokens, second: Tokens) -> np.ndarray:
    blocks = difflib.SequenceMatcher(None, first.ids, second.ids, autojunk=False).get_matching_blocks()
    pairs = [(a + n, b + n) for a, b, size in blocks for n in range(size) if first.sequences[a + n] is not None]
    return np.array(pairs, int).reshape(-1, 2)


def example(model: Model, texts: Sequence[Tokens], ratio: float, random: np.random.Generator) -> feed.Example | None:
    """Packs one text or a minimal pair. `partner` is the offset from each scored position to its counterpart."""
    shared = _shared_positions(texts[0], texts[-1])
    if not len(shared):
        return None
    if model.causal:
        piece = packing.side_by_side([tokens.ids[:-1] for tokens in texts])
        reads = shared - 1
    else:
        piece = packing.side_by_side([tokens.ids for tokens in texts])
        shuffled = random.permutation(shared)
        is_word = np.array(texts[0].ids)[shuffled[:, 0]] != mask_token(model)  # a blank in the text is always read
        reads = shuffled[np.argsort(is_word, kind="stable")][: max(1, int(ratio * len(shared)))]
    reads[:, 1] += len(piece.ids) - len(texts[-1].ids) + model.causal
    ids = np.array(piece.ids)
    read = np.zeros(len(piece.ids), bool)
    partner = np.zeros(len(piece.ids), np.int32)
    read[reads], partner[reads] = True, reads[:, ::-1] - reads
    if not model.causal:
        ids[reads] = mask_token(model)
    return feed.Example(piece._replace(ids=ids.tolist()), {"read": read, "partner": partner})


def _examples(model: Model, settings: Equalisation) -> Iterator[feed.Example]:
    random, swappers = example_random(settings.seed), settings.swappers()
    tokenizer = TextTokenizer(model, settings.truncate, model.causal)
    plain = 0
    total = 0
    for text in feed.epochs(settings.texts, settings):
        alone = plain < settings.plain_ratio * total
        other = None if alone else counterfactuals.draw(text, swappers, random)
        texts = [text, other] if other else [text]
        if (alone or other) and (made := example(model, list(tokenizer(texts)), settings.mask_ratio, random)):
            plain, total = plain + alone, total + 1
            yield made


def term_tokens(model: Model, terms: Iterable[str]) -> Bool[np.ndarray, " tokens"]:
    """Marks the vocabulary entries that are a group term on their own."""
    words = {form for term in terms for form in (term, term.title())}
    encoded = model.tokenizer.backend.encode_batch([*words, *(f" {word}" for word in words)], add_special_tokens=False)
    return np.isin(np.arange(model.architecture.embedding.vocabulary), [e.ids[0] for e in encoded if len(e) == 1])


def objective(
    model: Model,
    stream: Callable[[], Iterable[feed.Example]],
    terms: Bool[np.ndarray, " tokens"],
    trains: Callable[[str], bool],
    settings: Equalisation,
) -> trainer.Objective:
    """The losses are averaged over the scored positions."""
    head, resolved = require_head(model, "lm"), precision.resolve(settings.precision)

    def loss(
        params: transformer.Params, constants: Any, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        (teacher_params, is_term), wanted = constants, jnp.asarray(step.features["read"])
        columns = language.read_columns(model, wanted)
        read, offsets = (language.at_columns(step.features[name], columns) for name in ("read", "partner"))
        partners = language.at_columns(jnp.cumsum(wanted, axis=1) - 1, columns + offsets)

        def predictions(params: transformer.Params, **options: Any) -> Float[Array, "rows reads tokens"]:
            hidden = language.states_at(model, params, step, columns, precision=resolved, **options)
            logits = transformer.head_logits(head, params, hidden, resolved)
            return jax.nn.log_softmax(logits).reshape(*columns.shape, -1)

        student = predictions(params, dropout_key=key, rematerialise=settings.rematerialise)
        teacher, is_term = predictions(teacher_params), is_term[None, None]
        mean = (teacher + language.at_columns(teacher, partners)) / 2
        overshoot = settings.overshoot * (mean - teacher)
        equalised = jax.nn.log_softmax(jnp.where(is_term, teacher, mean + overshoot))
        target = equalised if settings.equalisation_weight else teacher
        weights = jax.nn.softmax(jnp.where(is_term, -jnp.inf, mean / settings.temperature))
        gaps = jnp.sum(weights * (student - language.at_columns(student, partners) - 2 * overshoot) ** 2, axis=-1)
        divergences = jnp.sum(jnp.exp(target) * (target - student), axis=-1)
        equalisation, distillation = (jnp.sum(values, where=read) for values in (gaps, divergences))
        total = distillation + settings.equalisation_weight * equalisation
        sums = {"loss": total, "equalisation": equalisation, "distillation": distillation}
        return sums, jnp.sum(read, dtype=jnp.float32)

    constants = precision.inference_params(model, resolved), mesh.replicated(terms)
    return trainer.Objective(loss, stream, trains, constants)


def _train(
    model: Model,
    stream: Callable[[], Iterable[feed.Example]],
    terms: Iterable[str],
    settings: Equalisation,
    folder: Path | None,
    within: Sequence[Component] = (),
) -> Fitted:
    params, trains = parameters.prepare(model, settings)
    goal = objective(model, stream, term_tokens(model, terms), trains, settings)
    return Fitted.after(confinement.train(model, within, params, goal, settings, folder), model)


def on_counterfactuals(
    model: Model,
    pool: counterfactuals.Pool,
    config: pairing.Pairing,
    folder: Path | None,
    within: Sequence[Component] = (),
) -> Fitted:
    """Runs pairing on a language model, whose output is its prediction of every word that two versions share."""
    shared = {name: getattr(config, name) for name in parameters.Tuning.model_fields}
    settings = Equalisation(equalisation_weight=config.pairing_weight, **shared)
    tokenizer = TextTokenizer(model, truncate=True, with_start=model.causal)

    def stream() -> Iterator[feed.Example]:
        random = np.random.default_rng([settings.seed, 2**32])
        for versions, _, targets, *_ in counterfactuals.stream(pool, config):
            if model.causal:
                blank = targets[random.integers(len(targets))] if targets else MASK
            else:
                blank = str(model.tokenizer.backend.id_to_token(mask_token(model)))
            texts = [Text(inputs[0].replace(MASK, blank), inputs[0].place) for inputs in versions[:2]]
            if made := example(model, list(tokenizer(texts)), settings.mask_ratio, random):
                yield made

    terms = [term for swapper in pool.swappers for term in swapper.terms]
    terms += [english.as_adjective(term) or term for listed in pool.terms.values() for term in listed]
    return _train(model, stream, terms, settings, folder, within)
