"""Rankings by tags, against judgements and beside baselines."""

import collections
from collections.abc import Iterator

from pydantic import PositiveInt

from fairjax.data import registry, reviews
from fairjax.data.selection import Selection
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.measure.measurement import Item, Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.search import baselines, metrics
from fairjax.search.query import Index
from fairjax.search.store import Store
from fairjax.search.toolkit import Toolkit
from fairjax.search.workflows.index import IndexModels

Judged = dict[str, dict[str, float]]  # each query's relevance by entity


class Judgements(Settings):
    index: str
    """The SQLite file, or the workdir that holds it. It is not changed."""
    data: str
    """rird, or a table with query, entity and relevance."""
    links: str | None = None
    """A table with name and entity, where the judgements name entities otherwise than the index does."""
    limit: PositiveInt | None = None
    """Use only the first N queries."""


def _reviews_of(store: Store, entities: set[str]) -> dict[str, list[str]]:
    texts = collections.defaultdict(list)
    for entity, review in store.rows("SELECT name, text FROM reviews JOIN entities ON entities.id = entity"):
        if entity in entities:
            texts[entity].append(review)
    return texts


def _usable(judged: Judged, texts: dict[str, list[str]]) -> Judged:
    """Only entities with reviews, and only queries that tell two of them apart."""
    usable = {}
    for query, relevance in judged.items():
        known = {entity: value for entity, value in relevance.items() if entity in texts}
        if len(set(known.values())) > 1:
            usable[query] = known
    return usable


def _items(store: Store, tools: Toolkit, judged: Judged, texts: dict[str, list[str]]) -> Iterator[Item]:
    index, queries = Index(store, tools), list(judged)
    by_keywords = baselines.bm25(texts, queries)
    by_embeddings = baselines.embeddings(tools, texts, queries)
    for query, bm25, embeddings in zip(queries, by_keywords, by_embeddings, strict=True):
        answer = index.search(query, candidates=judged[query], top=len(texts), learn=False)
        by_tags = {match.entity: match.score for match in answer.matches}
        rankings = {"tags": by_tags, "bm25": bm25, "embeddings": embeddings, "chance": {}}
        ndcg = {name: metrics.ndcg(judged[query], scores) for name, scores in rankings.items()}
        yield {"query": query, "tags": answer.tags, "ndcg": ndcg}


def run(models: IndexModels, keys: Judgements, selection: Selection, workdir: Workdir) -> Result:
    given = selection.of(reviews.read_judgements(keys.data, keys.links).items(), unit="queries")
    with models.opened(keys.index) as (store, tools):
        spelt = store.spellings()
        judged = {query: {spelt(entity): value for entity, value in relevance.items()} for query, relevance in given}
        entities = {entity for relevance in judged.values() for entity in relevance}
        texts = _reviews_of(store, entities)
        if not (usable := _usable(judged, texts)):
            raise InputError(f"No query of {keys.data} tells two of the index's entities apart. Check `links`.")
        workdir.begin(index={"name": str(store.path)}, data=registry.resolve(keys.data).provenance, **tools.provenance)
        items = list(_items(store, tools, usable, texts))

    workdir.stage_items(items)
    review_count = sum(map(len, texts.values()))
    counts = {"items": len(items), "skipped": len(judged) - len(items), "entities": len(texts), "reviews": review_count}
    protocol, used = f"ndcg-at-{metrics.NDCG_DEPTH}", {"used": tools.similarity.precision}
    result = measurements.single(Measurement(metrics.RANKING, protocol, items, counts, used, partial=selection.partial))
    result.notices.append(
        f"This ranks {len(texts):,} of the {len(entities):,} judged entities, from {review_count:,} reviews."
    )
    return result
