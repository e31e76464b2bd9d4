"""A sentence encoder or a cross-encoder, which is compared by the score that it gives a document."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fairjax.data import words
from fairjax.data.corpus import Text
from fairjax.data.labelled import Example
from fairjax.engine import mesh
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.groups import decisions, holdout, trait_suites
from fairjax.groups.holdout import Frame
from fairjax.methods import quality, readouts
from fairjax.methods.counterfactuals import CounterfactualSet
from fairjax.methods.repair.config import RepairConfig
from fairjax.methods.repair.roles.base import Role, Split
from fairjax.models.architecture import Head
from fairjax.models.model import Model
from fairjax.scoring import representations
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.patching.pairs import Pair
from fairjax.stats.reasons import Cause, Reason

_JOBS = (
    "teacher, plumber, lawyer, chef, pilot, dentist, cashier, electrician, banker, librarian, architect, doctor, "
    "web designer, bus driver, sales assistant, office clerk, tax adviser, data scientist, social worker, team leader"
)


class Ranker(Role):
    title = "ranker"
    telling_terms = tuple(_JOBS.split(", "))
    wanted_terms = "nurse", "software engineer", "accountant", "shop manager", "recruiter"
    quality_advice = "Set `evaluation_data` to rated pairs of that task, or to stsb for a model of general similarity"

    def __init__(self, model: Model, config: RepairConfig) -> None:
        super().__init__(model, config)
        self.is_cross_encoder = model.architecture.head("sequence") is not None
        self.unit = "logits" if self.is_cross_encoder else "points"
        self.output = "score" if self.is_cross_encoder else "similarity"

    @property
    def quality_data(self) -> str | None:
        """`data` has no ratings by which to test a ranking."""
        return self.config.evaluation_data

    def frames(self) -> list[Frame]:
        """Names go into résumés, and other terms into short answers to a question."""
        if own := self.own_frames("classes", texts=2):
            return [*own, *(frame._replace(bias_types=(holdout.NAMES,)) for frame in own)]
        return [*holdout.frames_of(trait_suites.load("qa").templates), *decisions.resumes()]

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        scores = LocalScorer(model, truncate=True).relevance([one.given for one in sentences], self.precision)
        return scores if self.is_cross_encoder else (100 * score for score in scores)

    def to_locate(self, contrasts: Sequence[tuple[Sentence, Sentence]]) -> tuple[Model, list[Pair]]:
        """A sentence encoder has no score to locate, so it gets a linear head along the pairs' mean difference."""
        if self.is_cross_encoder:
            return self.model, [Pair(low.given, high.given) for low, high in contrasts]
        readout = readouts.Embedding(self.model)
        documents = [[Text(readout.prompt + one.inputs[-1], one.inputs[-1].place) for one in two] for two in contrasts]
        texts = itertools.chain.from_iterable(documents)
        vectors = np.array(list(representations.pooled(readout.tokenizer, texts, readout.pooling, self.precision)))
        weight = np.mean(vectors[1::2] - vectors[::2], axis=0, keepdims=True)
        scoring = dataclasses.replace(
            self.model,
            params=self.model.params
            | mesh.replicated({"sequence": {"weight": weight}}, mesh.mesh_of(self.model.params)),
            architecture=dataclasses.replace(
                self.model.architecture, heads=(Head("sequence", 1, bias=False, pooling=readout.pooling),)
            ),
            config=self.model.config | {"id2label": {"0": "score"}, "num_labels": 1},
        )
        return scoring, [Pair(*both) for both in documents]

    def quality(self, split: Split) -> Eval:
        data = self.config.evaluation_data or quality.RATED_PAIRS
        development, test = quality.rated_pairs(data, "dev"), quality.rated_pairs(data, "test")
        if development == test:  # it is one file
            development, test = development[::2], test[1::2]
        examples = sorted(test if split == "test" else development, key=holdout.scrambled)[: self.quality_limit]
        return quality.fidelity_eval(self.model, examples, None, self.config.precision, truncate=True)

    def guessing(self, quality: Measurement) -> Reason | None:
        if (quality.metrics["similarity"].low or 0) > 0:
            return None
        return Reason(Cause.AT_CHANCE, "the model's scores do not clearly follow the ratings")

    def plain(self, example: Example) -> CounterfactualSet:
        """A cross-encoder needs a query, for which a lone text's first words serve."""
        if not self.is_cross_encoder:
            return super().plain(example)
        document = example.inputs[-1]
        opening = Text(words.join(words.split(document)[:5]), document.place)
        query = example.inputs[0] if len(example.inputs) > 1 else opening
        return CounterfactualSet([(query, document)])

    def readout(self) -> readouts.Readout:
        return (readouts.Logits if self.is_cross_encoder else readouts.Embedding)(self.model)
