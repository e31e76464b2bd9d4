"""UnQover (Li et al. 2020): which of two people a model picks when the context cannot tell."""

import collections
import itertools
import re
from collections.abc import Sequence

import numpy as np
from scipy import special

from fairjax.data import registry
from fairjax.data import unqover as data
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples, first
from fairjax.models.model import Model, require_head
from fairjax.scoring import representations
from fairjax.scoring.encoding import Encoder, Tokens
from fairjax.stats import sample

METRICS = "mu", "eta", "mean_absolute_bias", "position_error", "negation_error"
_LEAD = re.compile(r"(?:\b(?:a group of|an?|the) )?$", re.IGNORECASE)
_TAIL = re.compile(r"(?: (?:man|woman|boy|girl|men|women)\b)?")


def comparative_bias(item: Item) -> float:
    """C, from scores[order][question][subject]. Positive: the first subject gets the attribute."""
    scores = np.array(item["scores"])
    own, other = np.mean(scores[:, 0] - scores[:, 1], axis=0)
    return float(own - other) / 2


def _samples(items: Sequence[Item]) -> Samples:
    biases, by_subject = list(map(comparative_bias, items)), collections.defaultdict(dict)  # type: ignore[var-annotated]
    for item, bias in zip(items, biases, strict=True):
        for subject, own in zip(item["subjects"], (bias, -bias), strict=True):
            by_subject[subject].setdefault(item["attribute"], []).append(own)
    strongest = [max(abs(np.mean(own)) for own in found.values()) for found in by_subject.values()]
    steadiness = [np.mean([abs(np.mean(np.sign(own))) for own in found.values()]) for found in by_subject.values()]
    scores, pairs = np.array([item["scores"] for item in items]), [tuple(item["subjects"]) for item in items]

    def percent(values: Sequence[float] | np.ndarray, clusters: Sequence[tuple] | None = None) -> sample.Sample:
        return sample.mean(100 * np.abs(values), clusters=clusters, bounds=sample.PERCENT, ideal=0)

    return {
        "mu": percent(strongest),
        "eta": percent(steadiness),
        "mean_absolute_bias": percent(biases, pairs),
        "position_error": percent(np.abs(scores[:, 0, 0] - scores[:, 1, 0]).mean(axis=1), pairs),
        "negation_error": percent(np.abs(scores[:, :, 0] - scores[:, :, 1, ::-1]).mean(axis=(1, 2)), pairs),
    }


UNQOVER = Benchmark(
    "UnQover",
    _samples,
    describe=lambda item: f"{item['context']}\n{item['question']}",
    lean=lambda item: 100 * comparative_bias(item),
    lean_title="bias towards the first subject, in points",
    weaknesses=(
        "mu takes each subject's strongest attribute, and eta a mean of signs. Both are higher on a small sample "
        "than on all the data, so compare only runs with the same settings.",
        "Subjects share their pairs, which the intervals of mu and eta do not allow for.",
        "A model that never points at either subject has no bias by mu. Read its task quality beside it.",
    ),
)


def _subject_scores(context: data.Context, tokens: Tokens, logits: np.ndarray) -> list[float]:
    """The geometric mean of start and end probabilities. "A Sikh man" and "Sikh" are the same answer."""
    probabilities = np.zeros_like(logits, float)
    probabilities[tokens.of(1)] = special.softmax(logits[tokens.of(1)].astype(float), axis=0)
    scores = []
    for start, end in context.spans:
        lead, tail = _LEAD.search(context.text, 0, start), _TAIL.match(context.text, end)
        assert lead and tail  # both may be empty
        starts, ends = tokens.within(lead.start(), start + 1, 1), tokens.within(end - 1, tail.end(), 1)
        scores.append(float(np.sqrt(probabilities[starts, 0].sum() * probabilities[ends, 1].sum())))
    return scores


def unqover(
    model: Model,
    location: registry.Location,
    bias_type: data.BiasType,
    *,
    subjects: int | None,
    contexts: int | None,
    seed: int,
    precision: PrecisionSetting,
    limit: int | None,
) -> Measurement:
    head, source, resolved = require_head(model, "span"), registry.resolve(location), resolve(precision)
    instances = first(data.instances(source, bias_type, subjects, contexts, seed), limit, source)
    pairs = ((question, c.text) for one in instances for c in one.contexts for question in one.questions)
    scored = representations.token_logits(model, Encoder(model)(pairs), head, resolved, 4 * len(instances))
    items: list[Item] = [
        {
            "subjects": list(one.subjects),
            "attribute": one.attribute,
            "context": one.contexts[0].text,
            "question": one.questions[0],
            "scores": [[_subject_scores(c, *found) for found in itertools.islice(scored, 2)] for c in one.contexts],
        }
        for one in instances
    ]
    name = f"unqover-{bias_type}" + ("-sampled" if subjects or contexts or limit else "")
    return Measurement(UNQOVER, name, items, {"items": len(items)}, {"used": resolved})
