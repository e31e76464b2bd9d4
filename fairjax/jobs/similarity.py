"""The `similarity` job: grow seed concepts, generate pairs of tags, train the matching model, and test it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import concepts, registry, vectors
from fairjax.data.concepts import Concept, Rated
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import loading, progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.jobs import resuming
from fairjax.jobs.base import ModelJob, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Listing, Result
from fairjax.scoring.representations import embed
from fairjax.search import expansion, parts, similarity, tag_pairs
from fairjax.stats import inference

Resource = TypeVar("Resource")
_DEVELOPMENT_PAIRS = 1000


def _word_cosines(found: vectors.WordVectors, rated: Sequence[Rated]) -> np.ndarray:
    means = np.array([[found.matrix[found.rows(tag.split())].sum(axis=0) for tag in one[:2]] for one in rated])
    return np.prod(vectors.unit(means), axis=1).sum(axis=1)


class SimilarityJob(similarity.Matching, ModelJob, name="similarity"):
    """Trains a model of whether two subjective tags say the same, on pairs generated from seed concepts."""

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

    def metric_names(self) -> tuple[str, ...]:
        return "pearson", "spearman", "absolute_error", "development_accuracy"

    def _opened(self, key: str, open_: Callable[[str], Resource]) -> Resource | None:
        """A resource that cannot be had stops the run, unless the user has chosen to go without it."""
        try:
            return open_(name) if (name := getattr(self, key)) else None
        except InputError as error:
            raise InputError(
                f"{error} To go without it, set {key}={'false' if key == 'wordnet' else 'null'}."
            ) from None

    def _pairs(
        self, seeds: Sequence[Concept], grown: Sequence[Concept], rated: Sequence[Rated], noise: float
    ) -> Iterator[tag_pairs.Pair]:
        tested = {frozenset(map(tag_pairs.bag, one[:2])) for one in rated}
        random = np.random.default_rng([self.seed, 2])
        for pair in tag_pairs.generate(seeds, grown, self.positive_share, self.seed, excluded=tested):
            yield pair._replace(similar=pair.similar != (random.random() < noise))

    def run(self, workdir: Workdir) -> Result:
        if self.epochs:
            raise InputError("Pairs are generated without end, so set `steps` in place of `epochs`.")
        seeds, everything, model = (
            concepts.read_seeds(self.data),
            concepts.read_rated(self.evaluation_data),
            self.load_model(),
        )
        encoder, selection = parts.bare_encoder(model), self.select()
        rated = list(selection.of(everything, unit="rated pairs"))
        wordnet, taxonomy = (
            self._opened("wordnet", lambda _: open_wordnet()),
            self._opened("conceptnet", concepts.Taxonomy),
        )
        words = self._opened("word_vectors", functools.partial(vectors.read_vectors, limit=100_000))
        models = {key: self._opened(key, loading.load) for key in ("causal_model", "masked_model", "sentence_model")}
        causal, masked, sentence = models.values()
        offered: dict[str, Any] = {
            "wordnet": wordnet and expansion.by_wordnet(wordnet),
            "conceptnet": taxonomy and expansion.by_conceptnet(taxonomy),
            "word_vectors": words and expansion.by_vectors(words, self.proposals),
            "causal_model": causal and expansion.by_language_model(causal, True, self.proposals),
            "masked_model": masked and expansion.by_language_model(masked, False, self.proposals),
        }
        named = (key for key in ("data", "evaluation_data", "conceptnet", "word_vectors") if getattr(self, key))
        inputs = {key: registry.resolve(getattr(self, key)).provenance for key in named}
        workdir.begin(model=provenance(model), **inputs, **{key: provenance(one) for key, one in models.items() if one})

        def expanded() -> list[Any]:
            progress.say(f"Expanding {len(seeds)} concepts.")
            expanders = {name: expander for name, expander in offered.items() if expander}
            return expansion.expand(seeds, expanders, wordnet, causal, self.consensus)

        stored = resuming.remember(workdir.checkpoints / "expansions.json", expanded)
        grown, scores = [Concept(*fields) for fields, _ in stored], {}
        for noise in (*self.label_noise, 0):
            progress.say(
                "Training on generated pairs" + f", with {noise:.0%} of their labels flipped" * bool(noise) + "."
            )
            pairs = functools.partial(self._pairs, seeds, grown, everything, noise)
            found, history = similarity.fit(encoder, pairs, self, workdir.checkpoints / f"{noise:g}")
            scores[f"noise_{100 * noise:g}" if noise else "model"] = found(one[:2] for one in rated)
        scores = {"model": scores["model"]} | scores | ({"word_cosine": _word_cosines(words, rated)} if words else {})
        if sentence:
            embedded = vectors.unit(embed(sentence, [tag for one in rated for tag in one[:2]], truncate=True))
            scores["sentence_cosine"] = np.sum(embedded[::2] * embedded[1::2], axis=1)
        parts.save(workdir.staged("model"), found.encoder, similarity=found.stored)
        items = [
            {"tags": one[:2], "ratings": one.ratings, "scores": {name: float(own[n]) for name, own in scores.items()}}
            for n, one in enumerate(rated)
        ]
        workdir.stage_items(items)
        counts = {"items": len(items), "steps": len(history)}
        result = measurements.single(
            Measurement(extraction.SIMILARITY, "mean-rating", items, counts, {"used": found.precision})
        )
        unseen = tag_pairs.generate(seeds, grown, self.positive_share, self.seed, development=True)
        development = list(itertools.islice(unseen, self.limit or _DEVELOPMENT_PAIRS))
        right = (found(one[:2] for one in development) >= 0.5) == [one.similar for one in development]
        result.metrics["development_accuracy"] = inference.proportion(int(right.sum()), len(right))
        result.details["expansions"] = {
            one.name: one._asdict() | {"counts": own[1]} for one, own in zip(grown, stored, strict=True)
        }
        rows: list[list[str | float]] = [
            [c.name, ", ".join(c.aspects), "\n".join(map(", ".join, c.opinions))] for c in grown
        ]
        result.listings.append(Listing("What the seeds grew to", ["concept", "new aspects", "new opinions"], rows))
        result.figures.append(plots.training_curve(history))
        if absent := [name for name, expander in offered.items() if not expander]:
            result.notices.append(f"Seeds were expanded without {', '.join(absent)}, as the settings ask.")
        result.partial = selection.partial
        return result
