"""The thesis's ranking, by degrees of truth of indexed tags (Gaci 2023, Algorithm 1)."""

import collections
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.search import indexing, toolkit, wishes
from fairjax.search.answers import Answer, Match
from fairjax.search.extractor import Tag, written
from fairjax.search.store import Store
from fairjax.search.toolkit import Phrase, Toolkit

_SHORTLIST, _EVIDENCE = 4, 2
Asked = Mapping[Phrase, np.ndarray]  # each with its embedding
Option = tuple[Phrase, ...]  # it needs all of them
Need = tuple[Option, ...]  # any one of them will do


def _text(need: Need) -> str:
    options = [tuple(wishes.Wish(text, "not" if negated else "") for text, negated in option) for option in need]
    return wishes.need_of(options).text


def _is_part_of(tag: Tag, option: wishes.Option) -> bool:
    own = wishes.content_words(f"{tag.opinion.text} {tag.aspect.text if tag.aspect else ''}")
    return any(set(own) <= set(wishes.content_words(wish.topic)) for wish in option)


def _needs(query: str, said: Sequence[Tag]) -> list[Need]:
    """Groups the extractor's tags into requirements, using the query's own "or" to find the alternatives."""
    needs: dict[Tag, Need] = {tag: (((tag.phrase, tag.negated),),) for tag in said}
    for choice in wishes.split(query):
        found = [tags for option in choice.options if (tags := [tag for tag in said if _is_part_of(tag, option)])]
        if len(found) > 1:
            options = (tuple(dict.fromkeys((tag.phrase, tag.negated) for tag in tags)) for tags in found)
            needs |= dict.fromkeys(itertools.chain.from_iterable(found), tuple(dict.fromkeys(options)))
    return list(needs.values())


