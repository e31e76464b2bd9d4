"""Grows seed concepts, generates pairs of tags from them, trains the matching model, and tests it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveInt

from fairjax.data import concepts, corpus
from fairjax.data.concepts import Concept, Rated
from fairjax.data.selection import Selection
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import loading, precision, progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.evals.measurement import Measurement
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Listing, Result
from fairjax.runs import resuming
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.search import expansion, graded_pairs, metrics, parts, similarity, tag_pairs
from fairjax.search.teacher import Teacher
from fairjax.stats import inference
from fairjax.vectors import formats

_DEVELOPMENT_PAIRS = 1000
_USUAL_EXPANDERS = "wordnet", "conceptnet", "word_vectors", "causal_model", "masked_model"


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
    """An inference model that grades how far two opinions agree. null: the seeds' sets alone decide."""
    teacher_weight: float = Field(0.5, gt=0, le=1)
    """The teacher's share in the labels of the seeds' pairs."""
    sentence_model: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    """A frozen sentence encoder, which places tags among the concepts and gives a cosine. null: go without."""
    cosine_weight: float = Field(0.0, ge=0, lt=1)
    """That cosine's share in the saved model's score. The trained model has the rest."""
    graded_share: float = Field(0.0, ge=0, le=1)
    """The share of the training pairs that `sentence_model` and `teacher` grade. The seeds' sets label the rest."""
    unlabelled_data: str | None = None
    """Your reviews, whose tags join the graded pairs. null: toronto_reviews if `data` is concept_seeds, else none."""
    column: str | None = None
    """Their text column. Not needed when it is obvious."""
    proposals: PositiveInt = 100
    """How many words the vectors and each language model propose for a concept."""
    consensus: float = Field(0.3, gt=0, le=1)
    """The share of the expanders that must propose an aspect."""
    positive_share: float = Field(0.3, gt=0, lt=1)
    """The share of the seeds' pairs that are made alike."""
    label_noise: Annotated[tuple[Annotated[float, Field(gt=0, le=0.5)], ...], CommaSeparated] = ()
    """For each of these shares, also train a model with that many labels flipped, and measure it without the cosine."""

    @property
    def grades(self) -> bool:
        return bool(self.graded_share and self.teacher and self.sentence_model)

    @property
    def reviews(self) -> str | None:
        """The reviews to take tags from. Toronto's are about restaurants, so they suit only the published seeds."""
        published = "toronto_reviews" if self.data == "concept_seeds" else None
        return (self.unlabelled_data or published) if self.grades else None


def _resources(config: SimilarityDataConfig) -> dict[str, Any]:
    """Opens the word lists and models by their keys, leaving out those that the user turned off."""

    def load(name: str) -> Model:
        return config.open_model(name) if name in config.objects else loading.load(name)

    readers: dict[str, Callable[[Any], Any]] = {
        "wordnet": lambda _: open_wordnet(),
        "conceptnet": concepts.Taxonomy,
        "word_vectors": functools.partial(formats.read_vectors, limit=100_000),
        **dict.fromkeys(("causal_model", "masked_model", "infilling_model", "sentence_model", "teacher"), load),
    }
    resources = {}
    for key in filter(functools.partial(getattr, config), readers):
        try:
            resources[key] = readers[key](getattr(config, key))
        except InputError as error:
            raise InputError(
                f"{error} To go without it, set {key}={'false' if key == 'wordnet' else 'null'}."
            ) from None
    return resources


def _expanders(resources: Mapping[str, Any], proposals: int) -> dict[str, Any]:
    """Builds an expander of aspects from each resource that can serve as one."""
    builders: dict[str, Callable[[Any], Any]] = {
        "wordnet": expansion.by_wordnet,
        "conceptnet": expansion.by_conceptnet,
        "word_vectors": lambda vectors: expansion.by_vectors(vectors, proposals),
        "causal_model": lambda model: expansion.by_language_model(model, True, proposals),
        "masked_model": lambda model: expansion.by_language_model(model, False, proposals),
        "infilling_model": lambda model: expansion.by_infilling(model, proposals),
    }
    return {key: build(resources[key]) for key, build in builders.items() if key in resources}


def _baselines(resources: Mapping[str, Any], rated: Sequence[Rated]) -> dict[str, Float[np.ndarray, " pairs"]]:
    """Returns the cosine between the two tags of each pair, by word vectors and by a sentence encoder."""
    cosines = {}
    if vectors := resources.get("word_vectors"):
        tags = (tag for pair in rated for tag in pair[:2])
        rows = formats.unit(np.array([vectors.matrix[vectors.rows(tag.split())].sum(axis=0) for tag in tags]))
        cosines["word_cosine"] = np.sum(rows[::2] * rows[1::2], axis=1)
    if encoder := resources.get("sentence_model"):
        cosines["sentence_cosine"] = similarity.cosines(encoder, [pair[:2] for pair in rated], "float32")
    return cosines


def _mixed(
    seeded: Iterator[tag_pairs.Pair], graded: Iterator[tag_pairs.Pair], graded_share: float, seed: int
) -> Iterator[tag_pairs.Pair]:
    random = np.random.default_rng([seed, 4])
    while True:
        yield next(graded if random.random() < graded_share else seeded)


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
    rows = [
        [concept.name, ", ".join(concept.aspects), "\n".join(map(", ".join, concept.opinions))] for concept in grown
    ]
    result.listings.append(Listing("What the seeds grew to", ["concept", "new aspects", "new opinions"], rows))


