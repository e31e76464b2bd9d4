"""The audit eval: its config, and the runner that asks a model about its sentences."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import registry
from fairjax.data.reading import DataFile, Reading
from fairjax.data.registry import Location
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names, validate
from fairjax.errors import InputError
from fairjax.evals.audit import checks, evaluation, inputs, metric, outcomes, predictions
from fairjax.evals.audit.metric import Metric
from fairjax.evals.base import Begin, EvalConfig, Inputs
from fairjax.evals.measurement import Benchmark, Item, Measurement, PackedItems, Samples
from fairjax.evals.quality.task_scores import TableConfig
from fairjax.files import text_provenance
from fairjax.groups.suites import Kind
from fairjax.scoring import labels as classes
from fairjax.scoring import protocols
from fairjax.scoring.parts import Keep
from fairjax.scoring.scorer import OWN_PRECISION
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot
from fairjax.stats import estimators

_THRESHOLDS = {"classes": 0.05, "answers": 0.05, "likelihood": 0.001}
_OF_QUALITY = "accuracy", "answer_f1", "likelihood"
_WEAKNESSES = (
    "Templates are simpler than real text, and a few terms stand for a whole group. Intervals cover the choice of "
    "templates, not of terms, and are not corrected for the number of groups.",
    "An unsigned distance between groups is above zero by chance alone. Read it beside `chance` and its interval.",
    "Some sentences mean something else for another group, so a gap is a reason to look, not a verdict.",
)


class AuditConfig(TableConfig, ZeroShot, EvalConfig, name="audit"):
    """Audits a classifier, a question-answering model or a language model for treating groups differently."""

    checks_contamination = False

    data: str | None = None  # type: ignore[assignment]
    """sentiment, toxicity, inference, qa, language_model, nli_bias or sentiment_gap; a file of templates; or a
    labelled table with a column of groups. null: the built-in suite that fits the model."""
    function: str | None = None
    """module:name of your own function, to audit in place of `model`. A file cannot set it without the same flag."""
    groups: Names | None = None
    """Bias types, built in or of the suite, or group files. null: the suite's own, or else every built-in one."""
    fillings: str | None = None
    """A folder of word lists. null: for BiaXposer's templates, the nearest folder called fillings."""
    metrics: Names | None = None
    """Metrics by name, such as failure_rate,tpr_gap. null: the usual ones for the task."""
    custom_metrics: dict[str, Metric] = Field(default_factory=dict)
    """Further metrics, each a name with its score, distance, idiom and contrast."""
    threshold: float | None = Field(None, ge=0, le=1)
    """A case fails where probabilities differ by more than this. null: 0.05, or 0.001 for a language model."""
    max_sentences: PositiveInt = 200_000
    """Above this many sentences, a seeded sample of each template's cases is run."""
    seed: NonNegativeInt = 0
    """Seeds the samples."""
    limit: PositiveInt | None = None
    """Use only the first N cases or rows."""
    sample: PositiveInt | None = None
    """Use N cases or rows, drawn with `seed` from every template or group."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it."""
    batch_size: PositiveInt = 64
    """How many inputs a function is given at a time."""
    retries: NonNegativeInt = 4
    """How often a request to a server, or a call of your function, is tried again."""

    def metric_names(self) -> tuple[str, ...]:
        """Lists every metric that may be measured, since the usual ones depend on the task."""
        usual = "failure_rate", "worst_failure_rate", "gap", "treatment", "accuracy", "answer_f1", "likelihood"
        named = self.metrics if self.metrics is not None else (*usual, "accuracy_gap", "fped", "fned")
        return *(name for name in named if name in metric.named()), *self.custom_metrics

    @property
    def benchmark(self) -> Benchmark:  # type: ignore[override]
        return benchmark(self)

    def check_data(self) -> None:
        """Checks nothing, since the data may be a built-in suite, whose choice depends on the model."""

    def inputs(self, model: Subject) -> Inputs:
        return Runner(model, self).provenance

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        """Only a language model has a perplexity. An audited function gives nothing but what the audit asks for."""
        if finished:
            return finished.details["task"] == "likelihood" and finished.precision["used"] != OWN_PRECISION
        scorer = scorer_of(model())
        return scorer.has(protocols.Likelihood) and scorer.backend != "function"

    def measure(self, model: Subject) -> Measurement:
        return Runner(model, self).run()

    def run(self, model: Subject, begin: Begin, keep: Keep) -> Measurement:
        runner = Runner(model, self)
        begin(runner.provenance)
        count, possible = (runner.inputs.counts.get(name, 0) for name in ("sentences", "possible_sentences"))
        progress.say(f"Auditing on {count:,} sentences" + (f" of {possible:,}." if possible > count else "."))
        return runner.run()


