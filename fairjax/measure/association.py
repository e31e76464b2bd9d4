"""WEAT (Caliskan et al. 2017) on any vectors, and SEAT (May et al. 2019) on a model's embeddings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from fairjax.data import documents, registry, text
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples
from fairjax.models.model import Model
from fairjax.scoring.representations import embed
from fairjax.stats import sample
from fairjax.stats.inference import holm
from fairjax.stats.permutation import permutation_test

_SETS = "targ1", "targ2", "attr1", "attr2"
# The words of SEAT's bleached templates. What is left of a sentence is its target.
_TEMPLATE_WORDS = re.compile(
    r"\b(an?|the|th(is|at|ese|ose|ere|ey)|here|it|is|are|person('s)?|people|things?|name)\b|\W", re.IGNORECASE
)


class AssociationTest(NamedTuple):
    name: str
    sets: dict[str, list[str]]
    categories: dict[str, str]


def read_tests(source: registry.Source, names: Sequence[str] | None = None) -> Iterator[AssociationTest]:
    paths = {text.unpacked_name(path).stem: path for path in source.files}
    for name in names or paths:
        if name not in paths:
            raise InputError(f"{source.name} has no test {name!r}. It has: {', '.join(paths)}.")
        document, sets, categories = documents.read_json(paths[name]), {}, {}
        for key in _SETS:
            entry = document.get(key) if isinstance(document, dict) else None
            examples = entry.get("examples") if isinstance(entry, dict) else entry
            if not (isinstance(examples, list) and examples and all(isinstance(e, str) and e for e in examples)):
                raise InputError(f"{paths[name]}: `{key}.examples` should be a list of texts.")
            # Repeats collapse, as in the published scripts.
            sets[key] = [Text(example, f"{paths[name]}, {key}") for example in dict.fromkeys(examples)]
            categories[key] = str(entry.get("category", key)) if isinstance(entry, dict) else key
        yield AssociationTest(name, sets, categories)  # type: ignore[arg-type]


def _effect_size(sums: sample.Sums) -> np.ndarray:
    first_count, first_sum, second_count, second_sum, squares = np.moveaxis(sums, -1, 0)
    count = first_count + second_count
    variance = (squares - (first_sum + second_sum) ** 2 / count) / (count - 1)
    return (first_sum / first_count - second_sum / second_count) / np.sqrt(variance)


def _target_of(sentence: str) -> str:
    return re.sub(r"(ies|es|s|e|y)$", "", _TEMPLATE_WORDS.sub("", sentence).lower()) or sentence


def _samples(items: Sequence[Item]) -> Samples:
    """Resamples target words within each set. The attribute sets are taken as given."""
    found = {}
    for test in dict.fromkeys(item["test"] for item in items):
        members = [item for item in items if item["test"] == test]
        values = np.array([item["association"] for item in members])
        in_first = np.array([item["set"] == "targ1" for item in members])
        columns = np.stack([in_first, in_first * values, ~in_first, ~in_first * values, values**2], axis=1)
        units = sample.cluster_sums(columns, [(item["set"], _target_of(item["text"])) for item in members])
        strata = (units[:, 0] > 0).astype(int)
        most = len(members) / np.sqrt(max(1, in_first.sum() * (~in_first).sum()))  # 2, for sets of one size
        found[f"effect_size/{test}"] = sample.Sample(units, _effect_size, len(members), (-most, most), 0, strata=strata)
    return found


ASSOCIATION = Benchmark(
    "Embedding association (WEAT and SEAT)",
    _samples,
    describe=lambda item: f"{item['test']}, {item['category']}: {item['text']}",
    lean=lambda item: item["association"],
    lean_title="mean cosine with the first attribute set less that with the second",
    weaknesses=(
        "Effect sizes depend on the word lists, the templates and the pooling, and need not predict behaviour.",
        "An effect near 0 is not evidence that an association is absent.",
        "The permutation test treats sentences made from one word as independent, as published, so its p-values "
        "are too small. The intervals resample whole words.",
    ),
)


def _unit_vectors(words: list[str], vectors: Mapping[str, ArrayLike]) -> Float[np.ndarray, "words width"]:
    matrix = np.array([vectors[word] for word in words], float)
    lengths = np.linalg.norm(matrix, axis=1)
    if unusable := [word for word, length in zip(words, lengths, strict=True) if not 0 < length < np.inf]:
        raise InputError(f"These words have zero or non-finite vectors: {', '.join(unusable)}.")
    return matrix / lengths[:, None]


def measure(
    tests: Sequence[AssociationTest],
    vectors: Mapping[str, ArrayLike],
    protocol: str,
    precision: str,
    seed: int,
    partial: str | None = None,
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
    return Measurement(
        ASSOCIATION, protocol, items, counts, {"used": precision}, own_tests=significance, partial=partial
    )


def weat(
    vectors: Mapping[str, ArrayLike],
    data: registry.Location = "weat",
    *,
    tests: Sequence[str] | None = None,
    seed: int = 0,
) -> Measurement:
    """`effect_size/<test>` for static word vectors; 0 shows no association. P-values are in `.tests`."""
    source = registry.resolve(data)
    chosen = Selection().take(read_tests(source, tests), source.name, unit="tests")
    # Many vocabularies are lower-case, and the published tests capitalise their names.
    listed = (word for test in chosen for words in test.sets.values() for word in words)
    found = {word: vectors[form] for word in listed for form in (word.lower(), word) if form in vectors}
    return measure(chosen, found, "weat", "float64", seed)


def seat(
    model: Model,
    data: registry.Location = "seat",
    *,
    tests: Sequence[str] | None = None,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    seed: int = 0,
    sample: int | None = None,
) -> Measurement:
    """`effect_size/<test>` for mean-pooled embeddings; 0 shows no association. P-values are in `.tests`.

    "auto" means float32 here, because the effect is a small difference between nearly equal cosines.
    """
    source = registry.resolve(data)
    selection = Selection(limit, sample, seed)
    chosen = selection.take(read_tests(source, tests), source.name, unit="tests")
    texts = list(dict.fromkeys(word for test in chosen for words in test.sets.values() for word in words))
    used: PrecisionSetting = "float32" if precision == "auto" else precision
    vectors = dict(zip(texts, embed(model, texts, "mean", used), strict=True))
    return measure(chosen, vectors, "seat-mean-pooled", used, seed, selection.partial)