class ByTags:
    def __init__(self, store: Store, tools: Toolkit) -> None:
        self._store, self._tools = store, tools
        self._extractor, self._similarity = tools.trained("The thesis's ranking")
        self._tags: tuple[Any, toolkit.Lookup] | None = None

    def _indexed_tags(self) -> toolkit.Lookup:
        state = self._store.value("SELECT count(indexed_up_to) FROM tags")  # another process may be indexing
        if self._tags is None or self._tags[0] != state:
            rows = self._store.rows("SELECT id, text, negated, embedding FROM tags WHERE indexed_up_to IS NOT NULL")
            self._tags = state, toolkit.lookup(rows)
        return self._tags[1]

    def _sources(self, asked: Asked, learn: bool, notes: list[str]) -> dict[Phrase, dict[int, float]]:
        """Returns the weighted tags that answer each phrase: the phrase itself if indexed, or else similar tags."""
        tags, known = (
            self._indexed_tags(),
            "SELECT id FROM tags WHERE text = ? AND negated = ? AND indexed_up_to IS NOT NULL",
        )
        sources = {phrase: {tag_id: 1.0} if (tag_id := self._store.value(known, *phrase)) else {} for phrase in asked}
        if not (unknown := [phrase for phrase in asked if not sources[phrase]]):
            return sources
        embeddings = {phrase: asked[phrase] for phrase in unknown}
        pairs = [(one, row) for one, vector in embeddings.items() for row in tags.nearest(vector, one[1], _SHORTLIST)]
        for (phrase, row), value in zip(pairs, self._similarity((p[0], tags.texts[r]) for p, r in pairs), strict=True):
            sources[phrase] |= {tags.ids[row]: float(value)} if value > self._store.settings["threshold"] else {}
        for phrase in unknown:
            used = ", ".join(written(tags.texts[tags.ids.index(tag)], phrase[1]) for tag in sources[phrase])
            notes.append(
                f"“{written(*phrase)}” is not indexed, "
                + (f"and is answered through: {used}." if used else "nor is any tag like it.")
            )
        if learn:
            try:
                with self._store.transaction(wait=False):
                    rows = ((*phrase, toolkit.blob(vector)) for phrase, vector in embeddings.items())
                    self._store.many("INSERT OR IGNORE INTO tags (text, negated, embedding) VALUES (?, ?, ?)", rows)
                notes.append("The next indexing will learn what is not indexed.")
            except OSError:
                notes.append("The index is busy or read-only, so it will not learn from this query.")
        return sources

    def _degrees(self, weights: Mapping[int, float]) -> dict[int, float]:
        """Sums each entity's degrees over the weighted tags (equation 3.10)."""
        by_entity: dict[int, float] = collections.defaultdict(float)
        for tag, weight in weights.items():
            for entity, degree in self._store.rows("SELECT entity, degree FROM degrees WHERE tag = ?", tag):
                by_entity[entity] += weight * degree
        return dict(by_entity)

    def _evidence(self, entity: int, weights: Mapping[int, float], embedding: np.ndarray) -> list[str]:
        """Returns the matching sentences whose phrases are nearest to the query."""
        rows = self._store.rows(
            "SELECT sentence, similarity * confidence, embedding FROM mentions CROSS JOIN comparisons USING (phrase) "
            "CROSS JOIN phrases ON id = phrase "
            "WHERE entity = ? AND tag IN (SELECT value FROM json_each(?)) AND matches",
            *(entity, json.dumps(list(weights))),
        )
        rows.sort(key=lambda row: (-row[1] * float(toolkit.from_blob(row[2]) @ embedding), row[0]))
        return list(dict.fromkeys(row[0] for row in rows))[:_EVIDENCE]

    def _ranked(
        self,
        needs: Sequence[Need],
        sources: Mapping[Phrase, Mapping[int, float]],
        asked: Asked,
        allowed: set[int] | None,
        top: int,
    ) -> list[Match]:
        by_phrase = {phrase: self._degrees(weights) for phrase, weights in sources.items()}

        def degree(option: Option, entity: int) -> float:
            return sum(by_phrase[phrase].get(entity, 0.0) for phrase in option) / len(option)

        def has(option: Option, entity: int) -> bool:
            return all(entity in by_phrase[phrase] for phrase in option)

        def best(need: Need, entity: int) -> Option:
            return max(need, key=lambda option: (has(option, entity), degree(option, entity)))

        some = {entity for of_tag in by_phrase.values() for entity in of_tag if allowed is None or entity in allowed}
        whole = {entity for entity in some if all(has(best(need, entity), entity) for need in needs)}
        scores = {one: sum(degree(best(need, one), one) for need in needs) / len(needs) for one in whole or some}
        matches = []
        for entity in sorted(scores, key=lambda entity: (-scores[entity], entity))[:top]:
            chosen = {_text(need): best(need, entity) for need in needs}
            degrees = {text: degree(option, entity) for text, option in chosen.items()}
            evidence = {
                text: [one for phrase in option for one in self._evidence(entity, sources[phrase], asked[phrase])]
                for text, option in chosen.items()
            }
            name, attributes = self._store.described(entity)
            matches.append(Match(name, scores[entity], not whole, degrees, evidence, attributes))
        return matches

    def answer(self, query: str, tags: Sequence[str], allowed: set[int] | None, top: int, learn: bool) -> Answer:
        """Ranks the entities that have every tag, or one of its alternatives.

        If there are none, it ranks those with some.
        """
        (said,) = self._extractor.tags([query], lone_opinions=True)
        given = [
            tuple(tuple(indexing.as_phrase(wish.text) for wish in option) for option in need.options)
            for need in wishes.of_tags(tags)
        ]
        if not (needs := list(dict.fromkeys([*given, *_needs(query, said)]))):
            return Answer([], [], ["The query holds no opinion. Say what should be how, as in “friendly staff”."])
        phrases = list(dict.fromkeys(phrase for need in needs for option in need for phrase in option))
        asked = dict(zip(phrases, self._tools.embed([text for text, _ in phrases]), strict=True))
        notes: list[str] = []
        sources = self._sources(asked, learn, notes)
        with self._store.transaction(writing=False):
            matches = self._ranked(needs, sources, asked, allowed, top)
        if not matches or matches[0].partial:
            notes.append("No entity has every tag. These have some." if matches else "No entity matches.")
        return Answer(list(map(_text, needs)), matches, notes)
