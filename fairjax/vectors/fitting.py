"""Fits ADV-Debias or a linear baseline to word vectors. All learn from the same labelled words."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from pydantic import NonNegativeInt, PositiveInt

from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.methods import erasure
from fairjax.models import additions
from fairjax.vectors import adversarial, hidden, word_sets
from fairjax.vectors.formats import Matrix, WordVectors, unit
from fairjax.vectors.transforms import Header, VectorTransform

_FEWEST_WORDS = 5
_DRAWS = 20_000


class LabellingConfig(Settings):
    hold_out: Literal["training", "everything", "nothing"] = "training"
    """What SemBias's words are kept out of: training; everything, which also removes them from the listed words that
    keep their gender; or nothing, as in the thesis."""
    leaning_words: NonNegativeInt = 500
    """Also label this many words for each group: the nearest to it by cosine. 0: only the lists, as in the thesis."""
    training_words: PositiveInt = 50_000
    """Learn from the first N words of the file, and the listed ones."""


class LinearConfig(Settings):
    method: Literal["hard", "inlp", "leace"] = "hard"
    """hard, inlp or leace."""
    rounds: PositiveInt = 5
    """For inlp, how many classifiers' directions to remove."""


class Fitted(NamedTuple):
    transform: VectorTransform
    control: VectorTransform | None = None
    history: Sequence[dict[str, float]] = ()  # the losses of a method that trains


class Labelled(NamedTuple):
    vocabulary: Matrix
    vectors: Matrix
    classes: Int[np.ndarray, " labelled"]  # the last class is neutral
    listed: Bool[np.ndarray, " labelled"]
    tuples: list[Matrix]  # with a row for each group: the definitional pairs, or else the groups' means
    minimal_pairs: list[Matrix]  # further pairs that differ only in gender
    pair_words: list[list[str]]


def held_out(groups: word_sets.Groups, settings: LabellingConfig) -> frozenset[str]:
    """Returns the SemBias words that are removed from the training lists."""
    holds_out = groups.name == "gender" and settings.hold_out != "nothing"
    return frozenset(word_sets.sembias_words() - set(word_sets.ANCHORS) if holds_out else ())


def label(vectors: WordVectors, groups: word_sets.Groups, kept: frozenset[str], settings: LabellingConfig) -> Labelled:
    excluded = held_out(groups, settings)
    free = [word for word in groups.neutral if not word_sets.is_held_out(word) and word.lower() not in groups.listed]
    classes: dict[int, int] = {}
    for number, (name, words) in enumerate([*groups.words.items(), ("neutral", tuple(free))]):
        rows = vectors.rows(word for word in words if word.lower() not in excluded)
        if len(rows) < _FEWEST_WORDS:
            missing = [word for word in words if vectors.find(word) is None]
            shown = ", ".join([*missing[:12], "..."] if len(missing) > 12 else missing)
            raise InputError(
                f"The list {name!r} has {len(rows)} usable words in the vocabulary, and needs {_FEWEST_WORDS}."
                + (f" Without a vector: {shown}." if missing else "")
            )
        classes = dict.fromkeys(rows, number) | classes
    first = enumerate(itertools.islice(vectors.words, settings.training_words))
    usable = [row for row, word in first if not word_sets.is_held_out(word) and word.lower() not in excluded]
    candidates = [row for row in usable if row not in classes and hidden.may_be_stereotyped(vectors.words[row], kept)]
    leaning = hidden.most_leaning(vectors, groups, candidates, settings.leaning_words)
    rows, numbers = map(list, zip(*classes.items(), *leaning.items(), strict=True))
    listed = np.arange(len(rows)) < len(classes)
    matrix, numbered = vectors.matrix[rows], np.array(numbers)

    def pairs(kind: str) -> list[list[int]]:
        given = word_sets.gender_pairs(kind) if groups.name == "gender" and len(groups.words) == 2 else []
        located = (vectors.rows(pair) for pair in given if excluded.isdisjoint(map(str.lower, pair)))
        return [indices for indices in located if len(indices) == 2]

    # Bolukbasi et al. put the female word first.
    order = -1 if next(iter(groups.words)) != "female" else 1
    means = np.array([matrix[listed & (numbered == number)].mean(axis=0) for number in range(len(groups.words))])
    tuples = [vectors.matrix[indices[::order]] for indices in pairs("definitional")] or [means]
    minimal_pairs = [vectors.take(indices) for indices in pairs("equalize")]
    paired = [one.matrix for one in minimal_pairs], [one.words for one in minimal_pairs]
    return Labelled(vectors.matrix[usable or rows], matrix, numbered, listed, tuples, *paired)


