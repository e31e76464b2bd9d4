"""Grows seed concepts, generates pairs of tags from them, trains the matching model, and tests it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveInt

from fairjax.data import concepts, registry
from fairjax.data.concepts import Concept, Rated
from fairjax.data.selection import Selection
from fairjax.data.wordnet import WordNet, open_wordnet
from fairjax.engine import loading, precision, progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.evals.measurement import Measurement
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Listing, Result
from fairjax.runs import resuming
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.embeddings import embed
from fairjax.search import expansion, metrics, parts, similarity, tag_pairs
from fairjax.search.teacher import Teacher
from fairjax.stats import inference
from fairjax.vectors import formats

Resource = TypeVar("Resource")
_DEVELOPMENT_PAIRS = 1000
_MODEL_KEYS = "causal_model", "masked_model", "infilling_model", "sentence_model", "teacher"


class SimilarityDataConfig(ModelConfig):
    data: str
    """concept_seeds, or a file of blocks: a concept's name, its aspects, and a line for each set of like opinions."""
    evaluation_data: str = "rated_tags"
    """Two tags and a rating from 0 to 5 on each line; or a folder with such a file for each rater."""
    limit: PositiveInt | None = None
    """Measure on only the first N rated pairs."""
    wordnet: bool = True
    """Expand aspects and opinions through WordNet."""
    conceptnet: str | None = "conceptnet"
    """ConceptNet's dump, or its triples, for expanding aspects. null: go without."""
    word_vectors: str | None = "glove50"
    """Word vectors, for expanding aspects and as a baseline. null: go without."""
    causal_model: str | None = "distilbert/distilgpt2"
    """For expanding aspects by generation, and for the likelihood filter. null: go without both."""
    masked_model: str | None = "distilbert/distilbert-base-uncased"
    """For expanding aspects by filling a mask. null: go without."""
    infilling_model: str | None = None
    """A T5, such as google-t5/t5-small, for expanding aspects by filling a gap. null: go without."""
    teacher: str | None = None
    """An inference model that grades how far two opinions of one concept agree. null: the seeds' sets alone decide."""
    teacher_weight: float = Field(0.5, gt=0, le=1)
    """The teacher's share in those pairs' labels."""
    sentence_model: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    """The cosine of its mean-pooled embeddings is a baseline. null: go without."""
    proposals: PositiveInt = 100
    """How many words the vectors and each language model propose for a concept."""
    consensus: float = Field(0.3, gt=0, le=1)
    """The share of the expanders that must propose an aspect."""
    positive_share: float = Field(0.3, gt=0, lt=1)
    """The share of the training pairs that are made alike."""
    label_noise: Annotated[tuple[Annotated[float, Field(gt=0, le=0.5)], ...], CommaSeparated] = ()
    """For each of these shares, also train and measure a model with that many labels flipped."""


class _Resources(NamedTuple):
    """The loaded resources. Each is named after its config key, and is None if the user turned it off."""

    wordnet: WordNet | None
    conceptnet: concepts.Taxonomy | None
    word_vectors: formats.WordVectors | None
    causal_model: Model | None
    masked_model: Model | None
    infilling_model: Model | None
    sentence_model: Model | None
    teacher: Model | None


def _resources(config: SimilarityDataConfig) -> _Resources:
    def opened(key: str, read: Callable[[str], Resource]) -> Resource | None:
        try:
            return read(getattr(config, key)) if getattr(config, key) else None
        except InputError as error:
            without = "false" if key == "wordnet" else "null"
            raise InputError(f"{error} To go without it, set {key}={without}.") from None

    def load(name: str) -> Model:
        return config.open_model(name) if name in config.objects else loading.load(name)

    return _Resources(
        opened("wordnet", lambda _: open_wordnet()),
        opened("conceptnet", concepts.Taxonomy),
        opened("word_vectors", functools.partial(formats.read_vectors, limit=100_000)),
        *(opened(key, load) for key in _MODEL_KEYS),
    )


def _provenance(config: SimilarityDataConfig, resources: _Resources) -> dict[str, Any]:
    named = (key for key in ("data", "evaluation_data", "conceptnet") if getattr(config, key))
    inputs = {key: registry.resolve(getattr(config, key)).provenance for key in named}
    if config.word_vectors:
        inputs["word_vectors"] = formats.provenance(config.word_vectors)
    return inputs | {
        key: loading.provenance(value) for key, value in resources._asdict().items() if isinstance(value, Model)
    }


def _expanders(resources: _Resources, proposals: int) -> dict[str, Any]:
    """Returns the expanders by name, with None for each default one that the user turned off."""
    wordnet, taxonomy, vectors, causal, masked, infilling, *_ = resources
    expanders = {
        "wordnet": wordnet and expansion.by_wordnet(wordnet),
        "conceptnet": taxonomy and expansion.by_conceptnet(taxonomy),
        "word_vectors": vectors and expansion.by_vectors(vectors, proposals),
        "causal_model": causal and expansion.by_language_model(causal, True, proposals),
        "masked_model": masked and expansion.by_language_model(masked, False, proposals),
    }
    return expanders | ({"infilling_model": expansion.by_infilling(infilling, proposals)} if infilling else {})


