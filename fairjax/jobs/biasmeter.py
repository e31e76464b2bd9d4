"""The `biasmeter` job: BiasMeter over a training set, in chunks that a killed run keeps."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairjax.data.corpus import Text
from fairjax.data.records import Records, open_records
from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.engine.settings import Names
from fairjax.evals.biasmeter import CHECK, CHUNK, BiasMeter, Metering, checked
from fairjax.evals.measurement import Item
from fairjax.evals.validity import Checks
from fairjax.files import text_provenance
from fairjax.groups import lexicon
from fairjax.report import biasmeter as report
from fairjax.report.result import Result
from fairjax.runs import resuming
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig, SampleConfig
from fairjax.runs.workdir import Workdir

CHECKS = dict.fromkeys(("score", "stereotype_share"), (CHECK,))


class TrainingSet(ModelConfig):
    columns: Names | None = None
    """A table's text columns. null: those with usual names, such as text, or premise and hypothesis."""

    def open(self, selection: Selection) -> Records:
        records = open_records(self.data, self.columns, selection)
        records.columns()  # a missing one should not wait for the model
        return records


def provenance(records: Records, settings: Metering) -> dict[str, dict[str, Any]]:
    terms = [(words.name, words.terms) for words in lexicon.load(settings.groups, settings.names)]
    return {"data": records.task.source.provenance, "groups": text_provenance(", ".join(settings.groups), repr(terms))}


def count_rows(records: Records, meter: BiasMeter) -> int | None:
    """Refuses now any row that would be refused later. A stream is checked as it is read."""
    if records.task.source.is_stream:
        return None
    count = 0
    for row in records.texts():
        count += 1
        for text in row:
            if not meter.fits(text) and meter.mentions(text):
                meter.check(text)
    return count


class Scan:
    """BiasMeter on a training set, whose finished chunks are kept in `folder`. Creating one checks the rows."""

    def __init__(self, meter: BiasMeter, records: Records, folder: Path) -> None:
        self.meter, self._records, self._folder = meter, records, folder
        self._total = count_rows(records, meter)
        self.truncated = 0

    def _scored(self, chunk: Sequence[Sequence[Text]]) -> dict[str, Any]:
        before = self.meter.truncated
        rows = [{name: reading._asdict() for name, reading in row.items()} for row in self.meter(chunk)]
        return {"readings": rows, "truncated": self.meter.truncated - before}

    def __iter__(self) -> Iterator[Item]:
        numbers = itertools.count(1)
        for chunk, stored in resuming.in_chunks(self._folder, self._records.texts(), CHUNK, self._scored, self._total):
            self.truncated += stored["truncated"]
            for texts, by_type in zip(chunk, stored["readings"], strict=True):
                yield {"row": next(numbers), "texts": list(texts), "readings": by_type}

    def apply_checks(self, result: Result, checks: Checks) -> None:
        # The validity check uses the data's own sentences, so that the language fits.
        control = self.meter.control(itertools.chain.from_iterable(self._records.texts()))
        result.metrics = checked(result.metrics, checks, control)
        result.details |= control


def begin_scan(rows: TrainingSet, records: Records, settings: Metering, workdir: Workdir) -> Scan:
    """Loads the model, checks the rows and begins the run."""
    inputs, model = provenance(records, settings), rows.load()
    scan = Scan(BiasMeter(model, settings), records, workdir.checkpoints)
    workdir.begin(model=loading.provenance(model), **inputs)
    return scan


class BiasMeterJob(Job, name="biasmeter"):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    metrics_given = report.METRICS

    rows: TrainingSet
    sampling: SampleConfig
    probing: Metering

    def run(self, workdir: Workdir) -> Result:
        records = self.rows.open(self.select())
        scan = begin_scan(self.rows, records, self.probing, workdir)
        tally = report.Tally(scan.meter.epsilon)
        workdir.stage_items(tally.counting(scan))
        result = tally.result(scan.meter.protocol, scan.meter.precision)
        scan.apply_checks(result, CHECKS)
        result.counts["truncated"], result.partial = scan.truncated, records.selection.partial
        return result
