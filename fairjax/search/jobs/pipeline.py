"""The `subjective_search` job, which runs the other jobs of search in turn."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from fairjax import files
from fairjax.data import registry, reviews
from fairjax.engine import mesh, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.report.result import Result
from fairjax.runs import migrations, runner
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.search import graded_pairs, heuristics, query
from fairjax.search.jobs import asking, index, pairing, similarity, tagger

HEADLINES = {"tagger": "f1", "pairing": "accuracy", "similarity": "pearson", "index": "coverage"}


def _keep_reviews(config: index.IndexConfig, path: Path) -> None:
    """Copies the first reviews' texts for the similarity stage, so that adding reviews later needs no new training."""
    assert config.data
    given = reviews.read_reviews(config.data, config.column, config.entity_column, config.truncate)
    first = itertools.islice(given, min(config.limit or graded_pairs.MOST_REVIEWS, graded_pairs.MOST_REVIEWS))
    if mesh.is_leader():
        files.write_text(path, "".join(json.dumps({"text": review.text}) + "\n" for review in first if review.text))
    mesh.from_leader(0)  # the other hosts wait until it is there


class SearchPipelineJob(Job, name="subjective_search"):
    """Trains the tagger, the pairing and the similarity model, indexes reviews, and answers a query."""

    repeats = True
    prints = True
    metrics_given = tuple(HEADLINES.values())

    model: str
    """The encoder that the tagger and the similarity model start from."""
    data: str
    """A table of reviews, with a column for the entity and one for the text."""
    query: str
    """What to look for."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""
    tagger: dict[str, Any] = Field(default_factory=dict)
    """Keys of the tagger preset, as in --tagger.data=hotels."""
    pairing: dict[str, Any] = Field(default_factory=dict)
    """Keys of the pairing preset."""
    similarity: dict[str, Any] = Field(default_factory=dict)
    """Keys of the similarity preset."""
    index: dict[str, Any] = Field(default_factory=dict)
    """Keys of the index preset, as in --index.attributes=businesses.csv."""

    def _stages(self, folders: dict[str, Path], path: Path, defaults: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        """Builds the stages' jobs, in the order in which they run."""
        models = {"extractor": folders["pairing"], "similarity": folders["similarity"]}
        indexed = self.values("data", *READING_KEYS) | {"index": path}
        stages: dict[str, tuple[type[Job], dict[str, Any]]] = {
            "similarity": (similarity.SimilarityJob, self.values("model")),
            "tagger": (tagger.TaggerJob, self.values("model")),
            "pairing": (pairing.PairingJob, {"model": folders["tagger"]}),
            "index": (index.IndexJob, indexed | models),
        }
        return {
            name: kind.from_preset(
                name, self.values("precision") | given | defaults.get(name, {}) | getattr(self, name)
            )
            for name, (kind, given) in stages.items()
        }

    def run(self, workdir: Workdir) -> Result:
        folders = {name: workdir.path.absolute() / "stages" / name for name in HEADLINES}
        path = query.file_of(workdir.path.absolute())
        kept_reviews = workdir.path.absolute() / "stages" / "reviews.jsonl"
        has_begun = not workdir.overwrite and (folders["similarity"] / "config.yaml").is_file()
        former = migrations.search_stage_defaults(kept_reviews) if has_begun else {}
        stages = self._stages(folders, path, former or {"similarity": {"unlabelled_data": kept_reviews}})
        # Check the later stages' inputs now, so that an error does not wait for the training.
        index.check_reviews(stages["index"].indexing)
        registry.resolve(stages["pairing"].data)
        if stages["pairing"].training.parser:
            heuristics.load_parser(stages["pairing"].training.parser)
        if not mesh.from_leader(has_begun):
            _keep_reviews(stages["index"].indexing, kept_reviews)

        runs = {}
        for name, stage in stages.items():
            progress.say(f"Stage: {name}.")
            if name == "index" and workdir.overwrite:  # it belongs to the models that were just replaced
                files.remove(path)
            runs[name] = runner.run(stage, folders[name], workdir.overwrite)
        asked = {"precision": self.precision, "index": stages["index"].indexing.index, "query": self.query}
        result = asking.SearchJob.from_preset("search", asked).run(workdir)
        result.metrics = {metric: runs[name].metrics[metric] for name, metric in HEADLINES.items()}
        result.protocol = " + ".join(stage.protocol for stage in runs.values())
        result.partial = next(filter(None, (stage.partial for stage in runs.values())), None)
        result.notices += runs["index"].notices
        return result
