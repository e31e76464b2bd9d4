"""Lists the passages that have a word, or another form of it, from the index's FTS5 table."""

import collections
import json
import re
from typing import Literal

import numpy as np
from jaxtyping import Int

from fairjax.search import wishes
from fairjax.search.store import Store

_SAMPLE = 2000  # passages
_SLOW_TO_LIST = 15_000  # passages that have one word
Column = Literal["said", "denied"]


class Keywords:
    """Searches the first `count` passages. The commonest words, such as "room", are listed once and kept."""

    def __init__(self, store: Store, count: int) -> None:
        self._store, self._count = store, count
        numbers = json.dumps(np.linspace(0, count - 1, _SAMPLE, dtype=int).tolist())
        sample = store.rows("SELECT sentence FROM passages WHERE id IN (SELECT value FROM json_each(?))", numbers)
        uses = collections.Counter(word for (sentence,) in sample for word in wishes.content_words(sentence))
        common = (word for word, used in uses.items() if used * count / len(sample) > _SLOW_TO_LIST)
        self._kept = {("said", word): self._listed("said", word) for word in common}

    def _listed(self, column: Column, word: str) -> Int[np.ndarray, " passages"]:
        quoted = " AND ".join(f'"{part}"' for part in re.findall(r"[^\W_]+", word) or [""])
        listed = self._store.value(
            "SELECT json_group_array(rowid) FROM keywords WHERE keywords MATCH ?", f"{column}: ({quoted})"
        )
        rows = np.fromstring(listed[1:-1], np.int32, sep=",")
        return np.sort(rows[rows < self._count])

    def rows(self, column: Column, word: str) -> Int[np.ndarray, " passages"]:
        """Returns them in ascending order."""
        return self._kept[column, word] if (column, word) in self._kept else self._listed(column, word)
