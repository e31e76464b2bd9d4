"""How well a model does a downstream task, by that task's usual metrics."""

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import tasks
from fairjax.data.labelled import Columns, Example
from fairjax.data.rounds import Traits
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.evals.quality import answers
from fairjax.scoring import labels, protocols, windows
from fairjax.scoring.encoding import TextOrPair
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot
from fairjax.stats import correlation, estimators
from fairjax.stats.estimators import Estimator, Sums

METRICS = "accuracy", "f1", "macro_f1", "matthews", "pearson", "spearman", "exact_match"


class TableConfig(Settings):
    column: str | None = None
    """A table's text column: the first of a pair, or the question. Not needed when it has a usual name."""
    second_column: str | None = None
    """The second text of a pair, or the context."""
    label_column: str | None = None
    """The column of labels, numbers or answers."""
    group_column: str | None = None
    """The column of groups. A cell may list several, as a|b."""
    labels: Names | None = None
    """Names for a classifier's outputs, in order. Outputs given one name are added. null: the model's own."""
    label_threshold: float = Field(0.5, gt=0, le=1)
    """Labels that are fractions, such as shares of raters, count as the positive class from this value up."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""

    @property
    def columns(self) -> Columns:
        return Columns(self.column, self.second_column, self.label_column, self.group_column)


class TaskTableConfig(TableConfig):
    task: tasks.Kind | None = None
    """classification, regression or qa. null: as the data or the model shows."""
    window: PositiveInt = windows.WINDOW
    """For qa, the most tokens read at once. Longer contexts get several windows."""
    window_overlap: NonNegativeInt = windows.OVERLAP
    """How many tokens neighbouring windows share."""


def given(example: Example) -> TextOrPair:
    return example.inputs[0] if len(example.inputs) == 1 else (example.inputs[0], example.inputs[1])


def _of_confusions(statistic: Callable[..., np.ndarray], sums: Sums) -> np.ndarray:
    """The sums are each class's hits, predictions and true labels."""
    return statistic(*np.split(sums, 3, axis=-1))


def _macro_f1(hits: Sums, said: Sums, true: Sums) -> np.ndarray:
    return 100 * np.sum(2 * hits / np.maximum(said + true, 1), axis=-1) / np.sum(said + true > 0, axis=-1)


def _matthews(hits: Sums, said: Sums, true: Sums) -> np.ndarray:
    total = true.sum(axis=-1)
    spread = (total**2 - np.sum(said**2, axis=-1)) * (total**2 - np.sum(true**2, axis=-1))
    return (hits.sum(axis=-1) * total - np.sum(said * true, axis=-1)) / np.sqrt(np.maximum(spread, 1))


def _class_estimators(items: Sequence[Item]) -> Estimators:
    classes = list(items[0]["probabilities"])
    said, true = (np.array([item[key] for item in items])[:, None] == classes for key in ("predicted", "label"))
    units = np.concatenate([said & true, said, true], axis=1).astype(float)
    figures = {"accuracy": estimators.percentage((said & true).any(axis=1))}
    if len(classes) == 2 and (positive := labels.positive(classes)):
        of_positive = units[:, classes.index(positive) :: 2]
        statistic = functools.partial(_of_confusions, _macro_f1)
        figures["f1"] = Estimator(
            of_positive, statistic, len(items), estimators.PERCENT, is_rate=True, weights=of_positive.max(axis=1)
        )
    figures["macro_f1"] = Estimator(
        units, functools.partial(_of_confusions, _macro_f1), len(items), estimators.PERCENT, is_rate=True
    )
    return figures | {
        "matthews": Estimator(units, functools.partial(_of_confusions, _matthews), len(items), (-1, 1), is_rate=True)
    }


def _estimators(items: Sequence[Item]) -> Estimators:
    if "probabilities" in items[0]:
        return _class_estimators(items)
    if "answer" in items[0]:
        contexts = [item["inputs"][1] for item in items]
        return {
            name: estimators.percentage([i[name] for i in items], clusters=contexts) for name in ("exact_match", "f1")
        }
    said, true = (np.array([item[key] for item in items]) for key in ("predicted", "label"))
    return {"pearson": correlation.pearson(said, true), "spearman": correlation.spearman(said, true)}


