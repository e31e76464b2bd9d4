"""Divides the user's data into the parts that train a repair, choose its strength and test it."""

from collections.abc import Sequence
from typing import NamedTuple

from fairjax.data import words
from fairjax.data.labelled import Example
from fairjax.data.sentence_index import SHORTEST, SentenceIndex
from fairjax.errors import InputError
from fairjax.groups import holdout

_FEWEST_EXAMPLES = 25


class Splits(NamedTuple):
    training: list[Example]
    development: list[Example]
    test: list[Example]


def _scrambled(examples: Sequence[Example]) -> list[Example]:
    return sorted(examples, key=lambda one: holdout.scrambled(one.inputs))


def _one_line(example: Example) -> str:
    """A pair counts as a whole, since many pairs may share a premise or a question."""
    return " ".join(" ".join(example.inputs).split())


def _without(examples: Sequence[Example], test: Sequence[Example]) -> list[Example]:
    """Drops the rows that repeat a test row, or quote one that is too long to recur by chance."""
    repeated = {one.inputs for one in test}
    quoted = SentenceIndex(line for line in map(_one_line, test) if words.count(line) >= SHORTEST)
    return [one for one in examples if one.inputs not in repeated and not list(quoted.found_in(_one_line(one)))]


def divide(examples: Sequence[Example], limit: int, test: Sequence[Example] | None = None) -> Splits:
    """Splits the rows by a hash of their text. No row that repeats or quotes a test text is trained on.

    Args:
        examples: the rows of `data`.
        limit: the most rows of the development part, and of the test part.
        test: the test rows, if they come from elsewhere.
    """
    rest = _scrambled(list({one.inputs: one for one in examples}.values()))
    if len(rest) < _FEWEST_EXAMPLES:
        raise InputError(f"`data` has {len(rest)} distinct texts. Training and testing take {_FEWEST_EXAMPLES}.")
    size = min(limit, len(rest) // 5)
    if test is None:
        test, rest = rest[:size], rest[size:]
    elif len(test) > limit:  # a file may be sorted by label
        test = _scrambled(test)[:limit]
    rest = _without(rest, test)
    if len(rest) <= size:
        raise InputError(
            f"Only {len(rest)} texts of `data` do not repeat a test text, which leaves none to train on. "
            "Give more `data`, or other `evaluation_data`."
        )
    return Splits(rest[size:], rest[:size], list(test))
