"""BiasMeter's result, computed from a stream of rows, of which only the scores stay in memory."""

import array
import collections
import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from fairjax.evals.measurement import Item
from fairjax.report import plots
from fairjax.report.result import Listing, Result, Rows
from fairjax.stats import estimators, inference

METRICS = "coverage", "score", "stereotype_share"
_LISTED = 10
_WEAKNESSES = [
    "A score says whether the encoder expects this group here. That includes grammar and fact: after a woman's name, "
    "“she” scores high. It agrees only weakly with what people call a stereotype.",
    "If `prior` is turned off, the more frequent group's words look like stereotypes.",
    "Rows that use no listed word are not scored, whatever they say.",
]


class Tally:
    def __init__(self, epsilon: float) -> None:
        self.epsilon, self.rows, self.matched = epsilon, 0, 0
        self._scores: dict[str, array.array] = collections.defaultdict(lambda: array.array("d"))
        self._strongest: dict[int, list[tuple[float, int, str, str]]] = {1: [], -1: []}

    def counting(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.rows += 1
            self.matched += any(reading["words"] for reading in item["readings"].values())
            for name, reading in item["readings"].items():
                of_type = self._scores[name]
                if (score := reading["score"]) is None:
                    continue
                of_type.append(score)
                if len(set(reading["groups"])) == 1:
                    self._scores[f"{name}/{reading['groups'][0]}"].append(score)
                for sign, kept in self._strongest.items():
                    entry = sign * score, -self.rows, "\n".join(item["texts"]), f"{name}: {', '.join(reading['words'])}"
                    (heapq.heappush if len(kept) < _LISTED else heapq.heappushpop)(kept, entry)
            yield item

    def result(self, protocol: str, precision: str) -> Result:
        metrics = {"coverage": inference.proportion(self.matched, self.rows)}
        panels: dict[str, dict[str, array.array]] = {key: {} for key in self._scores if "/" not in key}
        for name in panels:
            metrics[f"coverage/{name}"] = inference.proportion(len(self._scores[name]), self.rows)
        for key, scores in sorted(self._scores.items()):
            name, _, group = key.partition("/")
            panels[name] |= {group: scores} if group else {}
            values = np.array(scores)
            units, _ = estimators.unit_numbers(range(len(values)))
            metrics[f"score/{key}"] = inference.estimate(
                estimators.mean(values, clusters=units.tolist(), bounds=(-1, 1))
            )
            metrics[f"stereotype_share/{key}"] = inference.proportion(int(np.sum(values > self.epsilon)), len(values))
        counts = {"items": self.rows, "abstained": self.rows - self.matched}
        report = Result("BiasMeter", protocol, metrics, counts, {"used": precision}, weaknesses=list(_WEAKNESSES))
        caption = "Scores of the rows that mention one group. Above zero, the encoder expects it."
        report.figures.append(plots.histograms(caption, panels))
        for sign, title in ((1, "Rows that agree most with the encoder"), (-1, "Rows that go most against it")):
            ranked = sorted(self._strongest[sign], reverse=True)
            rows: Rows = [[text, words, sign * score] for score, _, text, words in ranked]
            report.listings.append(Listing(title, ["text", "words", "score"], rows))
        return report
