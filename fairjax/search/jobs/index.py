"""Adds reviews to an index, and defines the model config of every job that opens one."""

import collections
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import registry, reviews
from fairjax.data.selection import Selection
from fairjax.engine import precision
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.report.result import Listing, Result
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.search import indexing, query, stance_model, toolkit
from fairjax.search.extractor import written
from fairjax.search.store import Store, create
from fairjax.stats import inference

_EMBEDDER, _THRESHOLD, _SHORTLIST = "sentence-transformers/all-MiniLM-L6-v2", 0.5, 200
_JUDGE = "cross-encoder/nli-deberta-v3-xsmall"
_LISTED = 100


class IndexModelsConfig(Settings):
    extractor: str | None = None
    """The workdir or model folder of a `pairing` run, which adds phrases. null: the index's own, if it has one."""
    similarity: str | None = None
    """That of a `similarity` run, for the thesis's ranking. null: the index's own, if it has one."""
    embedder: str | None = None
    """A sentence encoder. null: the index's own, or else all-MiniLM-L6-v2."""
    judge: str | None = None
    """An inference model, or none. null: the index's own, or else nli-deberta-v3-xsmall unless `similarity` is set."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""

    @contextlib.contextmanager
    def opened(self, location: str | Path) -> Iterator[tuple[Store, toolkit.Toolkit]]:
        with contextlib.closing(Store(query.file_of(location))) as store:
            recorded = store.settings["models"]
            resolved = precision.resolve(self.precision)
            yield store, toolkit.load_for(store.path, recorded, dict(self), resolved)


class IndexConfig(Settings):
    data: str | None = None
    """A table of reviews, with a column for the entity and one for the text. null: only upgrade, and learn tags."""
    index: str | None = None
    """The SQLite file, or a folder for it. null: index.sqlite in the workdir."""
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
    """Tags to index now for the thesis's ranking, such as `romantic atmosphere`."""
    frequent_tags: NonNegativeInt = 40
    """Also index this many of the reviews' commonest phrases."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """The similarity above which two tags match. It is fixed when the index is made. null: 0.5."""
    shortlist: PositiveInt | None = None
    """How many phrases nearest to a tag go to the similarity model. It is fixed likewise. null: 200."""


def _reviews(config: IndexConfig, selection: Selection) -> Iterator[reviews.Review]:
    if not config.data:
        return iter(())
    given = reviews.read_reviews(config.data, config.column, config.entity_column, config.truncate)
    return selection.of(given, unit="reviews")


def check_reviews(config: IndexConfig) -> int | None:
    """Validates the reviews and returns their number. Returns None for a stream, which is checked as it is read."""
    if not config.data or registry.resolve(config.data).is_stream:
        return None
    has_text = collections.Counter(bool(review.text) for review in _reviews(config, Selection(config.limit)))
    if not has_text[True]:
        raise InputError(f"{config.data} holds no reviews with text.")
    return has_text.total()


def _create(path: Path, models: IndexModelsConfig, config: IndexConfig) -> None:
    if not config.data:
        raise InputError(f"A new index needs `data`, and {path} does not exist yet.")
    if (models.similarity or config.tags) and not (models.similarity and models.extractor):
        raise InputError(
            "`similarity` and `tags` serve the thesis's ranking, which needs `extractor` and `similarity`."
        )
    usual = {"embedder": _EMBEDDER, "judge": None if models.similarity else _JUDGE}
    chosen = {role: getattr(models, role) or usual.get(role) for role in toolkit.ROLES}
    names = {role: name for role, name in chosen.items() if name and name != "none"}
    fixed = {"threshold": config.threshold or _THRESHOLD, "shortlist": config.shortlist or _SHORTLIST}
    create(path, fixed | {"models": toolkit.load(names, "float32").recorded(path)})


def _listed(store: Store, tools: toolkit.Toolkit) -> tuple[str, list[dict[str, Any]]]:
    """Returns a title and rows that list the index's tags or, if it has none, its entities."""
    if tools.similarity is None:
        entities = store.rows("SELECT name, reviews FROM entities ORDER BY reviews DESC, id")
        return "Entities", [{"entity": name, "reviews": count} for name, count in entities]
    tags = store.rows(
        "SELECT text, negated, count(entity) FROM tags LEFT JOIN degrees ON tag = id GROUP BY id ORDER BY 3 DESC"
    )
    return "Tags", [{"tag": written(tag, negated), "entities": entities} for tag, negated, entities in tags]


def _result(store: Store, tools: toolkit.Toolkit, counts: dict[str, int], workdir: Workdir) -> Result:
    tables = "entities", "reviews", "passages", "mentions"
    counts |= {name: store.value(f"SELECT count(*) FROM {name}") for name in tables}
    with_opinion = "count(DISTINCT review) FROM mentions" if tools.extractor else "total(opinionated) FROM blocks"
    metrics = {"coverage": inference.proportion(int(store.value(f"SELECT {with_opinion}")), counts["reviews"])}
    title, items = _listed(store, tools)
    workdir.stage_items(items)
    protocol = "sacss" if tools.extractor else "clause-stances"
    result = Result("Subjective index", protocol, metrics, counts | {"items": len(items)}, {"used": tools.precision})
    rows = [[name, f"{count:,}"] for name, count in map(dict.values, items[:_LISTED])]
    if items:
        result.listings.append(Listing(title, list(items[0]), rows))
    if counts["skipped"]:
        result.notices.append(f"{counts['skipped']:,} reviews are empty, and were left out.")
    return result


class IndexJob(Job, name="index"):
    """Adds reviews to an index, which it creates or upgrades if need be."""

    repeats = True  # the index changes between runs
    metrics_given = ("coverage",)

    models: IndexModelsConfig
    indexing: IndexConfig

    def run(self, workdir: Workdir) -> Result:
        models, config = self.models, self.indexing
        path = query.file_of(config.index or workdir.path)
        total = check_reviews(config)
        selection = Selection(config.limit)
        attributes = reviews.read_attributes(config.attributes, config.entity_column) if config.attributes else {}
        for tag in config.tags:
            indexing.as_phrase(tag)  # which refuses a bad one
        stance_model.reader()  # an upgrade drops the old passages, so first be sure that new ones can be made
        if not path.exists():
            _create(path, models, config)
        with models.opened(path) as (store, tools):
            for key in ("threshold", "shortlist"):
                if getattr(config, key) not in (None, store.settings[key]):
                    raise InputError(
                        f"{path} was made with {key}={store.settings[key]}. Build a new index to change it."
                    )
            if config.tags:
                tools.trained("`tags`")
            workdir.begin(**tools.provenance, **self.provenance("data", "attributes"))

            counts = indexing.add_reviews(store, tools, _reviews(config, selection), total)
            indexing.set_attributes(store, attributes)
            if tools.similarity:
                indexing.add_tags(store, tools, config.tags, config.frequent_tags)
                counts |= indexing.update_degrees(store, tools)
            result = _result(store, tools, counts, workdir)
        result.details["findings"] = {"title": "The index", "lines": [str(path)]}
        result.partial = selection.partial
        return result
