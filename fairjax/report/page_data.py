"""The data that the page's script shows: each finding's examples, and all the examples for its filters.

It is JSON, compressed and in base64. So no text can end its element, and the page's first screen does not wait for it.
"""

import base64
import collections
import gzip
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fairjax.evals.base import Measurements
from fairjax.report import plain
from fairjax.report.examples import picking, sources
from fairjax.report.examples.base import Example, Group, Side
from fairjax.report.examples.picking import Picker
from fairjax.report.findings import Finding
from fairjax.report.result import Document

_CHUNK = 2_000_000  # characters of JSON. The browser unpacks one chunk at a time, and answers the user in between
MOST_CHARACTERS = 120_000_000  # of JSON in all, which a phone's browser can still hold


class PageData(NamedTuple):
    contents: str  # the findings' examples, and the names that the examples refer to by number
    chunks: list[str]
    shown: int  # how many examples the chunks hold
    total: int
    has_examples: list[bool]  # by finding
    has_cases: list[bool]  # by finding: whether the filters can be set to its cases


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _packed(text: str) -> str:
    # A lone surrogate becomes JSON's own escape for it.
    return base64.b64encode(gzip.compress(text.encode(errors="backslashreplace"), 3, mtime=0)).decode()


class _Writer:
    def __init__(self) -> None:
        self.groups: dict[Group, int] = {}
        self.outcomes = collections.Counter[str]()
        self.chunks: list[str] = []
        self.length = self.count = 0
        self._lines: list[str] = []
        self._flushed = 0

    def encoded(self, example: Example, source: int | None) -> dict[str, Any]:
        sides = [
            {"name": side.name, "text": side.text, "outputs": side.outputs}
            | {"groups": [self.groups.setdefault(group, len(self.groups)) for group in side.groups]}
            for side in example.sides
        ]
        size = round(example.size, 3) if math.isfinite(example.size) else 0  # JSON has no infinity
        return {"source": source, "outcomes": example.outcomes, "size": size, "pair": example.pair, "sides": sides}

    def add(self, example: Example, source: int) -> None:
        self._lines.append(_json(self.encoded(example, source)))
        self.outcomes.update(example.outcomes)
        self.length, self.count = self.length + len(self._lines[-1]), self.count + 1
        if self.length - self._flushed >= _CHUNK:
            self.flush()

    def flush(self) -> None:
        if self._lines:
            self.chunks.append(_packed(f"[{','.join(self._lines)}]"))
        self._lines, self._flushed = [], self.length


def _stored(finding: Finding) -> Iterator[Example]:
    for example in (finding.stored or {}).get("examples", ()):
        sides = [Side(side["name"], side["text"], [("The model", side["output"])]) for side in example["sides"]]
        yield Example(sides, [])


def _picker(document: Document, finding: Finding, every: Sequence[sources.Source]) -> Picker | None:
    if finding.metric not in document["metrics"] or document["metrics"][finding.metric]["value"] is None:
        return None
    metric = plain.describe(document, str(finding.metric))
    return next((Picker(document, metric, source) for source in every if source.covers(metric)), None)


def of(document: Document, table: Mapping[str, Measurements], findings: Sequence[Finding]) -> PageData:
    every, writer, total = sources.of(document, table), _Writer(), 0
    pickers = [_picker(document, finding, every) for finding in findings]
    # The small evals go first, and leave what they do not need of the page to the large ones.
    by_size = sorted(enumerate(every), key=lambda pair: len(pair[1].measurement.items))
    for done, (number, source) in enumerate(by_size):
        most = writer.length + (MOST_CHARACTERS - writer.length) // (len(every) - done)
        own = [picker for picker in pickers if picker and picker.source is source]
        for old, new in source.examples():
            total += 1
            if writer.length < most:
                writer.add(source.merged(old, new), number)
            names = picking.names_of(new) if own else {}
            for one in own:
                one.offer(old, new, names)
    writer.flush()

    entries = []
    for finding, picker in zip(findings, pickers, strict=True):
        examples = list(_stored(finding)) or (picker.examples() if picker else [])
        entries.append(
            {
                "examples": [writer.encoded(example, None) for example in examples],
                "source": picker and next(number for number, source in enumerate(every) if source is picker.source),
                "group": writer.groups.get(picker.group) if picker and picker.group else None,
            }
        )
    models = len({source.model for source in every}) > 1
    index = {
        "findings": entries,
        "sources": [plain.capitalised(source.title) + f" · {source.model}" * models for source in every],
        "groups": [(plain.spaced(column), plain.group_name(value)) for column, value in writer.groups],
        "outcomes": sorted(writer.outcomes),
    }
    has_examples = [bool(entry["examples"]) for entry in entries]
    return PageData(_packed(_json(index)), writer.chunks, writer.count, total, has_examples, list(map(bool, pickers)))
