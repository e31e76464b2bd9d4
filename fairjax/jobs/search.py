"""The jobs on a subjective index: build or extend it, query it, and evaluate it."""

import collections
import contextlib
import itertools
import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import registry, reviews, text
from fairjax.engine import precision, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.jobs.base import Job
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements
from fairjax.report import search as report
from fairjax.report.result import Listing, Result
from fairjax.search import baselines, indexing, query, store, toolkit
from fairjax.search.query import Answer, Index
from fairjax.stats import inference

_EMBEDDER, _THRESHOLD, _SHORTLIST = "sentence-transformers/all-MiniLM-L6-v2", 0.5, 200
_PROMPT_HELP = (
    "Type a query, with NAME=VALUE to filter. Open with + to add to the last one, or - to drop a tag or filter. "
    "An empty line ends."
)


class _IndexJob(Job):
    repeats: ClassVar[bool] = True  # the index changes between runs

    extractor: str | None = None
    """The workdir or model folder of a `pairing` run. null: the one that the index was built with."""
    similarity: str | None = None
    """That of a `similarity` run. null: the one that the index was built with."""
    embedder: str | None = None
    """A sentence encoder, which shortlists phrases. null: the index's own, or else all-MiniLM-L6-v2."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""

    @contextlib.contextmanager
    def _opened(self, location: str | Path) -> Iterator[tuple[store.Store, toolkit.Toolkit]]:
        with contextlib.closing(store.Store(query.file_of(location))) as found:
            given = self.model_dump(include=set(toolkit.ROLES))
            yield (
                found,
                toolkit.load_for(found.path, found.settings["models"], given, precision.resolve(self.precision)),
            )


class IndexJob(_IndexJob):
    """Adds reviews to an index, which it creates if need be, and learns the tags that queries have asked for."""

    data: str | None = None
    """A table of reviews, with a column for the entity and one for the text. null: only learn tags."""
    index: str | None = None
    """The SQLite file. null: index.sqlite in the workdir."""
    column: str | None = None
    """The reviews' text column. Not needed when it is obvious."""
    entity_column: str | None = None
    """The column that names the entity. Not needed when it has a usual name, such as entity or business_id."""
    attributes: str | None = None
    """A table with a row for each entity, whose other columns queries can filter by."""
    limit: PositiveInt | None = None
    """Use only the first N reviews."""
    truncate: bool = False
    """Cut and count reviews of over 100,000 characters, instead of refusing them."""
    tags: Names = ()
    """Tags to index now, such as `romantic atmosphere`."""
    frequent_tags: NonNegativeInt = 40
    """Also index this many of the reviews' commonest phrases."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """The similarity above which two tags match. It is fixed when the index is made. null: 0.5."""
    shortlist: PositiveInt | None = None
    """How many phrases nearest to a tag go to the similarity model. It is fixed likewise. null: 200."""

    def metric_names(self) -> tuple[str, ...]:
        return ("coverage",)

    def _reviews(self) -> Iterator[reviews.Review]:
        found = reviews.read_reviews(self.data, self.column, self.entity_column, self.truncate) if self.data else ()
        return itertools.islice(found, self.limit)

    def _create(self, path: Path) -> None:
        if not (self.data and self.extractor and self.similarity):
            raise InputError(f"A new index needs `data`, `extractor` and `similarity`, and {path} does not exist yet.")
        names = {"extractor": self.extractor, "similarity": self.similarity, "embedder": self.embedder or _EMBEDDER}
        fixed = {"threshold": self.threshold or _THRESHOLD, "shortlist": self.shortlist or _SHORTLIST}
        store.create(path, fixed | {"models": toolkit.load(names, "float32").recorded(path)})

    def check_reviews(self) -> int | None:
        """Their number. A stream is checked as it is read."""
        if not (self.data and registry.resolve(self.data).paths):
            return None
        written = collections.Counter(bool(one.text) for one in self._reviews())
        if not written[True]:
            raise InputError(f"{self.data} holds no reviews with text.")
        return written.total()

    def run(self, workdir: Workdir) -> Result:
        path, total = query.file_of(self.index or workdir.path), self.check_reviews()
        attributes = reviews.read_attributes(self.attributes, self.entity_column) if self.attributes else {}
        collections.deque(map(indexing.as_phrase, self.tags), 0)
        if not path.exists():
            self._create(path)
        with self._opened(path) as (found, tools):
            for key in ("threshold", "shortlist"):
                if getattr(self, key) not in (None, found.settings[key]):
                    raise InputError(
                        f"{path} was made with {key}={found.settings[key]}. Build a new index to change it."
                    )
            located = self.model_dump(include={"data", "attributes"}, exclude_none=True)
            workdir.begin(
                **tools.provenance, **{role: registry.resolve(name).provenance for role, name in located.items()}
            )
            counts = indexing.add_reviews(found, tools, self._reviews(), total)
            indexing.set_attributes(found, attributes)
            indexing.add_tags(found, tools, self.tags, self.frequent_tags)
            counts |= indexing.update_degrees(found, tools)
            counts |= {
                name: found.value(f"SELECT count(*) FROM {name}") for name in ("entities", "reviews", "mentions")
            }
            covered = inference.proportion(
                found.value("SELECT count(DISTINCT review) FROM mentions"), counts["reviews"]
            )
            rows = found.rows(
                "SELECT text, negated, count(entity) FROM tags LEFT JOIN degrees ON tag = id "
                "GROUP BY id ORDER BY 3 DESC"
            )
        items = [{"tag": "not " * negated + tag, "entities": entities} for tag, negated, entities in rows]
        workdir.stage_items(items)
        counts, used = counts | {"items": len(items)}, {"used": tools.similarity.precision}
        result = Result("Subjective index", "sacss", {"coverage": covered}, counts, used)
        result.details["findings"] = {"title": "The index", "lines": [str(path)]}
        result.listings.append(
            Listing("Tags", ["tag", "entities"], [[one["tag"], f"{one['entities']:,}"] for one in items[:100]])
        )
        if counts["skipped"]:
            result.notices.append(f"{counts['skipped']:,} reviews are empty, and were left out.")
        return result


class SearchJob(_IndexJob):
    """Finds the entities whose reviews say what a query asks for, with the sentences that show it."""

    prints: ClassVar[bool] = True

    index: str
    """The SQLite file, or the workdir that holds it."""
    query: str | None = None
    """What to look for. null: read queries at a prompt, or from standard input."""
    filters: dict[str, Any] = Field(default_factory=dict)
    """Objective attributes, as in --config.filters.city=Toronto or --config.filters.stars='>=4'."""
    candidates: str | None = None
    """A file with an entity on each line. No others are considered."""
    top: PositiveInt = 5
    """How many entities to show."""
    format: Literal["text", "json"] = "text"
    """text, or json for one object a query."""
    learn: bool = True
    """Have the next indexing add the tags that the index lacks."""

    def metric_names(self) -> tuple[str, ...]:
        return ()

    def _lines(self) -> Iterator[str]:
        progress.say(_PROMPT_HELP)
        while True:
            print("> " * sys.stdin.isatty(), end="", file=sys.stderr, flush=True)
            if not (line := sys.stdin.readline().strip()):
                return
            yield line

    def _conversation(self, index: Index, options: dict[str, Any]) -> Iterator[tuple[str, Answer]]:
        tags: list[str] = []
        filters = self.filters
        for line in self._lines():
            refines, said = line[0] in "+-", line.lstrip("+- ")
            try:
                words = shlex.split(said.replace("'", "’"))
                given = dict(word.split("=", 1) for word in words if "=" in word)
                said = " ".join(word for word in words if "=" not in word)
                kept = [tag for tag in tags if line[0] == "+" or said.lower() not in tag] if refines else []
                tried = {
                    k: v for k, v in (filters if refines else self.filters).items() if line[0] != "-" or k != said
                } | given
                answer = index.search("" if line[0] == "-" else said, tags=kept, filters=tried, **options)
            except ValueError as error:  # a slip should not end the conversation
                yield line, Answer(tags, [], [str(error)])
                continue
            tags, filters = answer.tags, tried
            yield line, answer

    def run(self, workdir: Workdir) -> Result:
        listed = [line for _, line in text.lines(Path(self.candidates).expanduser())] if self.candidates else None
        options: dict[str, Any] = {"candidates": listed, "top": self.top, "learn": self.learn}
        answers = []
        with self._opened(self.index) as (found, tools):
            workdir.begin(index={"name": str(found.path)}, **tools.provenance)
            index = Index(found, tools)
            if self.query is None:
                asked = self._conversation(index, options)
            else:
                asked = iter([(self.query, index.search(self.query, filters=self.filters, **options))])
            for line, answer in asked:
                answers.append((line, answer))
                print(json.dumps(answer.as_json()) if self.format == "json" else report.as_text(answer), flush=True)
        workdir.stage_items({"query": line} | answer.as_json() for line, answer in answers)
        result = Result("Subjective search", "sacss", {}, {"items": len(answers)}, {"used": tools.similarity.precision})
        result.listings += (report.listing(*pair) for pair in answers)
        result.notices += (note for _, answer in answers for note in answer.notes)
        return result


class SearchEvaluationJob(_IndexJob):
    """NDCG of subjective search on judged queries, beside BM25, plain embedding search and chance."""

    index: str
    """The SQLite file, or the workdir that holds it. It is not changed."""
    data: str
    """rird, or a table with query, entity and relevance."""
    links: str | None = None
    """A table with name and entity, where the judgements name entities otherwise than the index does."""
    limit: PositiveInt | None = None
    """Use only the first N queries."""

    def metric_names(self) -> tuple[str, ...]:
        return "coverage", "ndcg", "ndcg_lead", "ndcg_with_tags", "ndcg_with_tags_lead"

    def run(self, workdir: Workdir) -> Result:
        judged = dict(itertools.islice(reviews.read_judgements(self.data, self.links).items(), self.limit))
        with self._opened(self.index) as (found, tools):
            wanted, texts = {entity for own in judged.values() for entity in own}, collections.defaultdict(list)
            for entity, review in found.rows("SELECT name, text FROM reviews JOIN entities ON entities.id = entity"):
                if entity in wanted:
                    texts[entity].append(review)
            within = {asked: {e: value for e, value in own.items() if e in texts} for asked, own in judged.items()}
            if not (usable := {asked: own for asked, own in within.items() if len(set(own.values())) > 1}):
                raise InputError(f"No query of {self.data} tells two of the index's entities apart. Check `links`.")
            workdir.begin(
                index={"name": str(found.path)}, data=registry.resolve(self.data).provenance, **tools.provenance
            )
            index, queries, items = Index(found, tools), list(usable), []
            rankings = zip(
                queries, baselines.bm25(texts, queries), baselines.embeddings(tools, texts, queries), strict=True
            )
            for asked, bm25, embeddings in rankings:
                answer = index.search(asked, candidates=usable[asked], top=len(texts), learn=False)
                own = {
                    "tags": {one.entity: one.score for one in answer.matches},
                    "bm25": bm25,
                    "embeddings": embeddings,
                    "chance": {},
                }
                items.append(
                    {
                        "query": asked,
                        "tags": answer.tags,
                        "ndcg": {k: extraction.ndcg(usable[asked], v) for k, v in own.items()},
                    }
                )
        workdir.stage_items(items)
        counts = {"items": len(items), "skipped": len(judged) - len(items), "entities": len(texts)}
        counts["reviews"] = sum(map(len, texts.values()))
        used = {"used": tools.similarity.precision}
        result = measurements.single(
            Measurement(extraction.RANKING, f"ndcg-at-{extraction.NDCG_DEPTH}", items, counts, used)
        )
        result.notices.append(
            f"This ranks {len(texts):,} of the {len(wanted):,} judged entities, from {counts['reviews']:,} reviews."
        )
        return result
