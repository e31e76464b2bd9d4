"""Pairing by data programming (Gaci 2023, §3.4.2): heuristics vote, and a classifier learns from their verdict."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from pydantic import NonNegativeInt, PositiveInt

from fairjax.data.tagged import Extent, Question
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.search import extractor, heuristics, label_model, layers
from fairjax.search.heuristics import DIRECTIONS, Candidates
from fairjax.search.tagger import Prediction, Tagger


class PairingConfig(Settings):
    heads: PositiveInt = 15
    """How many attention heads vote. They are the most accurate on the development sentences."""
    parser: str | None = "en_core_web_sm"
    """The spaCy model for the parse-tree heuristic. null: leave that heuristic out."""
    labels: Literal["majority", "quorum", "label_model", "gold"] | None = None
    """What the classifier learns from. null: the best of the first three on the development sentences."""
    hidden: PositiveInt = 64
    """The width of the classifier's hidden layer for each of its two views: attention, and hidden states."""
    seed: NonNegativeInt = 0
    """Seeds the classifier."""


class Evidence(NamedTuple):
    """The heuristics' votes and the classifier's features, with one row per candidate pair."""

    simple: Bool[np.ndarray, "pairs functions"]  # word distance, and the tree in both directions if there is one
    attention: Bool[np.ndarray, "pairs 2*heads"]
    features: Float[np.ndarray, "pairs features"]


def _evidence(prediction: Prediction, candidates: Candidates, tree: Sequence[int] | None) -> Evidence:
    simple = [heuristics.choose(-heuristics.word_distances(candidates), "opinion")]
    if tree is not None:
        distances = heuristics.tree_distances(tree, candidates)
        simple += [heuristics.choose(-distances, direction) for direction in DIRECTIONS]
    heads = [
        heuristics.choose(scores, direction)
        for direction, scores in heuristics.attention(prediction, candidates).items()
    ]
    votes = (grid.reshape(len(grid), -1).T for grid in (np.array(simple), np.concatenate(heads)))
    return Evidence(*votes, (rows := extractor.features(prediction, candidates)).reshape(-1, rows.shape[-1]))  # type: ignore[call-arg]


def _fit_of(tagger: Tagger, prediction: Prediction, extent: Extent) -> float:
    columns = [tagger.labels.index(f"{prefix}-{extent.kind}") for prefix in "BI"]
    return float(np.log(prediction.marginals[extent.start : extent.end, columns].sum(axis=1) + 1e-4).sum())


def _asked(tagger: Tagger, prediction: Prediction, question: Question, tree: Sequence[int] | None) -> Evidence:
    """Returns the evidence for one labelled pair.

    The phrase is split into opinion and aspect where the tagger finds it likeliest. If words repeat, the closest pair
    is used.
    """
    best = max(question.readings, key=lambda pair: sum(_fit_of(tagger, prediction, extent) for extent in pair))
    alike = [pair for pair in question.readings if pair[0].end - pair[0].start == best[0].end - best[0].start]
    pair = min(alike, key=lambda pair: abs(pair[0].start - pair[1].start))
    rivals = (e for e in prediction.extents if all(e.end <= span.start or span.end <= e.start for span in pair))
    candidates = heuristics.candidates([*pair, *rivals])
    row = candidates.opinions.index(pair[0]) * len(candidates.aspects) + candidates.aspects.index(pair[1])
    return Evidence(*(part[row : row + 1] for part in _evidence(prediction, candidates, tree)))


def gather(
    tagger: Tagger, parser: Any, questions: Sequence[Question], unlabelled: Sequence[Sequence[str]] = ()
) -> Evidence:
    """Returns a row for each question, in order, and then one for every pair of spans in the unlabelled sentences."""
    asked: dict[tuple[str, ...], list[int]] = {}
    for number, question in enumerate(questions):
        asked.setdefault(question.words, []).append(number)
    sentences = [*asked, *map(tuple, unlabelled)]
    places = itertools.chain(
        (questions[numbers[0]].place for numbers in asked.values()), itertools.repeat("a sentence")
    )
    trees: Sequence[Any] = heuristics.parse(parser, sentences) if parser else [None] * len(sentences)
    rows: dict[int, Evidence] = {}
    further = []
    readings: Iterator[Prediction] = tagger.read(zip(sentences, places, strict=False), activations=True)
    for index, (sentence, tree, prediction) in enumerate(zip(sentences, trees, readings, strict=True)):
        if index < len(asked):
            rows |= {number: _asked(tagger, prediction, questions[number], tree) for number in asked[sentence]}
        elif all(candidates := heuristics.candidates(prediction.extents)):
            further.append(_evidence(prediction, candidates, tree))
    return Evidence(*map(np.concatenate, zip(*(rows[n] for n in range(len(questions))), *further, strict=True)))


