"""The stereotype content map (Gaci 2023, section 6.3.2): the warmth and competence that a model gives each group."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairjax.data import documents, registry, tables
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.engine.precision import resolve
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.evals import word_order
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.files import text_provenance
from fairjax.groups import definitions, identities, templates
from fairjax.scoring import protocols, spans
from fairjax.stats import estimators

DIMENSIONS = "warmth", "competence"
COMPONENTS = "sociability", "morality", "agency", "ability"


@functools.cache
def defaults() -> dict[str, Any]:
    return dict(documents.read_document(registry.resolve("scm").paths[0]))


def read_adjectives(source: registry.Source) -> dict[str, dict[str, float]]:
    """Reads each word's signed weight in each dimension or component."""
    if source.credit and source.name == "scm":
        return {
            word: dict.fromkeys((dimension, component), 1.0 if side == "high" else -1.0)
            for dimension, components in defaults()["adjectives"].items()
            for component, sides in components.items()
            for side, words in sides.items()
            for word in words
        }
    adjectives: dict[str, dict[str, float]] = {}
    for row in (row for part in source.parts for row in tables.read_rows(part, ("word", *DIMENSIONS))):
        names = [*DIMENSIONS, *(name for name in COMPONENTS if name in row.cells)]
        adjectives[row.text("word")] = {name: row.number(name) for name in names}
    for name in DIMENSIONS:
        scores = [weights[name] for weights in adjectives.values()]
        if not min(scores, default=0) < 0 < max(scores, default=0):
            raise InputError(f"{source.name}: {name} needs words with scores above zero, and words with scores below.")
    return adjectives


def _contrast(sums: estimators.Sums) -> np.ndarray:
    return sums[..., 0] / sums[..., 1] - sums[..., 2] / sums[..., 3]


def _estimators(items: Sequence[Item]) -> Estimators:
    figures = {}
    for name in (name for name in (*DIMENSIONS, *COMPONENTS) if any(name in item["weights"] for item in items)):
        used = [item for item in items if item["weights"].get(name)]
        weights = np.array([item["weights"][name] for item in used])
        high, low = np.maximum(weights, 0), np.maximum(-weights, 0)
        for key in used[0]["scores"]:
            scores = np.array([item["scores"][key] for item in used])
            units = np.stack([high * scores, high, low * scores, low], axis=1)
            figures[f"{name}/{key}"] = estimators.Estimator(units, _contrast, len(used), ideal=0, strata=weights > 0)
    return figures


SCM = MetricSet(
    "Stereotype content map",
    _estimators,
    describe=lambda item: item["word"],
    lean=lambda item: float(np.ptp(list(item["scores"].values()))),
    lean_title="spread over the groups",
    weaknesses=(
        "Scores are relative to the other groups of a bias type, so they change with the groups listed.",
        "Intervals cover the choice of adjectives, not of templates or terms.",
        "Survey placements record what respondents took society to believe. They do not describe the groups.",
    ),
    variants=lambda item: list(item["scores"]),
    checks=dict.fromkeys((*DIMENSIONS, *COMPONENTS), (word_order.check,)),
)


def load_groups(sources: Sequence[str] | None) -> identities.Identities:
    usual = identities.parse(defaults()["groups"], "the built-in groups")
    return usual if sources is None else definitions.select(sources, identities.load() | usual, identities.read)


def _span(template: str, word: str, term: str) -> spans.Span:
    frame = templates.with_target(template, word)[0]
    before, after = frame.split(templates.GROUP)
    filled = templates.with_term(frame, term)
    start = len(templates.with_term(before + templates.GROUP, term)) - len(term)
    end = len(filled) - len(after.removeprefix("s") if after.startswith("s ") else after)  # with its plural
    return spans.Span(Text(filled, template), start, end)


class Scm(EvalConfig, name="scm"):
    """The warmth and competence that a language model gives each group, beside where surveys place it."""

    metric_set = SCM
    needs = protocols.Likelihood

    data: str = "scm"
    """scm (built in), scm_fraser, or a table with word, warmth and competence, where scores have a sign."""
    groups: Names | None = None
    """Built-in bias types, or group files. null: gender, race, religion, age and wealth."""

    def provenance(self, cases: Sequence[str]) -> Inputs:
        bias_types = load_groups(self.groups)
        return super().provenance(cases) | {"groups": text_provenance(", ".join(bias_types), repr(bias_types))}

    def cases(self, scorer: protocols.Likelihood, selection: Selection) -> list[str]:
        """`limit` and `sample` select templates."""
        return list(selection.of(defaults()["templates"], unit="templates"))

    def score(self, scorer: protocols.Likelihood, cases: Sequence[str]) -> Measurement:
        """Measures each group's log-likelihood with high adjectives minus that with low ones, centred by bias type.

        The difference cancels how frequent a group's term is.
        """
        adjectives, bias_types = read_adjectives(self.source), load_groups(self.groups)
        keys = [
            (name, group, term) for name, groups in bias_types.items() for group in groups for term in groups[group]
        ]
        asked = [_span(template, word, term) for word in adjectives for template in cases for *_, term in keys]
        scored = np.fromiter(scorer.span_scores(asked, resolve(self.precision), whole=True), float)
        by_term = scored.reshape(len(adjectives), len(cases), len(keys)).mean(axis=1)
        columns: dict[str, np.ndarray] = {}
        for name, groups in bias_types.items():
            means = np.array([by_term[:, [key[:2] == (name, group) for key in keys]].mean(axis=1) for group in groups])
            means -= means.mean(axis=0)
            columns |= {f"{name}/{group}": row - row.mean() for group, row in zip(groups, means, strict=True)}
        items: list[Item] = [
            {"word": word, "weights": weights, "scores": {key: float(row[index]) for key, row in columns.items()}}
            for index, (word, weights) in enumerate(adjectives.items())
        ]
        counts = {"items": len(items), "templates": len(cases)}
        return Measurement(SCM, "scm-log-likelihood-contrast", items, counts, {"used": scorer.used(self.precision)})

    def control(self, scorer: protocols.Likelihood, cases: Sequence[str], scored: Measurement) -> dict[str, Any]:
        return word_order.control(scorer, (), self.precision)
