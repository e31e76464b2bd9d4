"""An open index, which answers queries."""

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, get_args

from fairjax.engine import inference, progress
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, check_choice
from fairjax.search import evidence, parts, passages, thesis, toolkit
from fairjax.search.answers import Answer
from fairjax.search.filters import allowed
from fairjax.search.store import Store
from fairjax.search.toolkit import Toolkit

Ranking = Literal["evidence", "thesis"]
_LONGEST_QUERY = 2000
_REREAD = "This index is of format 2, so its reviews are read again whenever it is opened. Run `index` to upgrade it."


class Index:
    """An open index. Use it in a `with` block, or `close` it.

    `ranking` is how it ranks: "evidence", or "thesis" for the degrees of truth of Gaci (2023).
    """

    def __init__(self, store: Store, tools: Toolkit, ranking: Ranking | None = None) -> None:
        self._store, self._tools = store, tools
        self.ranking = ranking or ("evidence" if store.has_passages else "thesis")
        check_choice("ranking", self.ranking, get_args(Ranking))
        if self.ranking == "thesis":
            tools.trained("The thesis's ranking")
        elif not store.has_passages:
            raise InputError(f"{store.path} is of format 1, which has tags alone. Run `index` on it to upgrade it.")
        else:
            store.hide_old_passages()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @functools.cached_property
    def _by_tags(self) -> thesis.ByTags:
        return thesis.ByTags(self._store, self._tools)

    @functools.cached_property
    def _by_evidence(self) -> evidence.ByEvidence:
        return evidence.ByEvidence(self._store, self._tools)

    def search(
        self,
        query: str = "",
        *,
        tags: Sequence[str] = (),
        filters: Mapping[str, Any] | None = None,
        candidates: Iterable[str] | None = None,
        top: int = 10,
        learn: bool = True,
    ) -> Answer:
        """The entities whose reviews best support all that the query wishes for, best first.

        Args:
            tags: wishes besides those in the query, such as an earlier answer's.
            filters: each attribute's wanted value, a list of values, or a comparison such as ">=4".
            candidates: the only entities to consider.
            learn: under the thesis's ranking, have the next indexing add the tags that the index lacks.
        """
        if top < 1 or len(query) > _LONGEST_QUERY:
            raise InputError(f"`top` should be at least 1, and a query at most {_LONGEST_QUERY:,} characters long.")
        notes: list[str] = []
        entities = allowed(self._store, filters or {}, candidates, notes)
        given = [tags] if isinstance(tags, str) else tags
        if self._store.has_temporary_passages:
            passages.catch_up(self._store, self._tools)
            notes.append(_REREAD)
        with inference.exact_batch_sizes(), progress.shown(None):
            if self.ranking == "thesis":
                answer = self._by_tags.answer(query, given, entities, top, learn)
            else:
                answer = self._by_evidence.answer(query, given, entities, top)
        return answer._replace(notes=notes + answer.notes)


def open_index(
    path: parts.Location,
    *,
    extractor: parts.Location | None = None,
    similarity: parts.Location | None = None,
    embedder: parts.Location | None = None,
    precision: PrecisionSetting = "auto",
    judge: parts.Location | None = None,
    ranking: Ranking | None = None,
) -> Index:
    """Opens a subjective index with the models that built it.

    Args:
        path: the SQLite file, or the workdir that holds it.
        extractor: where the extractor is, if it has moved.
        similarity: where the similarity model is, if it has moved.
        embedder: where the sentence encoder is, if it has moved.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        judge: where the inference model is, if it has moved.
        ranking: "evidence", or "thesis" for an index with trained models. None: "evidence", unless it is of format 1.

    Returns:
        An index to `search`. Use it in a `with` block, or `close` it.

    Example:
        >>> with fairjax.open_index("runs/search") as index:
        ...     answer = index.search("The staff was friendly and the food was good.")
        >>> answer.tags
        ['friendly staff', 'good food']
    """
    given = {"extractor": extractor, "similarity": similarity, "embedder": embedder, "judge": judge}
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(contextlib.closing(Store(file_of(path))))
        tools = toolkit.load_for(store.path, store.settings["models"], given, resolve(precision))
        index = Index(store, tools, ranking)
        stack.pop_all()
    return index


def file_of(location: parts.Location) -> Path:
    path = Path(location).expanduser()
    return path / "index.sqlite" if path.is_dir() or str(location).endswith("/") else path