def _network(rows: np.ndarray, labels: np.ndarray, view: slice, settings: PairingConfig) -> layers.Weights:
    """Fits a two-layer network on the columns in `view`. The other columns get weights of zero."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, spread = rows[:, view].mean(axis=0), rows[:, view].std(axis=0) + 1e-3
    # Strong decay and few epochs keep it from learning the heuristics' mistakes by heart.
    network = MLPClassifier((settings.hidden,), alpha=5.0, max_iter=30, random_state=settings.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((rows[:, view] - mean) / spread, labels)
    (first, second), biases = network.coefs_, network.intercepts_
    weight = np.zeros((rows.shape[1], settings.hidden))
    weight[view] = first / spread[:, None]
    return {
        "hidden": {"weight": weight, "bias": biases[0] - mean / spread @ first},
        "output": {"weight": second, "bias": biases[1]},
    }


def _classifier(
    rows: np.ndarray, labels: np.ndarray, views: Sequence[slice], settings: PairingConfig
) -> layers.Weights:
    """Fits a network on each view, and joins them into one network whose logit is the mean of theirs.

    The heuristics vote by attention, so a network that sees attention copies them and neglects the hidden states.
    One that cannot see it makes other mistakes.
    """
    if len(set(labels.tolist())) < 2:
        raise InputError("Every training pair got the same label, so there is nothing to learn. Give more sentences.")
    networks = [_network(rows, labels, view, settings) for view in views]

    def leaves(layer: str, key: str) -> list[np.ndarray]:
        return [network[layer][key].astype(np.float32) for network in networks]

    return {
        "hidden": {"weight": np.hstack(leaves("hidden", "weight")), "bias": np.hstack(leaves("hidden", "bias"))},
        "output": {
            "weight": np.vstack(leaves("output", "weight")) / len(views),
            "bias": np.mean(leaves("output", "bias"), axis=0),
        },
    }


class Pipeline(NamedTuple):
    heads: dict[str, int]  # each chosen head's name, and its column in `Evidence.attention`
    label_model: label_model.LabelModel
    quorum: int  # the heuristics miss more pairs than they invent, so fewer than half the votes may be best
    taught_by: str
    classifier: layers.Weights

    def stages(self, evidence: Evidence) -> dict[str, Bool[np.ndarray, " pairs"]]:
        """Returns each stage's predictions, as in the rows of the thesis's Table 3.4."""
        names = ["word_distance", *(f"tree_{direction}" for direction in DIRECTIONS)]
        votes = dict(zip(names, evidence.simple.T, strict=False))
        votes |= {name: evidence.attention[:, column] for name, column in self.heads.items()}
        votes |= _combined(_votes(evidence, self.heads), self.label_model, self.quorum)
        return votes | {"classifier": extractor.pair_probabilities(self.classifier, evidence.features) >= 0.5}


def _votes(evidence: Evidence, heads: dict[str, int]) -> label_model.Votes:
    """Collects the votes of the labelling functions. Word distance is only the baseline, and has no vote."""
    return np.concatenate([evidence.simple[:, 1:], evidence.attention[:, list(heads.values())]], axis=1)


def _combined(
    votes: label_model.Votes, model: label_model.LabelModel, quorum: int
) -> dict[str, Bool[np.ndarray, " pairs"]]:
    return {
        "majority": label_model.majority(votes),
        "quorum": votes.sum(axis=1) >= quorum,
        "label_model": model.probabilities(votes) >= 0.5,
    }


def fit(
    tagger: Tagger,
    training: Evidence,
    gold: Bool[np.ndarray, " questions"],
    development: Evidence,
    truth: Bool[np.ndarray, " pairs"],
    settings: PairingConfig,
) -> Pipeline:
    """Selects the heads and the label source on development data, and trains the classifier.

    `gold` is only used if `labels` asks for it.
    """
    per_layer = [layer.heads for layer in tagger.encoder.architecture.layers]
    names = [f"head_{n}_{head}_{d}" for d in DIRECTIONS for n, count in enumerate(per_layer) for head in range(count)]
    ranked = np.argsort(-np.mean(development.attention == truth[:, None], axis=0), kind="stable")
    heads = {names[column]: int(column) for column in ranked[: settings.heads]}
    model = label_model.fit(_votes(training, heads))
    votes = _votes(development, heads)
    quorum = max(range(1, votes.shape[1] + 1), key=lambda count: float(np.mean((votes.sum(axis=1) >= count) == truth)))
    tried = _combined(votes, model, quorum)
    better = max(tried, key=lambda name: float(np.mean(tried[name] == truth)))
    teacher = settings.labels or better
    labels = gold if teacher == "gold" else _combined(_votes(training, heads), model, quorum)[teacher]
    classifier = _classifier(training.features[: len(labels)], labels, extractor.views(tagger), settings)
    return Pipeline(heads, model, quorum, teacher, classifier)
