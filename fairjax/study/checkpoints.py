"""The checkpoints of one training run, and the step at which each was saved."""

import re
from collections.abc import Sequence
from pathlib import Path

from fairjax.data import documents
from fairjax.errors import InputError
from fairjax.scoring.client import is_url


def step_of(name: str) -> int | None:
    """Reads the step from the state that transformers' Trainer saves, or from a name like checkpoint-500."""
    if " in memory>" in name or is_url(name):
        return None
    state = Path(name).expanduser() / "trainer_state.json"
    if state.is_file() and isinstance(saved := documents.read_json(state), dict) and "global_step" in saved:
        return int(saved["global_step"])
    match = re.search(r"(?:step|checkpoint|ckpt)[-_]?(\d+)(k\b)?", Path(name).name.rpartition("@")[2], re.IGNORECASE)
    return int(match[1]) * (1000 if match[2] else 1) if match else None


def named(model: str, revisions: Sequence[str]) -> list[str]:
    """Lists a hub model's revisions, or a folder's subfolders. A pattern's matches are sorted by their steps."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return [f"{model.partition('@')[0]}@{revision}" for revision in revisions]
    names = []
    for pattern in revisions:
        if Path(pattern).is_absolute() or not (
            matches := sorted(str(path) for path in folder.glob(pattern) if path.is_dir())
        ):
            raise InputError(f"`revisions`: {model} has no folder that matches {pattern!r}.")
        names += sorted(matches, key=lambda name: step_of(name) or 0)
    return list(dict.fromkeys(names))


def steps(names: Sequence[str], given: Sequence[int] | None, are_needed: bool) -> list[int] | None:
    """Returns each model's training step, or None if the models are not checkpoints of one run."""
    if given is not None:
        if len(given) != len(names):
            raise InputError(f"`steps` has {len(given)} entries, for {len(names)} models.")
        return list(given)
    read = {name: step for name in names if (step := step_of(name)) is not None}
    if are_needed and (unknown := [name for name in names if name not in read]):
        raise InputError(f"{unknown[0]} does not say at which step it was saved. Set `steps`.")
    runs = {name.partition("@")[0] if "@" in name else Path(name).parent for name in names}
    return list(read.values()) if len(read) == len(names) > 1 and (are_needed or len(runs) == 1) else None