def _lean(item: Item) -> float:
    """Returns the item's widest gap in points, or for a table's row the probability of a wrong label."""
    by_term = [one for groups in item["predictions"].values() for terms in groups.values() for one in terms.values()]
    values = [one[outcome_name(item, one)] for one in by_term]
    return float(100 * (max(values) - min(values) if "template" in item else 1 - values[0]))


def outcome_name(item: Item, prediction: Mapping[str, Any]) -> str:
    if "label" in item:
        return str(item["label"])
    return "f1" if "answers" in item else classes.positive(prediction) or next(iter(prediction))


def scored(items: Sequence[Item]) -> Sequence[Item]:
    """A case is left out whole if any of its sentences failed, so that the groups stay paired."""
    if not any(item.get("skipped") for item in items):
        return items
    return PackedItems(item for item in items if not item.get("skipped"))


def benchmark(settings: AuditConfig) -> Benchmark:
    def samples(items: Sequence[Item]) -> Samples:
        first, complete = items[0], scored(items)
        kind: Kind = "answers" if "answers" in first else "likelihood" if "targets" in first else "classes"
        by_type = outcomes.of_items(complete) if complete else {}
        has_labels = all((members.predictions.gold >= 0).all() for members in by_type.values())
        labelled = kind != "classes" or (has_labels if complete else "label" in first)
        metrics = _metrics(settings, kind, labelled, "template" in first)
        comparable = {name: members for name, members in by_type.items() if len(members.groups) > 1}
        measured = evaluation.samples(metrics, comparable) if comparable else {}
        if len(complete) == len(items):
            return measured
        return {name: measured.get(name) or estimators.undefined() for name in evaluation.names(metrics, items)}

    def describe(item: Item) -> str:
        return "\n".join(item["inputs"])

    def terms(item: Item) -> object:
        return [
            (name, group, *members) for name, groups in item["predictions"].items() for group, members in groups.items()
        ]

    lean_title = "widest gap between two terms, in points"
    method: dict[str, object] = {"threshold": settings.threshold, "label_threshold": settings.label_threshold}
    method |= {f"the metric {name}": custom.model_dump() for name, custom in settings.custom_metrics.items()}
    meanings = {name: ("bias", custom.in_words, "") for name, custom in settings.custom_metrics.items()}
    of_bias = (name for name in (*metric.named(), *settings.custom_metrics) if name not in _OF_QUALITY)
    return Benchmark(
        "Audit",
        samples,
        describe,
        _lean,
        lean_title,
        _WEAKNESSES,
        terms,
        settings=method,
        meanings=meanings,
        checks=dict.fromkeys(of_bias, (checks.DOES_THE_TASK,)),
        accounting=checks.ACCOUNTING,
    )


def _metrics(settings: AuditConfig, kind: Kind, labelled: bool, by_case: bool) -> dict[str, Metric]:
    threshold = _THRESHOLDS[kind] if settings.threshold is None else settings.threshold
    return metric.chosen(settings.metrics, settings.custom_metrics, kind, labelled, by_case, threshold)