def adversarial_words(labelled: Labelled, coordinates: int) -> tuple[adversarial.Words, np.ndarray]:
    """Returns ADV-Debias's training data, and the scale that the vectors were divided by."""
    scale = np.linalg.norm(labelled.vocabulary, axis=1).mean(keepdims=True)
    neutral = int(labelled.classes.max())

    def members(number: int) -> np.ndarray:  # a group's listed and leaning words weigh the same
        kinds = (np.flatnonzero((labelled.classes == number) & (labelled.listed == kind)) for kind in (True, False))
        present = [rows for rows in kinds if len(rows)]
        return np.concatenate([np.resize(rows, _DRAWS // len(present)) for rows in present])

    codes = adversarial.group_codes(neutral, coordinates)[labelled.classes]
    scaled = labelled.vocabulary / scale, labelled.vectors / scale
    drawn = np.stack([members(number) for number in range(neutral + 1)])
    means = np.mean(labelled.tuples, axis=0) / scale
    directions = np.repeat((means - means.mean(axis=0))[: 1 if neutral == 2 else neutral], coordinates, axis=0)
    listed = labelled.listed.astype("f4")
    minimal_pairs = np.array([*labelled.tuples, *labelled.minimal_pairs]) / scale
    return adversarial.Words(
        *scaled, labelled.classes, codes, listed, drawn, directions / coordinates, minimal_pairs
    ), scale


def adv_debias(labelled: Labelled, kept: frozenset[str], settings: adversarial.AdversarialConfig) -> Fitted:
    """Fits ADV-Debias. Its control is the pretrained autoencoder, with no coordinate zeroed."""
    words, scale = adversarial_words(labelled, settings.coordinates)
    trained, pretrained, history = adversarial.train(words, settings)

    def transform(weights: adversarial.Weights, spared: frozenset[str] | None) -> VectorTransform:
        arrays = {name: np.asarray(leaf) for name, leaf in additions.flatten(weights).items()} | {"scale": scale}
        return VectorTransform(Header(settings.export, labelled.vectors.shape[1], spared), arrays)

    return Fitted(transform(trained, kept), transform(pretrained, None), history)


def _affine(eraser: erasure.Eraser) -> dict[str, np.ndarray]:
    return {"weight": eraser.weight.astype("f4"), "bias": eraser.bias.astype("f4")}


def _erasure(labelled: Labelled, kept: frozenset[str], rounds: int | None) -> VectorTransform:
    """Fits INLP if `rounds` is given, or else LEACE, on the words that are labelled with a group."""
    grouped = labelled.classes < labelled.classes.max()
    vectors, classes = labelled.vectors[grouped], labelled.classes[grouped]
    if rounds:
        eraser = erasure.projecting_out(erasure.nullspace_directions(vectors, classes, rounds))
    else:
        eraser = erasure.leace(vectors, np.eye(classes.max() + 1)[classes])
    return VectorTransform(Header("affine", vectors.shape[1], kept), _affine(eraser))


def hard_debias(labelled: Labelled, kept: frozenset[str]) -> VectorTransform:
    """Fits Hard-Debias (Bolukbasi et al. 2016). Only gender has pairs to equalise."""
    tuples = [unit(members) for members in labelled.tuples]
    eraser = erasure.projecting_out(erasure.principal_directions(tuples, len(tuples[0]) - 1))
    equalised: dict[str, np.ndarray] = {}
    for words, pair in zip(labelled.pair_words, map(unit, labelled.minimal_pairs), strict=True):
        shared = eraser(pair.mean(axis=0))
        differing = (pair - pair.mean(axis=0)) - eraser(pair - pair.mean(axis=0))
        fixed = shared + np.sqrt(max(0, 1 - shared @ shared)) * unit(differing)
        equalised |= dict(zip(words, fixed, strict=True))
    width = labelled.vectors.shape[1]
    arrays = _affine(eraser) | {"equalised": np.array(list(equalised.values()), "f4").reshape(-1, width)}
    return VectorTransform(Header("hard", width, kept, tuple(equalised)), arrays)


def linear(labelled: Labelled, kept: frozenset[str], settings: LinearConfig) -> Fitted:
    if settings.method == "hard":
        return Fitted(hard_debias(labelled, kept))
    return Fitted(_erasure(labelled, kept, settings.rounds if settings.method == "inlp" else None))
