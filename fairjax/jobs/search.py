"""The jobs of subjective search."""

from pathlib import Path
from typing import Any

from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.search.extractor import load_extractor
from fairjax.search.pairing import PairingConfig
from fairjax.search.similarity import SimilarityConfig, load_similarity
from fairjax.search.tagger import TaggerConfig, load_tagger
from fairjax.search.workflows import asking, evaluation, index, similarity, tagger
from fairjax.search.workflows import pairing as pairing_workflow


class TaggerJob(Job, name="tagger"):
    """Trains an encoder, a BiLSTM and a CRF to mark spans such as aspects and opinions."""

    metrics_given = "f1", "precision", "recall", "f1_change"

    sentences: tagger.TaggerDataConfig
    training: TaggerConfig

    def trained(self, workdir: Path) -> Any:
        return load_tagger(workdir)

    def run(self, workdir: Workdir) -> Result:
        return tagger.run(self.sentences, self.training, workdir)


class PairingJob(Job, name="pairing"):
    """Learns which opinion goes with which aspect from heuristics, and saves the extractor of tags."""

    metrics_given = "accuracy", "f1", "precision", "recall"

    pairing: PairingConfig
    labelled: pairing_workflow.PairingDataConfig

    def trained(self, workdir: Path) -> Any:
        return load_extractor(workdir)

    def run(self, workdir: Workdir) -> Result:
        return pairing_workflow.run(self.labelled, self.pairing, workdir)


class SimilarityJob(Job, name="similarity"):
    """Trains a model of whether two subjective tags say the same, on pairs generated from seed concepts."""

    metrics_given = "pearson", "spearman", "absolute_error", "development_accuracy"

    seeds: similarity.SimilarityDataConfig
    training: SimilarityConfig

    def trained(self, workdir: Path) -> Any:
        return load_similarity(workdir)

    def run(self, workdir: Workdir) -> Result:
        return similarity.run(self.seeds, self.training, workdir)


class IndexJob(Job, name="index"):
    """Adds reviews to an index, which it creates or upgrades if need be."""

    repeats = True  # the index changes between runs
    metrics_given = ("coverage",)

    models: index.IndexModelsConfig
    indexing: index.IndexConfig

    def run(self, workdir: Workdir) -> Result:
        return index.run(self.models, self.indexing, workdir)


class SearchJob(Job, name="search"):
    """Finds the entities whose reviews say what a query asks for, with the sentences that show it."""

    repeats = True
    prints = True

    models: index.IndexModelsConfig
    question: asking.QueryConfig

    def run(self, workdir: Workdir) -> Result:
        return asking.run(self.models, self.question, workdir)


class SearchEvaluationJob(Job, name="search_eval"):
    """NDCG of subjective search on judged queries, beside BM25, embeddings, most reviews first and chance."""

    repeats = True
    metrics_given = (
        *("coverage", "ndcg", "ndcg_lead", "ndcg_with_tags", "ndcg_with_tags_lead"),
        *("accuracy", "accuracy_lead", "own_ranking_lead"),
    )

    models: index.IndexModelsConfig
    sampling: SampleConfig
    judgements: evaluation.SearchEvalConfig

    def run(self, workdir: Workdir) -> Result:
        return evaluation.run(self.models, self.judgements, self.select(), workdir)
