"""The `search_eval` job: rankings by tags, against judgements and beside baselines."""

import collections

from pydantic import PositiveInt

from fairjax.data import registry, reviews
from fairjax.errors import InputError
from fairjax.jobs.base import SampleKeys
from fairjax.jobs.index import IndexKeys
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.search import baselines
from fairjax.search.query import Index


class SearchEvaluationJob(SampleKeys, IndexKeys, name="search_eval"):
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
        selection = self.select()
        judged = dict(selection.of(reviews.read_judgements(self.data, self.links).items(), unit="queries"))
        with self.opened(self.index) as (found, tools):
            spelt = found.spellings()
            wanted, texts = {spelt(entity) for own in judged.values() for entity in own}, collections.defaultdict(list)
            for entity, review in found.rows("SELECT name, text FROM reviews JOIN entities ON entities.id = entity"):
                if entity in wanted:
                    texts[entity].append(review)
            within = {
                asked: {spelt(e): value for e, value in own.items() if spelt(e) in texts}
                for asked, own in judged.items()
            }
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
        result.partial = selection.partial
        return result
