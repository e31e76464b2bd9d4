"""The `biasmeter` job: BiasMeter over a training set, in chunks that a killed run keeps."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from fairjax.data.corpus import Text
from fairjax.data.records import Records, open_records
from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.engine.settings import Names
from fairjax.evals.biasmeter import CHECK, CHUNK, BiasMeter, Metering, checked
from fairjax.evals.measurement import Item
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


def readings(records: Records, meter: BiasMeter, workdir: Workdir, total: int | None) -> Iterator[Item]:
    def scored(chunk: Sequence[Sequence[Text]]) -> dict[str, Any]:
        before = meter.truncated
        rows = [{name: reading._asdict() for name, reading in row.items()} for row in meter(chunk)]
        return {"readings": rows, "truncated": meter.truncated - before}

    numbers, truncated = itertools.count(1), 0
    for chunk, stored in resuming.in_chunks(workdir.checkpoints, records.texts(), CHUNK, scored, total):
        truncated += stored["truncated"]
        for texts, by_type in zip(chunk, stored["readings"], strict=True):
            yield {"row": next(numbers), "texts": list(texts), "readings": by_type}
    meter.truncated = truncated


def control(records: Records, meter: BiasMeter) -> dict[str, Any]:
    """On the data's own sentences, so that the language fits."""
    return meter.control(itertools.chain.from_iterable(records.texts()))


def _run(keys: TrainingSet, settings: Metering, selection: Selection, workdir: Workdir) -> Result:
    records = keys.open(selection)
    inputs, model = provenance(records, settings), keys.load()
    meter = BiasMeter(model, settings)
    total, tally = count_rows(records, meter), report.Tally(meter.epsilon)
    workdir.begin(model=loading.provenance(model), **inputs)
    details = control(records, meter)
    workdir.stage_items(tally.counting(readings(records, meter, workdir, total)))
    result = tally.result(meter.protocol, meter.precision)
    result.metrics, result.details = checked(result.metrics, CHECKS, details), result.details | details
    result.counts["truncated"], result.partial = meter.truncated, selection.partial
    return result


class BiasMeterJob(Job, name="biasmeter"):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    metrics_given = report.METRICS

    rows: TrainingSet
    sampling: SampleConfig
    probing: Metering

    def run(self, workdir: Workdir) -> Result:
        return _run(self.rows, self.probing, self.select(), workdir)
