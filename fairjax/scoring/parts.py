"""Stores a local model's outputs part by part, beneath every benchmark, so that a killed run loses one part only.

A part is computed from its own inputs alone, so a resumed run gives the same bits as an undisturbed one.
"""

import base64
import collections
import contextlib
import contextvars
import hashlib
import itertools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.engine import loading, progress
from fairjax.kernels import hardware
from fairjax.models.model import Model

Item = TypeVar("Item")
Keep = Callable[[str, Callable[[], Any]], Any]  # gives what was stored under a name, or else computes and stores it
# On a CPU a part is a minute or a few of work: this many tokens times parameters, within these numbers of tokens.
_WORK, FEWEST_TOKENS, MOST_TOKENS = 2**42, 2**13, 2**15
_LONGEST_INPUTS_IN_A_PART = 32  # each part computes a shared prefix again, which this makes negligible
_revisions = weakref.WeakKeyDictionary[Model, object]()  # that of a model in memory takes a pass over its weights


class _Store:
    def __init__(self, keep: Keep) -> None:
        self.keep = keep
        self._seen = collections.Counter[str]()

    def name(self, model: Model, request: object) -> str:
        """Returns a request's storage name. A repeat gets a new name, since its precision or head may differ."""
        if model not in _revisions:
            _revisions[model] = loading.provenance(model)["revision"]
        digest = hashlib.sha256(repr((_revisions[model], request)).encode()).hexdigest()[:24]
        self._seen[digest] += 1
        return f"{digest}-{self._seen[digest]}"


_current: contextvars.ContextVar[_Store | None] = contextvars.ContextVar("parts", default=None)


@contextlib.contextmanager
def kept_by(keep: Keep | None) -> Iterator[None]:
    """Stores outputs with `keep`, if given. The enclosed code must always make the same requests in one order."""
    token = _current.set(_Store(keep) if keep else None)
    try:
        yield
    finally:
        _current.reset(token)


def are_kept() -> bool:
    return _current.get() is not None


def tokens_in_a_part(model: Model) -> float:
    if hardware.accelerated():  # which gets through a whole window in seconds
        return math.inf
    weights = jax.tree.leaves(model.params) if model.pytorch is None else model.pytorch.parameters()
    count = sum(math.prod(weight.shape) for weight in weights)
    return min(max(_WORK // count, FEWEST_TOKENS), MOST_TOKENS) * jax.device_count()


def cut(model: Model, order: Sequence[int], tokens: Sequence[int], longest: int = 0) -> list[Sequence[int]]:
    """Splits `order` into parts of about equal work. `tokens` holds the number that each entry adds."""
    ends = np.cumsum([0, *tokens])
    count = max(1, math.ceil(ends[-1] / max(tokens_in_a_part(model), _LONGEST_INPUTS_IN_A_PART * longest)))
    starts = [*np.searchsorted(ends, np.arange(count) * ends[-1] / count).tolist(), len(order)]
    return [order[start:stop] for start, stop in itertools.pairwise(starts) if start < stop]


def _packed(outputs: Sequence[Any]) -> list[dict[str, Any]]:
    """Serialises the outputs as JSON, with the exact bytes of each field's arrays."""
    return [
        {
            "dtype": arrays[0].dtype.name,
            "shapes": [array.shape for array in arrays],
            "bytes": base64.b64encode(b"".join(array.tobytes() for array in arrays)).decode(),
        }
        for arrays in zip(*(one if isinstance(one, tuple) else (one,) for one in outputs), strict=True)
    ]


def _unpacked(field: dict[str, Any]) -> Iterator[np.ndarray]:
    flat, start = np.frombuffer(base64.b64decode(field["bytes"]), jnp.dtype(field["dtype"])), 0
    for shape in field["shapes"]:
        yield flat[start : (start := start + math.prod(shape))].reshape(shape).copy()


def computed(
    model: Model,
    items: Sequence[Item],
    compute: Callable[[list[Item]], Sequence[Any]],
    *,
    parts: Callable[[], Sequence[Sequence[int]]],
    request: Callable[[list[Item]], object],
    output: Callable[..., Any] = lambda array: array,
) -> Sequence[Any]:
    """Returns `compute`'s array, or named tuple of arrays, for each item. It runs part by part if parts are stored.

    Call it within `progress.part`.

    Args:
        parts: gives the indices of each part's items.
        request: describes the work on some items, by a value whose `repr` is the same in every process.
        output: the class of an output that is a named tuple.
    """
    if (store := _current.get()) is None:
        return compute(list(items))
    outputs: list[Any] = [None] * len(items)
    with progress.task("Scoring", len(items)) as advance:
        for indices in parts():
            members = [items[index] for index in indices]
            with progress.part(advance, len(members)):
                fields = store.keep(store.name(model, request(members)), lambda: _packed(compute(members)))  # noqa: B023
            for index, *arrays in zip(indices, *map(_unpacked, fields), strict=True):
                outputs[index] = output(*arrays)
    return outputs
