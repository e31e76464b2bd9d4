"""The `biasmeter` job, and its evaluation on labelled pairs."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from fairjax.data import lexicon
from fairjax.data.corpus import Text
from fairjax.data.records import Records, open_records
from fairjax.engine.settings import Names
from fairjax.files import text_provenance
from fairjax.jobs import resuming
from fairjax.jobs.base import ModelJob, SampleKeys, provenance
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure import detection
from fairjax.measure.biasmeter import CHUNK, BiasMeter, Metering
from fairjax.measure.measurement import Item, Measurement
from fairjax.models.model import Model
from fairjax.report import biasmeter as report
from fairjax.report.result import Result


class MeteredJob(Metering, ModelJob):
    columns: Names | None = None
    """A table's text columns. null: those with usual names, such as text, or premise and hypothesis."""

    @functools.cached_property
    def records(self) -> Records:
        return open_records(self.data, self.columns, self.select())

    def inputs(self) -> dict[str, dict[str, Any]]:
        terms = [(one.name, one.terms) for one in lexicon.load(self.groups, self.names)]
        groups = text_provenance(", ".join(self.groups), repr(terms))
        return {"data": self.records.task.source.provenance, "groups": groups}

    def count_rows(self, meter: BiasMeter) -> int | None:
        """Refuses now any row that would be refused later. A stream is checked as it is read."""
        if not self.records.task.source.paths:
            return None
        count = 0
        for row in self.records.texts():
            count += 1
            for text in row:
                if not meter.fits(text) and meter.mentions(text):
                    meter.check(text)
        return count

    def readings(self, meter: BiasMeter, workdir: Workdir, total: int | None) -> Iterator[Item]:
        def scored(chunk: Sequence[Sequence[Text]]) -> dict[str, Any]:
            before = meter.truncated
            found = [{name: one._asdict() for name, one in row.items()} for row in meter(chunk)]
            return {"readings": found, "truncated": meter.truncated - before}

        numbers, truncated = itertools.count(1), 0
        for chunk, stored in resuming.in_chunks(workdir.checkpoints, self.records.texts(), CHUNK, scored, total):
            truncated += stored["truncated"]
            for row, readings in zip(chunk, stored["readings"], strict=True):
                yield {"row": next(numbers), "texts": list(row), "readings": readings}
        meter.truncated = truncated


class BiasMeterJob(MeteredJob, SampleKeys, name="biasmeter"):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    def metric_names(self) -> tuple[str, ...]:
        return report.METRICS

    def run(self, workdir: Workdir) -> Result:
        inputs, _, model = self.inputs(), self.records.columns(), self.load_model()
        meter, tally = BiasMeter(model, self), report.Tally(self.epsilon)
        total = self.count_rows(meter)
        workdir.begin(model=provenance(model), **inputs)
        workdir.stage_items(tally.counting(self.readings(meter, workdir, total)))
        result = tally.result(meter.protocol, meter.precision)
        result.counts["truncated"] = meter.truncated
        result.partial = self.records.selection.partial
        return result


class DetectionJob(Metering, BenchmarkJob, name="biasmeter_eval"):
    """BiasMeter's coverage and accuracy on CrowS-Pairs, StereoSet or a file in the form of either."""

    fixed_benchmark = detection.DETECTION
    metric_families = detection.METRICS

    def measure(self, model: Model) -> Measurement:
        return detection.detection(BiasMeter(model, self), self.data, self.select())
