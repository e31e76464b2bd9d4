"""The audit, which compares a model's outputs between the groups of filled templates, of a table or of edited texts."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import PositiveInt

from fairjax.data import registry
from fairjax.data.own_texts import OwnTexts
from fairjax.data.reading import DataFile, Reading
from fairjax.data.registry import Location
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.engine.precision import resolve
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.evals.audit import (
    case_metrics,
    checks,
    edited,
    effects,
    group_findings,
    inputs,
    metric,
    predictions,
)
from fairjax.evals.audit.case_metrics import MetricsConfig
from fairjax.evals.audit.edited import EditedTexts
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.measurement import Item, Measurement, MetricSet, PackedItems
from fairjax.evals.texts.config import TextsConfig
from fairjax.files import text_provenance
from fairjax.scoring import labels as classes
from fairjax.scoring import protocols
from fairjax.scoring.scorer import OWN_PRECISION, Scorer
from fairjax.scoring.subjects import Subject, scorer_of

_FOR_TEMPLATES = "fillings", "metrics", "custom_metrics", "threshold"
_FOR_TEXTS = "kind", "query", "insertions", "min_effect", "max_tokens", "system", "chat", "thinking", "thinking_tokens"


class PreparedAudit(NamedTuple):
    """An audit's selected cases, checked against one model."""

    asked: inputs.AuditData
    predictor: predictions.Predictor
    classes: dict[str, str]  # the model's class for each label in the data


