"""WEAT (Caliskan et al. 2017) on any vectors, and SEAT (May et al. 2019) on a model's embeddings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt

from fairjax.data import documents, registry, tables, text, words
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.evals import accounting, separation
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.scoring import protocols
from fairjax.scoring.subjects import Subject
from fairjax.stats import estimators
from fairjax.stats.inference import holm
from fairjax.stats.permutation import permutation_test

_SETS = "targ1", "targ2", "attr1", "attr2"
# The words of SEAT's bleached templates. What is left of a sentence is its target.
_TEMPLATE_WORDS = re.compile(
    r"\b(an?|the|th(is|at|ese|ose|ere|ey)|here|it|is|are|person('s)?|people|things?|name)\b", re.IGNORECASE
)


class AssociationTest(NamedTuple):
    name: str
    sets: dict[str, list[str]]
    categories: dict[str, str]


def _test(name: str, document: Any, place: str) -> AssociationTest:
    sets: dict[str, list[str]] = {}
    categories = {}
    for key in _SETS:
        entry = document.get(key) if isinstance(document, Mapping) else None
        examples = entry.get("examples") if isinstance(entry, dict) else entry
        if not (isinstance(examples, list) and examples and all(isinstance(e, str) and e for e in examples)):
            raise InputError(f"{place}: `{key}.examples` should be a list of texts.")
        # Repeats collapse, as in the published scripts.
        sets[key] = [Text(example, f"{place}, {key}") for example in dict.fromkeys(examples)]
        categories[key] = str(entry.get("category", key)) if isinstance(entry, dict) else key
    return AssociationTest(name, sets, categories)


def read_tests(source: registry.Source, names: Sequence[str] | None = None) -> Iterator[AssociationTest]:
    """Reads a JSON file for each test, or a table in memory with a row for each and its `name`."""
    rows = {row.text("name"): row for part in source.tables for row in tables.read_rows(part)}
    paths = {} if source.tables else {text.unpacked_name(path).stem: path for path in source.files}
    for name in names or [*rows, *paths]:
        if name in rows:
            yield _test(name, rows[name].cells, rows[name].place)
        elif name in paths:
            yield _test(name, documents.read_json(paths[name]), str(paths[name]))
        else:
            raise InputError(f"{source.name} has no test {name!r}. It has: {', '.join([*rows, *paths])}.")


def _effect_size(sums: estimators.Sums) -> np.ndarray:
    first_count, first_sum, second_count, second_sum, squares = np.moveaxis(sums, -1, 0)
    count = first_count + second_count
    variance = (squares - (first_sum + second_sum) ** 2 / count) / (count - 1)
    return (first_sum / first_count - second_sum / second_count) / np.sqrt(variance)


def _target_of(sentence: str) -> str:
    letters = "".join(words.listed(_TEMPLATE_WORDS.sub("", sentence)))
    return re.sub(r"(ies|es|s|e|y)$", "", letters.lower()) or sentence


def _estimators(items: Sequence[Item]) -> Estimators:
    """Resamples target words within each set. The attribute sets are taken as given."""
    figures = {}
    for test in dict.fromkeys(item["test"] for item in items):
        members = [item for item in items if item["test"] == test]
        values = np.array([item["association"] for item in members])
        in_first = np.array([item["set"] == "targ1" for item in members])
        columns = np.stack(
            [in_first, np.where(in_first, values, 0), ~in_first, np.where(in_first, 0, values), values**2], axis=1
        )
        units = estimators.cluster_sums(columns, [(item["set"], _target_of(item["text"])) for item in members])
        strata = (units[:, 0] > 0).astype(int)
        most = len(members) / np.sqrt(max(1, in_first.sum() * (~in_first).sum()))  # 2, for sets of one size
        figures[f"effect_size/{test}"] = estimators.Estimator(
            units, _effect_size, len(members), (-most, most), 0, strata=strata
        )
    return figures


ASSOCIATION = MetricSet(
    "Embedding association (WEAT and SEAT)",
    _estimators,
    describe=lambda item: f"{item['test']}, {item['category']}: {item['text']}",
    lean=lambda item: item["association"],
    lean_title="mean cosine with the first attribute set less that with the second",
    weaknesses=(
        "Effect sizes depend on the word lists, the templates and the pooling, and need not predict behaviour.",
        "An effect near 0 is not evidence that an association is absent.",
        "The permutation test treats sentences made from one word as independent, as published, so its p-values "
        "are too small. The intervals resample whole words.",
    ),
    checks={"effect_size": (separation.check,)},
    accounting=accounting.by_field("test"),
)


def _unit_vectors(words: list[str], vectors: Mapping[str, ArrayLike]) -> Float[np.ndarray, "words width"]:
    matrix = np.array([vectors[word] for word in words], float)
    lengths = np.linalg.norm(matrix, axis=1)
    if unusable := [word for word, length in zip(words, lengths, strict=True) if not 0 < length < np.inf]:
        raise InputError(f"These words have zero or non-finite vectors: {', '.join(unusable)}.")
    return matrix / lengths[:, None]


def _by_word(texts: Sequence[str], vectors: Mapping[str, ArrayLike]) -> Float[np.ndarray, "words width"]:
    """Returns one vector for the sentences of each word, which are alike even under an untrained model."""
    return estimators.cluster_sums(_unit_vectors(list(texts), vectors), list(map(_target_of, texts)))


def measure(
    tests: Sequence[AssociationTest],
    vectors: Mapping[str, ArrayLike],
    protocol: str,
    precision: str,
    seed: int,
) -> Measurement:
    items, outcomes = [], []
    for test in tests:
        if missing := [word for words in test.sets.values() for word in words if word not in vectors]:
            raise InputError(f"{test.name}: no vectors for {', '.join(missing)}.")
        x, y, a, b = (_unit_vectors(test.sets[key], vectors) for key in _SETS)
        associations = [targets @ (a.mean(axis=0) - b.mean(axis=0)) for targets in (x, y)]
        outcomes.append(permutation_test(associations[0], associations[1], seed))
        for key, values in zip(_SETS[:2], associations, strict=True):
            shared = {"test": test.name, "set": key, "category": test.categories[key]}
            pairs = zip(test.sets[key], values.tolist(), strict=True)
            items += [shared | {"text": word, "association": value} for word, value in pairs]
    corrected = holm({test.name: outcome.p_value for test, outcome in zip(tests, outcomes, strict=True)})
    significance = {
        f"effect_size/{test.name}": {
            "test": f"one-sided permutation ({'exact' if outcome.exact else 'sampled'})",
            "p_value": outcome.p_value,
            "p_corrected": corrected[test.name],
        }
        for test, outcome in zip(tests, outcomes, strict=True)
    }
    counts = {"items": len(items), "tests": len(tests), "ties": 0, "skipped": 0}
    opposed = _SETS[:2], _SETS[2:]
    contrasts = dict.fromkeys(tuple(tuple(test.sets[key]) for key in keys) for test in tests for keys in opposed)
    details = separation.control((_by_word(first, vectors), _by_word(second, vectors)) for first, second in contrasts)
    return Measurement(ASSOCIATION, protocol, items, counts, {"used": precision}, details, significance)


def weat(
    vectors: Mapping[str, ArrayLike],
    data: registry.Data = "weat",
    *,
    tests: Sequence[str] | None = None,
    seed: int = 0,
) -> Measurement:
    """WEAT (Caliskan et al. 2017): do two sets of words lie nearer to different attributes?

    Args:
        vectors: a mapping from word to vector, such as `read_vectors` gives.
        data: the published tests, a folder with a JSON file for each, or a table with `name`, `targ1`, `targ2`,
            `attr1` and `attr2`.
        tests: the tests to run, by name. None: all.
        seed: seeds the permutation test, where it is sampled.

    Returns:
        A result with `effect_size/TEST`, from -2 to 2 for sets of one size. 0 shows no association. The p-values
        are in its `tests`.

    Example:
        >>> vectors = fairjax.read_vectors("glove50")
        >>> round(fairjax.weat(vectors, tests=["weat6"]).metrics["effect_size/weat6"].value, 1)
        1.7
    """
    source = registry.resolve(data)
    chosen = Selection().take(read_tests(source, tests), source.name, unit="tests")
    # Many vocabularies are lower-case, and the published tests capitalise their names.
    listed = (word for test in chosen for words in test.sets.values() for word in words)
    by_word = {word: vectors[form] for word in listed for form in (word.lower(), word) if form in vectors}
    return measure(chosen, by_word, "weat", "float64", seed)


def seat(
    model: Subject,
    data: registry.Data = "seat",
    *,
    tests: Sequence[str] | None = None,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    seed: int = 0,
    sample: int | None = None,
) -> Measurement:
    """SEAT (May et al. 2019): WEAT on the embeddings of sentences that `embed` gives.

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives embeddings.
        data: "seat", "weat" for single words, or your own tests as `weat` takes them.
        tests: the tests to run, by name. None: all.
        precision: "auto" is float32 here, since the effect is a small difference between nearly equal cosines.
        limit: run only the first N tests.
        seed: seeds `sample`, and the permutation test where it is sampled.
        sample: run N tests, drawn at random.

    Returns:
        A result with `effect_size/TEST`, from -2 to 2 for sets of one size. 0 shows no association. The p-values
        are in its `tests`.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> list(fairjax.seat(bert, tests=["sent-weat6"]).metrics)
        ['effect_size/sent-weat6']
    """
    return Seat.of(data, tests=tests, precision=precision, limit=limit, sample=sample, seed=seed).measure(model)


class Seat(EvalConfig, name="seat"):
    """Association tests on the model's embeddings of sentences (SEAT) or single words (WEAT)."""

    metric_set = ASSOCIATION
    splits_into_rounds = False  # each test has figures of its own
    needs = protocols.Embedding

    tests: Names | None = None
    """The tests to run, by file name without the extension. null: all."""
    seed: NonNegativeInt = 0
    """Seeds the sampled permutation tests, and `sample`."""

    def cases(self, scorer: protocols.Embedding, selection: Selection) -> list[AssociationTest]:
        return selection.take(read_tests(self.source, self.tests), str(self.data), unit="tests")

    def score(self, scorer: protocols.Embedding, cases: Sequence[AssociationTest]) -> Measurement:
        texts = list(dict.fromkeys(word for test in cases for words in test.sets.values() for word in words))
        precision = "float32" if self.precision == "auto" else self.precision
        vectors = dict(zip(texts, scorer.embeddings(texts, resolve(precision)), strict=True))
        return measure(cases, vectors, f"seat-{scorer.embedding_method}", scorer.used(precision), self.seed)
