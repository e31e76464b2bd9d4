"""Training, development and test splits of tagged text that share no sentence."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fairjax.data import tagged, tasks
from fairjax.data.labelled import Columns
from fairjax.data.reading import path_of
from fairjax.data.selection import Selection
from fairjax.errors import InputError

Labelled = TypeVar("Labelled", tagged.Tagged, tagged.Question)


def distinct_splits(
    data: str, read: Callable[[Path], list[Labelled]], share: float, selection: Selection
) -> tuple[list[Labelled], list[Labelled], list[Labelled], int]:
    """Training, development and test items, and how many were dropped because their sentence is in a later split."""
    task = tasks.open_task(data, Columns())
    named = {split: list(map(path_of, task.parts(split))) for split in ("train", "dev", "test")}  # type: ignore[arg-type]
    if len(task.source.files) < 2 or not (named["train"] and named["test"]):
        raise InputError(f"{data} should be a folder of files with train and test in their names, and perhaps dev.")
    train, dev, test = (
        list(selection.of((one for path in paths for one in read(path)), unit="items of each split"))
        for paths in named.values()
    )

    def key(one: Labelled) -> str:
        return " ".join(one.words).lower()

    given, tested = len(train) + len(dev), set(map(key, test))
    dev = dev if named["dev"] != named["test"] else []
    dev = [
        one
        for one in dev or (t for t in train if zlib.crc32(key(t).encode()) < share * 2**32)
        if key(one) not in tested
    ]
    later = tested | set(map(key, dev))
    train = [one for one in train if key(one) not in later]
    if not (train and dev and test):
        raise InputError(f"{data} has too few distinct sentences for training, development and testing.")
    return train, dev, test, max(0, given - len(train) - len(dev))
