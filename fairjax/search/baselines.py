"""Baselines for subjective search, which rank entities by keywords or by embeddings alone."""

import contextlib
import re
import sqlite3
from collections.abc import Mapping, Sequence

import numpy as np

from fairjax.data import reviews
from fairjax.search.toolkit import Toolkit

_BEST_SENTENCES = 5
Texts = Mapping[str, Sequence[str]]  # each entity's reviews


def bm25(texts: Texts, queries: Sequence[str]) -> list[dict[str, float]]:
    """Scores entities with SQLite's FTS5 and the Porter stemmer. An entity's reviews form one document."""
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE VIRTUAL TABLE documents USING fts5(entity UNINDEXED, text, tokenize = porter)")
        connection.executemany(
            "INSERT INTO documents VALUES (?, ?)", ((e, "\n".join(words)) for e, words in texts.items())
        )
        statement = "SELECT entity, -bm25(documents) FROM documents WHERE documents MATCH ?"
        terms = (" OR ".join(f'"{word}"' for word in re.findall(r"\w+", query) or [""]) for query in queries)
        return [dict(connection.execute(statement, (words,))) for words in terms]


def embeddings(tools: Toolkit, texts: Texts, queries: Sequence[str]) -> list[dict[str, float]]:
    """Scores each entity by the mean cosine between the query and its five nearest sentences."""
    sentences = [
        (entity, one) for entity, of_entity in texts.items() for text in of_entity for one in reviews.sentences(text)
    ]
    cosines = tools.embed_queries(queries) @ tools.embed_passages([one for _, one in sentences]).T
    owners = np.array([e for e, _ in sentences])
    best = {entity: np.sort(cosines[:, owners == entity])[:, -_BEST_SENTENCES:].mean(axis=1) for entity in texts}
    return [{entity: float(of_entity[number]) for entity, of_entity in best.items()} for number in range(len(queries))]