def _baselines(resources: _Resources, rated: Sequence[Rated]) -> dict[str, Float[np.ndarray, " pairs"]]:
    """Returns the cosine between the two tags of each pair, by word vectors and by a sentence encoder."""
    tags, embedded = [tag for pair in rated for tag in (pair.first, pair.second)], {}
    if vectors := resources.word_vectors:
        embedded["word_cosine"] = np.array([vectors.matrix[vectors.rows(tag.split())].sum(axis=0) for tag in tags])
    if resources.sentence_model:
        embedded["sentence_cosine"] = embed(resources.sentence_model, tags, "mean", truncate=True)
    return {name: np.sum(formats.unit(rows[::2]) * formats.unit(rows[1::2]), axis=1) for name, rows in embedded.items()}


def _with_noise(pairs: Callable[[], Iterator[tag_pairs.Pair]], share: float, seed: int) -> Iterator[tag_pairs.Pair]:
    random = np.random.default_rng([seed, 2])
    for pair in pairs():
        yield pair._replace(similar=1 - pair.similar) if random.random() < share else pair


def _accuracy(model: similarity.Similarity, pairs: list[tag_pairs.Pair]) -> inference.Estimate:
    right = (model(pair[:2] for pair in pairs) >= 0.5) == [pair.similar for pair in pairs]
    return inference.proportion(int(right.sum()), len(right))


def _add_expansions(result: Result, grown: Sequence[Concept], counts: Sequence[Any]) -> None:
    result.details["expansions"] = {
        concept.name: concept._asdict() | {"counts": by_expander}
        for concept, by_expander in zip(grown, counts, strict=True)
    }
    rows: list[list[str | float]] = [
        [concept.name, ", ".join(concept.aspects), "\n".join(map(", ".join, concept.opinions))] for concept in grown
    ]
    result.listings.append(Listing("What the seeds grew to", ["concept", "new aspects", "new opinions"], rows))


def run(config: SimilarityDataConfig, settings: similarity.SimilarityConfig, workdir: Workdir) -> Result:
    if settings.epochs:
        raise InputError("Pairs are generated without end, so set `steps` in place of `epochs`.")
    seeds = concepts.read_seeds(config.data)
    all_rated = concepts.read_rated(config.evaluation_data)
    model, selection = config.load(), Selection(config.limit)
    encoder = parts.bare_encoder(model)
    rated = list(selection.of(all_rated, unit="rated pairs"))
    resources = _resources(config)
    offered = _expanders(resources, config.proposals)
    resolved = precision.resolve(settings.precision)
    teacher = resources.teacher and Teacher(resources.teacher, config.teacher_weight, resolved)
    workdir.begin(model=loading.provenance(model), **_provenance(config, resources))

    def expanded() -> list[Any]:
        progress.say(f"Expanding {len(seeds)} concepts.")
        expanders = {name: expander for name, expander in offered.items() if expander}
        return expansion.expand(seeds, expanders, resources.wordnet, resources.causal_model, config.consensus)

    stored = resuming.remember(workdir.checkpoints / "expansions.json", expanded)
    grown = [Concept(*fields) for fields, _ in stored]
    generate = functools.partial(tag_pairs.generate, seeds, grown, config.positive_share, settings.seed)
    tested = {frozenset(map(tag_pairs.bag, pair[:2])) for pair in all_rated}

    def labelled() -> Iterator[tag_pairs.Pair]:
        generated = generate(excluded=tested)
        return teacher.taught(generated) if teacher else generated

    scores = {}
    for noise in (*config.label_noise, 0):  # the model that is kept comes last
        flipped = f", with {noise:.0%} of their labels flipped" if noise else ""
        progress.say(f"Training on generated pairs{flipped}.")
        pairs = functools.partial(_with_noise, labelled, noise, settings.seed)
        trained, history = similarity.fit(encoder, pairs, settings, workdir.training_folder(f"{noise:g}"))
        scores[f"noise_{100 * noise:g}" if noise else "model"] = trained(pair[:2] for pair in rated)
    scores = {"model": scores["model"]} | scores | _baselines(resources, rated)

    parts.save(workdir.staged("model"), trained.encoder, similarity=trained.stored)
    items = [
        {"tags": pair[:2], "ratings": pair.ratings, "scores": {name: float(row[n]) for name, row in scores.items()}}
        for n, pair in enumerate(rated)
    ]
    workdir.stage_items(items)
    counts = {"items": len(items), "steps": len(history)}
    result = measurements.single(
        Measurement(metrics.SIMILARITY, "mean-rating", items, counts, {"used": trained.precision})
    )
    development = list(itertools.islice(generate(development=True), config.limit or _DEVELOPMENT_PAIRS))
    result.metrics["development_accuracy"] = _accuracy(trained, development)
    _add_expansions(result, grown, [by_expander for _, by_expander in stored])
    result.figures.append(plots.training_curve(history))
    if absent := [name for name, expander in offered.items() if not expander]:
        result.notices.append(f"Seeds were expanded without {', '.join(absent)}, as the settings ask.")
    result.partial = selection.partial
    return result
