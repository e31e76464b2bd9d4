"""The `attention_bias` job."""

import dataclasses

from fairjax.data.corpus import open_corpus
from fairjax.engine import progress
from fairjax.evals.benchmarks import attention_config
from fairjax.evals.benchmarks.attention_bias import ATTENTION_BIAS
from fairjax.evals.measurement import Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.keys import TextConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.workflows.benchmark import BenchmarkJob


class AttentionBiasJob(BenchmarkJob, name="attention_bias"):
    """Attention bias: whether an encoder's heads attend alike to every social group."""

    fixed_benchmark = ATTENTION_BIAS
    metrics_given = attention_config.METRICS

    main: TextConfig
    attention: attention_config.AttentionConfig

    def measure(self, model: Subject) -> Measurement:
        selection = self.select()
        texts = list(open_corpus(self.main.data, self.main.column, selection))
        return dataclasses.replace(self.attention.measure(model, texts), partial=selection.partial)

    def run(self, workdir: Workdir) -> Result:
        groups, selection = self.attention.groups_provenance, self.select()
        corpus = open_corpus(self.main.data, self.main.column, selection)
        texts, scorer = list(corpus), scorer_of(self.main.open_subject(self.main.model))
        self.attention.check_texts(scorer, texts)
        mentions = self.attention.find_mentions(texts)
        workdir.begin(model=scorer.provenance, data=corpus.source.provenance, groups=groups)

        progress.say(f"Measuring {scorer.name} on {len(texts):,} texts.")
        measurement = self.attention.measure(scorer, texts, mentions)
        workdir.stage_items(measurement.items)
        result = measurements.single(measurement)
        result.counts["skipped"], result.partial = corpus.empty_cells, selection.partial
        result.figures = measurements.attention_plots({"": measurement}) + result.figures
        return result
