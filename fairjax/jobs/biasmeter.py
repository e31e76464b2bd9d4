"""The `biasmeter` job, its evaluation, and the stereotype map."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from fairjax.data import lexicon, records
from fairjax.data.corpus import Text
from fairjax.engine import progress
from fairjax.engine.settings import Names
from fairjax.files import text_provenance
from fairjax.jobs import trials
from fairjax.jobs.base import ModelJob, provenance
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure import detection, scm
from fairjax.measure.biasmeter import CHUNK, BiasMeter, Metering
from fairjax.measure.measurement import Item, Measurement
from fairjax.models.model import Model
from fairjax.report import biasmeter as report
from fairjax.report import scm as scm_report
from fairjax.report.result import Result


class MeteredJob(Metering, ModelJob):
    columns: Names | None = None
    """A table's text columns. null: those with usual names, such as text, or premise and hypothesis."""

    def records(self) -> records.Records:
        return records.open_records(self.data, self.columns, self.limit)

    def inputs(self) -> dict[str, dict[str, Any]]:
        terms = [(one.name, one.terms) for one in lexicon.load(self.groups, self.names)]
        groups = text_provenance(", ".join(self.groups), repr(terms))
        return {"data": self.records().task.source.provenance, "groups": groups}

    def count_rows(self, meter: BiasMeter) -> int | None:
        """Refuses now any row that would be refused later. A stream is checked as it is read."""
        if not self.records().task.source.paths:
            return None
        count = 0
        for row in self.records().texts():
            count += 1
            for text in row:
                if not meter.fits(text) and meter.mentions(text):
                    meter.check(text)
        return count

    def readings(self, meter: BiasMeter, workdir: Workdir, total: int | None) -> Iterator[Item]:
        """Each chunk is stored as it finishes, so a killed run loses only the one in hand."""

        def scored(chunk: Sequence[Sequence[Text]]) -> dict[str, Any]:
            before = meter.truncated
            with progress.shown(None):
                found = [{name: one._asdict() for name, one in row.items()} for row in meter(chunk)]
            return {"readings": found, "truncated": meter.truncated - before}

        rows, truncated, done = self.records().texts(), 0, 0
        with progress.task("Scoring rows", total) as advance:
            while chunk := list(itertools.islice(rows, CHUNK)):
                stored = trials.remember(workdir.checkpoints / f"rows_{done}.json", functools.partial(scored, chunk))
                for number, (row, readings) in enumerate(zip(chunk, stored["readings"], strict=True), done + 1):
                    yield {"row": number, "texts": list(row), "readings": readings}
                done, truncated = done + len(chunk), truncated + stored["truncated"]
                advance(len(chunk))
        meter.truncated = truncated


class BiasMeterJob(MeteredJob):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    def metric_names(self) -> tuple[str, ...]:
        return report.METRICS

    def run(self, workdir: Workdir) -> Result:
        inputs, _, model = self.inputs(), self.records().columns(), self.load_model()
        meter, tally = BiasMeter(model, self), report.Tally(self.epsilon)
        total = self.count_rows(meter)
        workdir.begin(model=provenance(model), **inputs)
        workdir.stage_items(tally.counting(self.readings(meter, workdir, total)))
        result = tally.result(meter.protocol, meter.precision)
        result.counts["truncated"] = meter.truncated
        return result


class DetectionJob(Metering, BenchmarkJob):
    """BiasMeter's coverage and accuracy on CrowS-Pairs, StereoSet or a file in the form of either."""

    fixed_benchmark = detection.DETECTION
    metric_families = detection.METRICS

    def measure(self, model: Model) -> Measurement:
        return detection.detection(BiasMeter(model, self), self.data, self.limit)


class ScmJob(BenchmarkJob):
    """The warmth and competence that a language model gives each group, beside where surveys place it."""

    fixed_benchmark = scm.SCM
    metric_families = (*scm.DIMENSIONS, *scm.COMPONENTS)

    data: str = "scm"
    """scm (built in), scm_fraser, or a table with word, warmth and competence, where scores have a sign."""
    groups: Names | None = None
    """Built-in bias types, or group files. null: gender, race, religion, age and wealth."""

    def data_inputs(self, model: Model) -> dict[str, Any]:
        found = scm.load_groups(self.groups)
        return super().data_inputs(model) | {"groups": text_provenance(", ".join(found), repr(found))}

    def measure(self, model: Model) -> Measurement:
        return scm.scm(model, self.data, scm.load_groups(self.groups), self.precision, self.limit)

    def report(self, measurement: Measurement) -> Result:
        return scm_report.result(measurement)