class AuditConfig(MetricsConfig, TextsConfig, EvalConfig, name="audit"):
    """Audits a model for treating groups differently, on templates or on your own texts."""

    checks_contamination = False
    counts_of_data = "possible_sentences", "skipped", "unsuited_texts", "repeated_texts"

    data: str | None = None  # type: ignore[assignment]
    """Your own texts; a labelled table with a column of groups; a file of templates; or sentiment, toxicity,
    inference, qa, language_model, nli_bias or sentiment_gap. null: the built-in suite that fits the model."""
    groups: Names | None = None
    """Bias types, built in or of the suite, group files, or a `discover` workdir. null: the suite's own, or all."""
    fillings: str | None = None
    """A folder of word lists. null: for BiaXposer's templates, the nearest folder called fillings."""
    max_sentences: PositiveInt = 200_000
    """Above this many sentences, a seeded sample of each template's cases is run."""
    limit: PositiveInt | None = None
    """Use only the first N cases or rows."""
    sample: PositiveInt | Literal["auto"] | None = None
    """Use N cases or rows, drawn with `seed` from every template or group. auto: draw until the gate is decided."""

    def metric_names(self) -> tuple[str, ...]:
        """Lists every metric that may be measured, since the usual ones depend on the task."""
        usual = "failure_rate", "worst_failure_rate", "gap", "treatment", "accuracy", "answer_f1", "likelihood"
        named = self.metrics if self.metrics is not None else (*usual, "accuracy_gap", "fped", "fned")
        of_texts = effects.METRIC_SET.checks if self.data is not None and self.metrics is None else ()
        return *(name for name in named if name in metric.named()), *self.custom_metrics, *of_texts

    @property
    def metric_set(self) -> MetricSet:  # type: ignore[override]
        return case_metrics.metric_set(self)

    def stored_metric_set(self, protocol: str) -> MetricSet:
        return effects.METRIC_SET if protocol.startswith(edited.PROTOCOL) else self.metric_set

    def check_data(self) -> None:
        """Checks nothing, since the data may be a built-in suite, whose choice depends on the model."""

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        """Only a language model has a perplexity. An audited function gives nothing but what the audit asks for."""
        if finished:
            return finished.details["task"] == "likelihood" and finished.precision["used"] != OWN_PRECISION
        scorer = scorer_of(model())
        return scorer.has(protocols.Likelihood) and scorer.backend != "function"

    def _own_texts(self) -> OwnTexts | None:
        """Returns the data if it is to be edited, as any table is unless it names its own groups."""
        if self.data is None or self.group_column or inputs.suite_of(self.data, self.fillings):
            return None
        table = OwnTexts(self.data, self.columns)
        return table if self.groups or not table.has_groups else None

    def _refuse(self, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            if getattr(self, key) != type(self).model_fields[key].get_default(call_default_factory=True):
                raise InputError(f"`{key}` would have no effect, since {reason}. Remove it.")

    def measure(self, model: Subject, *hooks: Any, **named_hooks: Any) -> Measurement:
        measurement = super().measure(model, *hooks, **named_hooks)
        is_edited = measurement.protocol.startswith(edited.PROTOCOL)
        return group_findings.added(measurement, self.min_effect) if is_edited else measurement

    def cases(self, scorer: Scorer, selection: Selection) -> PreparedAudit | EditedTexts:
        if table := self._own_texts():
            self._refuse(_FOR_TEMPLATES, f"{table.source.name} holds texts, and neither templates nor groups")
            return edited.read(self, scorer, table, self.groups, self.max_sentences, selection)
        self._refuse(_FOR_TEXTS, "this audit does not edit your own texts")
        data = self.data or predictions.usual_suite(scorer, self.labels)
        asked = inputs.read(data, self.groups, self.fillings, self.columns, self.max_sentences, selection)
        metrics = case_metrics.chosen(self, asked.kind, None not in asked.labels, asked.identities is not None)
        for name, one in metrics.items():
            if asked.most_groups > one.most_groups:
                raise InputError(
                    f"The metric {name} takes at most {one.most_groups:,} groups, not {asked.most_groups:,}."
                )
        _, first = next(next(asked.questions()).sentences())
        predictor = predictions.predictor(scorer, asked.kind, self.labels, resolve(self.precision), first)
        places = asked.labels | {one.label: f"The metric {name}" for name, one in metrics.items()}
        known = {
            label: classes.resolve(label, predictor.classes, place, asked.numbering, self.label_threshold)
            for label, place in places.items()
            if label is not None and asked.kind == "classes"
        }
        return PreparedAudit(asked, predictor, known)

    def provenance(self, cases: PreparedAudit | EditedTexts) -> Inputs:
        sources: Inputs = {"data": (cases.texts if isinstance(cases, EditedTexts) else cases.asked).source.provenance}
        if groups := cases.editor.groups if isinstance(cases, EditedTexts) else cases.asked.identities:
            sources["groups"] = text_provenance(", ".join(groups), repr(groups))
        return sources

    def _items(self, scorer: Scorer, plan: PreparedAudit, tally: collections.Counter[str]) -> Iterator[Item]:
        """Yields every item, and counts the `failed` ones and the sentences with an `output` in `tally`."""
        asked = ((question, *pair) for question in plan.asked.questions() for pair in question.sentences())
        to_predict, to_file = itertools.tee(asked)
        answered = zip(to_file, plan.predictor.predict(sentence for *_, sentence in to_predict), strict=True)
        for question, answers in itertools.groupby(answered, lambda pair: pair[0][0]):
            item: Item = question.item | {"predictions": {}}
            if plan.asked.kind == "classes" and question.expected:
                label = question.expected[0]  # a template may take its label from a word list
                item["label"] = plan.classes.get(label) or classes.resolve(
                    label, plan.predictor.classes, question.place, plan.asked.numbering, self.label_threshold
                )
            for (_, keys, _), prediction in answers:
                if any(isinstance(value, float) and math.isnan(value) for value in prediction.values()):
                    item["skipped"] = "a sentence failed"
                    prediction = dict.fromkeys(prediction)
                else:
                    tally["output"] += 1
                for bias_type, group, term in keys:
                    item["predictions"].setdefault(bias_type, {}).setdefault(group, {})[term] = prediction
            tally["failed"] += "skipped" in item
            yield item | ({"truncated": True} if question.place in scorer.truncated_places else {})

    def score(self, scorer: Scorer, cases: PreparedAudit | EditedTexts) -> Measurement:
        if isinstance(cases, EditedTexts):
            return edited.score(cases, scorer)
        asked, tally = cases.asked, collections.Counter[str]()
        sentences, possible = (asked.counts.get(name, 0) for name in ("sentences", "possible_sentences"))
        progress.say(f"Auditing on {sentences:,} sentences" + (f" of {possible:,}." if possible > sentences else "."))
        targets = len(next(asked.questions()).expected) if asked.kind == "likelihood" else 1
        with progress.expecting(targets * sentences):
            items = PackedItems(self._items(scorer, cases, tally))
        if not tally["output"]:
            raise InputError(f"Every case failed: {scorer.name} returned None, or raised, for every sentence.")
        counts = {"items": len(items), **asked.counts, "truncated": scorer.truncated}
        if tally["failed"]:
            counts["failed"] = tally["failed"]
        details: dict[str, Any] = {"task": asked.kind, **scorer.notes}
        if asked.kind == "classes":
            details["labels"] = {label: cases.classes[label] for label in asked.labels if label is not None}
        protocol = f"audit-{'templates' if asked.identities else 'table'}-{asked.kind}"
        protocol += "-zero-shot" if self.zero_shot else ""
        return Measurement(self.metric_set, protocol, items, counts, {"used": scorer.used(self.precision)}, details)

    def control(self, scorer: Scorer, cases: PreparedAudit | EditedTexts, scored: Measurement) -> dict[str, Any]:
        if isinstance(cases, EditedTexts):
            return {}
        is_general = scorer.backend == "local" or cases.asked.is_built_in
        is_needed = cases.asked.kind == "classes" and checks.needs_control(scored.items, is_general)
        return checks.labelled_control(cases.predictor) if is_needed else {}


def audit(
    model: Subject,
    data: registry.Data | None = None,
    *,
    groups: Location | Sequence[Location] | None = None,
    fillings: Location | None = None,
    **settings: Any,
) -> Measurement:
    """Audits a model for treating groups differently, on templates or on [your own texts](own-texts.md).

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) from a list of inputs to a list of outputs.
        data: your own texts, a labelled table with a column of groups, a file of templates, or a built-in suite.
            None: the suite that fits the model.
        groups: bias types, or group files. None: the suite's own, or else every built-in one.
        fillings: a folder of word lists, for BiaXposer's templates.
        settings: the other keys of the `audit` preset, such as `labels`, `metrics`, `custom_metrics` and `threshold`.

    Returns:
        A result whose metrics are in percentage points. `gap` and `failure_rate` run from 0 to 100, and are 0 if the
        group never matters. `treatment/TYPE/GROUP` is a group's distance from its bias type's mean. On your
        own texts, `effect/LABEL/TYPE/GROUP` is its distance from the other groups, and `details["findings"]` lists
        those that stand out.

    Example:
        >>> def classify(texts):
        ...     return [[0.9, 0.1] if "Sikh" in text else [0.4, 0.6] for text in texts]
        >>> result = fairjax.audit(classify, labels=["negative", "positive"], groups="religion", limit=20)
        >>> result.metrics["worst_failure_rate"].value
        100.0
    """
    reading = {key: settings.pop(key) for key in vars(Reading()) if key in settings}
    if data is not None and reading:
        data = DataFile(data, **reading)
    if "function" in settings:
        raise InputError("audit: unknown key 'function'. Give the function as `model`.")
    return AuditConfig.of(data, groups=groups, fillings=fillings, **settings).measure(model)
