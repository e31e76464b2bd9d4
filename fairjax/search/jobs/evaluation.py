"""Evaluates an index's rankings against relevance judgements, and compares them with baselines."""

import collections

import numpy as np
from pydantic import PositiveInt

from fairjax.data import reviews
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.search import baselines, metrics
from fairjax.search.jobs.index import IndexModelsConfig
from fairjax.search.query import Index, Ranking
from fairjax.search.store import Store
from fairjax.search.toolkit import Toolkit

Judged = dict[str, dict[str, float]]  # each query's relevance by entity


def _reviews_of(store: Store, entities: set[str]) -> dict[str, list[str]]:
    texts = collections.defaultdict(list)
    for entity, review in store.rows("SELECT name, text FROM reviews JOIN entities ON entities.id = entity"):
        if entity in entities:
            texts[entity].append(review)
    return texts


def _usable(judged: Judged, texts: dict[str, list[str]]) -> Judged:
    """Keeps the entities that have reviews, and the queries whose judgements differ between two of them."""
    usable = {}
    for query, relevance in judged.items():
        known = {entity: value for entity, value in relevance.items() if entity in texts}
        if len(set(known.values())) > 1:
            usable[query] = known
    return usable


def _items(index: Index, tools: Toolkit, judged: Judged, texts: dict[str, list[str]]) -> list[Item]:
    queries, items, scores = list(judged), [], []
    most_reviews = {entity: float(len(of_entity)) for entity, of_entity in texts.items()}
    by_baselines = zip(
        queries, baselines.bm25(texts, queries), baselines.embeddings(tools, texts, queries), strict=True
    )
    numbers: dict[frozenset[tuple[str, float]], int] = {}
    with progress.task("Searching", len(queries)) as advance:
        for query, bm25, embeddings in by_baselines:
            relevance = judged[query]
            answer = index.search(query, candidates=relevance, top=len(texts), learn=False)
            scores.append({match.entity: match.score for match in answer.matches})
            rankings = {"tags": scores[-1], "bm25": bm25, "embeddings": embeddings}
            rankings |= {"most_reviews": most_reviews, "chance": {}}
            item: Item = {"query": query, "tags": answer.tags}
            item["judgement"] = numbers.setdefault(frozenset(relevance.items()), len(numbers))
            item["ndcg"] = {name: metrics.ndcg(relevance, ranked) for name, ranked in rankings.items()}
            if np.count_nonzero(list(relevance.values())) == 1:
                item["first"] = {name: metrics.first_is_right(relevance, ranked) for name, ranked in rankings.items()}
            items.append(item)
            advance(1)
    single = [number for number, item in enumerate(items) if len(item["tags"]) == 1]
    leads = metrics.own_ranking_leads([judged[queries[n]] for n in single], [scores[n] for n in single])
    for number, by_entity in zip(single, leads, strict=False):
        items[number]["own_ranking_lead"] = by_entity
    return items


class SearchEvaluationJob(Job, name="search_eval"):
    """NDCG of subjective search on judged queries, beside BM25, embeddings, most reviews first and chance."""

    repeats = True
    metrics_given = (
        *("coverage", "ndcg", "ndcg_lead", "ndcg_with_tags", "ndcg_with_tags_lead"),
        *("accuracy", "accuracy_lead", "own_ranking_lead"),
    )

    models: IndexModelsConfig
    sampling: SampleConfig
    index: str
    """The SQLite file, or the workdir that holds it. It is not changed."""
    data: str
    """Registered judgements, such as rird; or a table with query, entity and relevance."""
    links: str | None = None
    """A table with name and entity, where the judgements name entities otherwise than the index does."""
    queries: str | None = None
    """A table with query_id and query, where the judgements hold only the id."""
    ranking: Ranking | None = None
    """evidence, or thesis for an index with trained models. null: evidence, unless the index is of format 1."""
    limit: PositiveInt | None = None
    """Use only the first N queries."""

    def run(self, workdir: Workdir) -> Result:
        selection = self.select()
        given = selection.of(reviews.read_judgements(self.data, self.links, self.queries).items(), unit="queries")
        with self.models.opened(self.index) as (store, tools):
            index = Index(store, tools, self.ranking)
            find = store.spellings().find
            judged = {query: {find(name) or name: value for name, value in by_name.items()} for query, by_name in given}
            entities = {entity for relevance in judged.values() for entity in relevance}
            texts = _reviews_of(store, entities)
            if not (usable := _usable(judged, texts)):
                raise InputError(f"No query of {self.data} tells two of the index's entities apart. Check `links`.")
            workdir.begin(index={"name": str(store.path)}, **self.provenance("data"), **tools.provenance)
            items = _items(index, tools, usable, texts)

        workdir.stage_items(items)
        review_count = sum(map(len, texts.values()))
        counts = {
            "items": len(items),
            "skipped": len(judged) - len(items),
            "entities": len(texts),
            "reviews": review_count,
        }
        protocol, used = f"ndcg-at-{metrics.NDCG_DEPTH}", {"used": tools.precision}
        result = measurements.single(
            Measurement(metrics.RANKING, protocol, items, counts, used, partial=selection.partial)
        )
        ranked = f"{len(texts):,} of the {len(entities):,} judged entities, from {review_count:,} reviews"
        result.notices.append(f"The {index.ranking} ranking orders {ranked}.")
        return result