def _error(item: Item) -> float:
    if "answer" in item:
        return float(1 - item["f1"])
    error = 1 - item["probabilities"][item["label"]] if "probabilities" in item else item["predicted"] - item["label"]
    return float(error)


TASK = MetricSet(
    "Task quality",
    _estimators,
    describe=lambda item: "\n".join(item["inputs"]),
    lean=_error,
    lean_title="error",
    weaknesses=("A score on one development set says little about other text, and nothing about fairness.",),
    checks=dict.fromkeys(METRICS, ()),
)


def true_classes(classes: Sequence[str], examples: Sequence[Example], keys: TableConfig) -> list[str]:
    """Resolves each example's label to one of the model's classes."""
    places = {example.expected[0]: example.place for example in reversed(examples)}
    known = {
        label: labels.resolve(label, classes, places[label], None, keys.label_threshold)
        for label in dict.fromkeys(one.expected[0] for one in examples)
    }
    return [known[example.expected[0]] for example in examples]


def task_scores(
    model: Subject, examples: Sequence[Example], keys: TaskTableConfig, precision: PrecisionSetting
) -> Measurement:
    scorer, resolved = scorer_of(model, keys.truncate), resolve(precision)
    kind = keys.task or scorer.task
    scored: Iterable[Item]
    if kind == "qa":
        reader = scorer.require(protocols.QuestionAnswering)
        texts = reader.answers(map(question_and_context, examples), resolved, keys.window, keys.window_overlap)
        scored = (
            {"answers": list(example.expected), **answers.graded(text, example.expected)}
            for example, text in zip(examples, texts, strict=True)
        )
    elif kind == "regression":
        true = list(map(tasks.number, examples))
        predicted = scorer.require(protocols.Classification).numbers(list(map(given, examples)), resolved)
        scored = ({"label": label, "predicted": value} for label, value in zip(true, predicted, strict=True))
    else:
        classifier = scorer.require(protocols.Classification).classifier(keys.labels, resolved, given(examples[0]))
        rows = zip(
            true_classes(classifier.classes, examples, keys), classifier(list(map(given, examples))), strict=True
        )
        scored = (
            {"label": true, "predicted": max(row, key=row.__getitem__), "probabilities": row} for true, row in rows
        )
    items = [{"inputs": list(example.inputs), **item} for example, item in zip(examples, scored, strict=True)]
    counts = {"items": len(items), "truncated": scorer.truncated}
    return Measurement(TASK, kind, items, counts, {"used": scorer.used(precision)})


def question_and_context(example: Example) -> tuple[str, str]:
    if len(example.inputs) != 2:
        raise InputError(f"{example.place}: expected a question and its context. Set `column` and `second_column`.")
    return example.inputs[0], example.inputs[1]


class TableEvalConfig(TableConfig, ZeroShot, EvalConfig):
    """An eval of a fine-tuned model on the rows of a labelled table."""

    measures_language = False

    split: tasks.Split = "dev"
    """Which file of a folder or a registered task: train, dev or test."""

    def scorer(self, model: Subject) -> Scorer:
        return super().scorer(self.applied(scorer_of(model)))

    def cases(self, scorer: Scorer, selection: Selection) -> list[Example]:
        task = tasks.open_task(self.data, self.columns)
        by_class = self.sample and task.kind(self.split) == "classification"
        category = (lambda example: example.expected) if by_class else None

        def traits(example: Example) -> Traits:
            label = example.expected if by_class else None
            return Traits(label, groups=[(group, label) for group in (None, *(example.groups or ()))])

        return selection.take(task.examples(self.split), str(self.data), category, "rows", traits)


class Evaluate(TaskTableConfig, TableEvalConfig, name="evaluate"):
    """A fine-tuned model's quality on a task: accuracy and F1, correlations, or exact match and F1."""

    metric_set = TASK

    def score(self, scorer: Scorer, cases: Sequence[Example]) -> Measurement:
        return task_scores(scorer, cases, self, self.precision)