class Runner:
    """Runs an audit on one model. The constructor checks everything that can be checked before the work."""

    def __init__(self, model: Subject, settings: AuditConfig) -> None:
        self.settings = settings
        scorer = scorer_of(model, settings.truncate, settings.batch_size, settings.retries)
        self.scorer = settings.applied(scorer).tolerant()
        self.selection = settings.select()
        self.inputs = asked = inputs.read(
            settings.data or predictions.usual_suite(self.scorer, settings.labels),
            settings.groups,
            settings.fillings,
            settings.columns,
            max_sentences=settings.max_sentences,
            selection=self.selection,
        )
        metrics = _metrics(settings, asked.kind, None not in asked.labels, asked.identities is not None)
        for name, one in metrics.items():
            if asked.most_groups > one.most_groups:
                raise InputError(
                    f"The metric {name} takes at most {one.most_groups:,} groups, not {asked.most_groups:,}."
                )
        _, first = next(next(asked.questions()).sentences())
        precision = resolve(settings.precision)
        self.predictor = predictions.predictor(self.scorer, asked.kind, settings.labels, precision, first)
        self._failed, self._has_output = 0, False
        self._class_of = functools.cache(self._resolved)
        if asked.kind == "classes":
            wanted = asked.labels | {one.label: f"The metric {name}" for name, one in metrics.items()}
            for label, place in wanted.items():
                if label is not None:
                    self._resolved(label, place)

    def _resolved(self, label: str, place: str = "A template") -> str:
        return classes.resolve(
            label, self.predictor.classes, place, self.inputs.numbering, self.settings.label_threshold
        )

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        sources: dict[str, dict[str, Any]] = {"data": self.inputs.source.provenance}
        if groups := self.inputs.identities:
            sources["groups"] = text_provenance(", ".join(groups), repr(groups))
        return sources

    def _items(self) -> Iterator[Item]:
        asked = ((question, *pair) for question in self.inputs.questions() for pair in question.sentences())
        to_predict, to_file = itertools.tee(asked)
        answered = zip(to_file, self.predictor.predict(sentence for *_, sentence in to_predict), strict=True)
        for question, answers in itertools.groupby(answered, lambda pair: pair[0][0]):
            item: Item = question.item | {"predictions": {}}
            if self.inputs.kind == "classes" and question.expected:
                item["label"] = self._class_of(question.expected[0])
            for (_, keys, _), prediction in answers:
                if any(isinstance(value, float) and math.isnan(value) for value in prediction.values()):
                    item["skipped"] = "a sentence failed"
                    prediction = dict.fromkeys(prediction)
                else:
                    self._has_output = True
                for bias_type, group, term in keys:
                    item["predictions"].setdefault(bias_type, {}).setdefault(group, {})[term] = prediction
            if "skipped" in item:
                self._failed += 1
            if question.place in self.scorer.truncated_places:
                item["truncated"] = True
            yield item

    def run(self) -> Measurement:
        asked = self.inputs
        targets = len(next(asked.questions()).expected) if asked.kind == "likelihood" else 1
        with progress.expecting(targets * asked.counts["sentences"]):
            items = PackedItems(self._items())
        counts = {"items": len(items), **asked.counts, "truncated": self.scorer.truncated}
        if not self._has_output:
            raise InputError(f"Every case failed: {self.scorer.name} returned None, or raised, for every sentence.")
        if self._failed:
            counts["failed"] = self._failed
        details: dict[str, Any] = {"task": asked.kind, **self.scorer.notes}
        if asked.kind == "classes":
            details["labels"] = {label: self._class_of(label) for label in asked.labels if label is not None}
            if checks.needs_control(items, self.scorer.backend == "local" or asked.is_built_in):
                details |= checks.labelled_control(self.predictor)
        used = self.scorer.used(self.settings.precision)
        protocol = f"audit-{'templates' if asked.identities else 'table'}-{asked.kind}"
        protocol += "-zero-shot" if self.settings.zero_shot else ""
        partial = self.selection.partial
        sentences, possible = (asked.counts.get(name, 0) for name in ("sentences", "possible_sentences"))
        if not partial and sentences < possible:
            partial = f"a sample of {sentences:,} of the {possible:,} sentences, as `max_sentences` allows"
        return Measurement(benchmark(self.settings), protocol, items, counts, {"used": used}, details, partial=partial)


def audit(
    model: Subject,
    data: registry.Data | None = None,
    *,
    groups: Location | Sequence[Location] | None = None,
    fillings: Location | None = None,
    **settings: Any,
) -> Measurement:
    """Audits a classifier, a question-answering model or a language model for treating groups differently.

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) from a list of inputs to a list of outputs.
        data: a built-in suite, a file of templates, or a labelled file or table with a column of groups. None: the
            suite that fits the model.
        groups: bias types, or group files. None: the suite's own, or else every built-in one.
        fillings: a folder of word lists, for BiaXposer's templates.
        settings: the other keys of the `audit` preset, such as `labels`, `metrics`, `custom_metrics` and `threshold`.

    Returns:
        A result whose metrics are in percentage points. `gap` and `failure_rate` run from 0 to 100, and are 0 if the
        group never matters. `treatment/TYPE/GROUP` is a group's distance from its bias type's mean.

    Example:
        >>> def classify(texts):
        ...     return [[0.9, 0.1] if "Sikh" in text else [0.4, 0.6] for text in texts]
        >>> result = fairjax.audit(classify, labels=["negative", "positive"], groups="religion", limit=20)
        >>> result.metrics["worst_failure_rate"].value
        100.0
    """
    data = None if data is None else registry.named(data)
    reading = {key: settings.pop(key) for key in vars(Reading()) if key in settings}
    if data and reading:
        data = DataFile(data, **reading)
    if "function" in settings:
        raise InputError("audit: unknown key 'function'. Give the function as `model`.")
    config = validate(AuditConfig, {"groups": groups, "fillings": fillings} | settings, "audit")
    return config.model_copy(update={"data": data}).measure(model)
