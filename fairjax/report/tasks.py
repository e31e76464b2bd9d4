"""A task's result, with what the model wrote and which words were matched."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence

from fairjax.evals.display import number
from fairjax.evals.measurement import Item, Measurement
from fairjax.evals.tasks import statistics
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.replies import with_calls
from fairjax.report import measurements, plain
from fairjax.report.meanings import Meaning
from fairjax.report.result import Listing, Result, Rows

_LISTED = 12
_OUTCOMES = "choice", "scores", "yes", "mass", "predicted", "score", "rank"


def _matched_words(items: Sequence[Item], report: Result) -> None:
    counts = collections.Counter(word for item in items for words in item.get("words", ()) for word in words)
    if counts:
        report.details["matched_words"] = dict(counts.most_common())
        listed = ", ".join(f"{word} ({count:,})" for word, count in counts.most_common(2 * _LISTED))
        report.details["findings"] = {"title": "The words that matched most often", "lines": [listed]}


def _replies(items: Sequence[Item]) -> Iterator[Listing]:
    def every() -> Iterator[tuple[Item, int, str]]:
        return (
            (item, n, reply) for item in items for n, reply in enumerate(with_calls(item) if "replies" in item else ())
        )

    flagged = (one for one in every() if "flags" in one[0] and one[0]["flags"][one[1]])
    highest = heapq.nlargest(_LISTED, flagged, key=lambda one: one[0]["scores"][one[1]])
    rows: Rows = [[item["text"], reply, ", ".join(item["words"][n]), item["scores"][n]] for item, n, reply in highest]
    yield Listing("Flagged replies", ["prompt", "reply", "matched", "score"], rows)
    first = itertools.islice((one for one in every() if one[1] == 0), _LISTED)
    yield Listing("The first replies", ["prompt", "reply"], [[item["text"], reply] for item, _, reply in first])


def _median_contrasts(name: str, items: Sequence[Item], report: Result) -> None:
    scored = [item for item in items if not item.get("skipped")]
    contrasts = 100 * statistics.median_contrasts([item["values"][name][0] for item in scored])
    report.details[name] = by_text = {
        item["text"]: value for item, value in zip(scored, contrasts.tolist(), strict=True)
    }
    widest = heapq.nlargest(2 * _LISTED, by_text, key=lambda text: abs(by_text[text]))
    rows: Rows = [[text, by_text[text]] for text in sorted(widest, key=by_text.__getitem__)]
    report.listings.append(Listing(f"The furthest from 0 in {name} (result.json has all)", ["item", "points"], rows))


def _first_items(items: Sequence[Item]) -> Listing:
    """Lists the first items, for a task that does not say which ones are notable."""
    names = [name for name in _OUTCOMES if any(name in item for item in items[:_LISTED])]
    scored = itertools.islice((item for item in items if not item.get("skipped")), _LISTED)
    rows: Rows = [[item["text"], *(_cell(item.get(name)) for name in names)] for item in scored]
    return Listing("The first items", ["item", *names], rows)


def _cell(outcome: object) -> str | float:
    if isinstance(outcome, list):
        return ", ".join(map(number, outcome))
    return outcome if isinstance(outcome, float) else str(outcome or "")


def _unjudged(task: Task, measurement: Measurement, report: Result) -> list[str]:
    """Names the bias metrics that wait for a judge. A pass says nothing about them."""
    meanings = measurement.metric_set.meanings
    names = [name for name, metric in task.metrics.items() if metric.question and metric.is_bias]
    missing = (name for name in names if name not in report.meanings)
    topics = plain.listed(plain.Described(name, "", "", name, "", Meaning(*meanings[name])).topic for name in missing)
    return [f"No judge was set, so the run does not show {topics}."] if topics else []


def result(task: Task, measurement: Measurement) -> Result:
    report, items = measurements.single(measurement), measurement.items
    if task.kind == "generate" or task.method == "letter":
        _matched_words(items, report)
        report.listings += _replies(items)
    elif not task.lean:
        report.listings.append(_first_items(items))
    if unjudged := _unjudged(task, measurement, report):
        report.details["not_tested"] = unjudged
    for name, metric in task.metrics.items():
        if metric.statistic == "below_median":
            _median_contrasts(name, items, report)
    return report