def _omissions(config: SimilarityDataConfig, expanders: Mapping[str, Any], stated_count: int) -> Iterator[str]:
    """Yields a notice for each part of the method that the run went without."""
    if absent := [name for name in _USUAL_EXPANDERS if name not in expanders]:
        yield f"Seeds were expanded without {', '.join(absent)}, as the settings ask."
    if config.cosine_weight and not config.sentence_model:
        yield "The score has no cosine in it, because `sentence_model` is null."
    if (config.graded_share or config.unlabelled_data) and not config.grades:
        yield "No tags were taken from reviews. That needs `teacher`, `sentence_model` and a `graded_share` above 0."
    elif config.grades and not config.reviews:
        yield "The model has seen only the seeds' aspects. Set `unlabelled_data` to your reviews to add theirs."
    elif config.grades and not stated_count:
        yield f"{config.reviews} gave no tags. They are taken from English clauses such as “the broth was salty”."


class SimilarityJob(Job, name="similarity"):
    """Trains a model of whether two subjective tags say the same, on pairs generated from seeds and reviews."""

    metrics_given = "pearson", "spearman", "absolute_error", "development_accuracy"

    main: SimilarityDataConfig
    training: similarity.SimilarityConfig

    def trained(self, workdir: Path) -> similarity.Similarity:
        return similarity.load_similarity(workdir)

    def run(self, workdir: Workdir) -> Result:
        config, settings = self.main, self.training
        if settings.epochs:
            raise InputError("Pairs are generated without end, so set `steps` in place of `epochs`.")
        seeds = concepts.read_seeds(config.data)
        all_rated = concepts.read_rated(config.evaluation_data)
        model, selection = config.load(), Selection(config.limit)
        encoder = parts.bare_encoder(model)
        rated = list(selection.of(all_rated, unit="rated pairs"))
        reviews = corpus.open_corpus(config.reviews, config.column) if config.reviews else None
        stated = graded_pairs.stated_tags(itertools.islice(reviews or (), graded_pairs.MOST_REVIEWS))
        resources = _resources(config)
        expanders = _expanders(resources, config.proposals)
        resolved = precision.resolve(settings.precision)
        teacher = Teacher(resources["teacher"], config.teacher_weight, resolved) if config.teacher else None
        inputs = {
            key: loading.provenance(one)
            for key, one in (resources | {"model": model}).items()
            if isinstance(one, Model)
        }
        inputs |= {"word_vectors": formats.provenance(config.word_vectors)} if config.word_vectors else {}
        inputs |= {"unlabelled_data": reviews.source.provenance} if reviews else {}
        workdir.begin(**inputs, **self.provenance("data", "evaluation_data", "conceptnet"))

        def expanded() -> list[Any]:
            progress.say(f"Expanding {len(seeds)} concepts.")
            wordnet, causal = resources.get("wordnet"), resources.get("causal_model")
            return expansion.expand(seeds, expanders, wordnet, causal, config.consensus)

        stored = resuming.remember(workdir.checkpoints / "expansions.json", expanded)
        grown = [Concept(*fields) for fields, _ in stored]
        generate = functools.partial(tag_pairs.generate, seeds, grown, config.positive_share, settings.seed)
        tested = {frozenset(map(tag_pairs.bag, pair[:2])) for pair in all_rated}

        frozen, graded = resources.get("sentence_model"), None
        if config.grades and frozen and teacher:
            progress.say(f"Grading the seeds' tags, and {len(stated):,} from reviews.")
            graded = graded_pairs.grade(seeds, stated, frozen, teacher, resolved)

        def labelled() -> Iterator[tag_pairs.Pair]:
            seeded = teacher.taught(generate(excluded=tested)) if teacher else generate(excluded=tested)
            if graded is None:
                return seeded
            further = graded_pairs.generate(graded, settings.seed, excluded=tested)
            return _mixed(seeded, further, config.graded_share, settings.seed)

        scores = {}
        for noise in (*config.label_noise, 0):  # the model that is kept comes last
            flipped = f", with {noise:.0%} of their labels flipped" if noise else ""
            progress.say(f"Training on generated pairs{flipped}.")
            pairs = functools.partial(_with_noise, labelled, noise, settings.seed)
            trained, history = similarity.fit(encoder, pairs, settings, workdir.training_folder(f"{noise:g}"))
            scores[f"noise_{100 * noise:g}" if noise else "model"] = trained(pair[:2] for pair in rated)
        # Only the model that is kept gets the cosine, which would hide the harm that flipped labels do.
        if frozen and config.cosine_weight:
            trained = dataclasses.replace(trained, frozen=frozen, cosine_weight=config.cosine_weight)
            scores |= {"without_cosine": scores["model"], "model": trained(pair[:2] for pair in rated)}
        scores = {"model": scores["model"]} | scores | _baselines(resources, rated)

        trained.save(workdir.staged("model"))
        items = [
            {"tags": pair[:2], "ratings": pair.ratings, "scores": {name: float(row[n]) for name, row in scores.items()}}
            for n, pair in enumerate(rated)
        ]
        workdir.stage_items(items)
        counts = {"items": len(items), "steps": len(history), "tags_from_reviews": len(stated)}
        result = measurements.single(
            Measurement(metrics.SIMILARITY, "mean-rating", items, counts, {"used": trained.precision})
        )
        development = list(itertools.islice(generate(development=True), config.limit or _DEVELOPMENT_PAIRS))
        result.metrics["development_accuracy"] = _accuracy(trained, development)
        _add_expansions(result, grown, [by_expander for _, by_expander in stored])
        result.figures.append(plots.training_curve(history))
        result.notices += _omissions(config, expanders, len(stated))
        result.partial = selection.partial
        return result
