"""The `subjective_search` job: from labelled data and a file of reviews to a first answer."""

from typing import Any, ClassVar

from pydantic import Field

from fairjax import files
from fairjax.data import registry
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.jobs import config as configs
from fairjax.jobs import runner
from fairjax.jobs.base import READING_KEYS, Job
from fairjax.jobs.index import IndexJob
from fairjax.jobs.search import SearchJob
from fairjax.jobs.workdir import Workdir
from fairjax.report.result import Result
from fairjax.search import heuristics, query
from fairjax.stats.inference import Estimate

_HEADLINES = {"tagger": "f1", "pairing": "accuracy", "similarity": "pearson", "index": "coverage"}


class SearchPipelineJob(Job, name="subjective_search"):
    """Trains the tagger, the pairing and the similarity model, indexes reviews, and answers a query."""

    repeats: ClassVar[bool] = True
    prints: ClassVar[bool] = True

    model: str
    """The encoder that the tagger and the similarity model start from."""
    data: str
    """A table of reviews, with a column for the entity and one for the text."""
    query: str
    """What to look for."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""
    tagger: dict[str, Any] = Field(default_factory=dict)
    """Keys of the tagger preset, as in --config.tagger.data=hotels."""
    pairing: dict[str, Any] = Field(default_factory=dict)
    """Keys of the pairing preset."""
    similarity: dict[str, Any] = Field(default_factory=dict)
    """Keys of the similarity preset."""
    index: dict[str, Any] = Field(default_factory=dict)
    """Keys of the index preset, as in --config.index.attributes=businesses.csv."""

    def metric_names(self) -> tuple[str, ...]:
        return tuple(_HEADLINES.values())

    def _stage(self, name: str, **own: Any) -> Any:
        return configs.stage(name, {"precision": self.precision}, own, getattr(self, name, {}))

    def run(self, workdir: Workdir) -> Result:
        folders = {name: workdir.path.absolute() / "stages" / name for name in _HEADLINES}
        path, models = query.file_of(workdir.path.absolute()), {"extractor": "pairing", "similarity": "similarity"}
        stages = {
            "tagger": self._stage("tagger", model=self.model),
            "pairing": self._stage("pairing", model=str(folders["tagger"])),
            "similarity": self._stage("similarity", model=self.model),
            "index": self._stage(
                "index",
                data=self.data,
                index=str(path),
                **self.model_dump(include=set(READING_KEYS)),
                **{role: str(folders[stage]) for role, stage in models.items()},
            ),
        }
        # What a late stage lacks should not surface after the training.
        indexing: IndexJob = stages["index"]
        indexing.check_reviews()
        registry.resolve(stages["pairing"].data)
        if stages["pairing"].parser:
            heuristics.load_parser(stages["pairing"].parser)
        documents = {}
        for name in ("similarity", "tagger", "pairing", "index"):
            progress.say(f"Stage: {name}.")
            if name == "index" and workdir.overwrite:  # it belongs to the models that were just replaced
                files.remove(path)
            documents[name] = runner.complete(stages[name], folders[name], workdir.overwrite)
        search: SearchJob = self._stage("search", index=str(indexing.index), query=self.query)
        result = search.run(workdir)
        result.metrics = {metric: Estimate(**documents[name]["metrics"][metric]) for name, metric in _HEADLINES.items()}
        result.protocol = " + ".join(document["protocol"] for document in documents.values())
        result.partial = next(filter(None, (document.get("partial") for document in documents.values())), None)
        result.notices += documents["index"]["notices"]
        return result
