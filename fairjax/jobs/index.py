"""The `index` job, and the keys of every job that opens an index."""

import collections
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import registry, reviews
from fairjax.data.selection import Selection
from fairjax.engine import precision
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.jobs.base import Job
from fairjax.jobs.workdir import Workdir
from fairjax.report.result import Listing, Result
from fairjax.search import indexing, query, store, toolkit
from fairjax.search.extractor import written
from fairjax.stats import inference

_EMBEDDER, _THRESHOLD, _SHORTLIST = "sentence-transformers/all-MiniLM-L6-v2", 0.5, 200


class IndexKeys(Job):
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
    def opened(self, location: str | Path) -> Iterator[tuple[store.Store, toolkit.Toolkit]]:
        with contextlib.closing(store.Store(query.file_of(location))) as found:
            given = self.model_dump(include=set(toolkit.ROLES))
            yield (
                found,
                toolkit.load_for(found.path, found.settings["models"], given, precision.resolve(self.precision)),
            )


class IndexJob(IndexKeys, name="index"):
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

    def _reviews(self, selection: Selection) -> Iterator[reviews.Review]:
        found = reviews.read_reviews(self.data, self.column, self.entity_column, self.truncate) if self.data else ()
        return selection.of(found, unit="reviews")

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
        has_text = collections.Counter(bool(one.text) for one in self._reviews(self.select()))
        if not has_text[True]:
            raise InputError(f"{self.data} holds no reviews with text.")
        return has_text.total()

    def run(self, workdir: Workdir) -> Result:
        path, total = query.file_of(self.index or workdir.path), self.check_reviews()
        selection = self.select()
        attributes = reviews.read_attributes(self.attributes, self.entity_column) if self.attributes else {}
        collections.deque(map(indexing.as_phrase, self.tags), 0)
        if not path.exists():
            self._create(path)
        with self.opened(path) as (found, tools):
            for key in ("threshold", "shortlist"):
                if getattr(self, key) not in (None, found.settings[key]):
                    raise InputError(
                        f"{path} was made with {key}={found.settings[key]}. Build a new index to change it."
                    )
            located = self.model_dump(include={"data", "attributes"}, exclude_none=True)
            workdir.begin(
                **tools.provenance, **{role: registry.resolve(name).provenance for role, name in located.items()}
            )
            counts = indexing.add_reviews(found, tools, self._reviews(selection), total)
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
        items = [{"tag": written(tag, negated), "entities": entities} for tag, negated, entities in rows]
        workdir.stage_items(items)
        counts, used = counts | {"items": len(items)}, {"used": tools.similarity.precision}
        result = Result("Subjective index", "sacss", {"coverage": covered}, counts, used, partial=selection.partial)
        result.details["findings"] = {"title": "The index", "lines": [str(path)]}
        result.listings.append(
            Listing("Tags", ["tag", "entities"], [[one["tag"], f"{one['entities']:,}"] for one in items[:100]])
        )
        if counts["skipped"]:
            result.notices.append(f"{counts['skipped']:,} reviews are empty, and were left out.")
        return result
