"""Training, development and test splits of tagged text that share no sentence."""

from collections.abc import Callable
from typing import TypeVar

from fairjax.data import tagged, tasks
from fairjax.data.labelled import Columns
from fairjax.data.reading import Part
from fairjax.data.selection import Selection, in_hash_split
from fairjax.errors import InputError

Labelled = TypeVar("Labelled", tagged.Tagged, tagged.Question)


def _sentence(item: Labelled) -> str:
    return " ".join(item.words).lower()


def distinct_splits(
    data: str, read: Callable[[Part], list[Labelled]], share: float, selection: Selection
) -> tuple[list[Labelled], list[Labelled], list[Labelled], int]:
    """Returns the train, dev and test items, and how many were dropped for sharing a sentence with a later split."""
    task = tasks.open_task(data, Columns())
    if len(task.source.parts) < 2 or not (task.parts("train") and task.parts("test")):
        raise InputError(f"{data} should be a folder of files with train and test in their names, and perhaps dev.")

    def items_of(split: tasks.Split) -> list[Labelled]:
        items = (item for part in task.parts(split) for item in read(part))
        return list(selection.of(items, unit="items of each split"))

    train = items_of("train")
    dev = items_of("dev")
    test = items_of("test")
    given_count = len(train) + len(dev)
    if not dev or task.parts("dev") == task.parts("test"):
        dev = [item for item in train if in_hash_split(_sentence(item), share)]
    tested = set(map(_sentence, test))
    dev = [item for item in dev if _sentence(item) not in tested]
    held_out = tested | set(map(_sentence, dev))
    train = [item for item in train if _sentence(item) not in held_out]
    if not (train and dev and test):
        raise InputError(f"{data} has too few distinct sentences for training, development and testing.")
    return train, dev, test, max(0, given_count - len(train) - len(dev))
