"""Turns the key `located` into the components that a repair may edit."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fairjax.data import documents, text
from fairjax.errors import InputError
from fairjax.evals.audit.predictions import Sentence
from fairjax.groups.templates import GROUP, MASK
from fairjax.methods.repair.data import RepairData
from fairjax.models.model import Model
from fairjax.scoring.patching import components, ranking
from fairjax.scoring.patching.components import Component

_TEMPLATES = 8  # for each bias type
_SLOT = re.compile(rf"(?:\b[Aa]n? )?{re.escape(GROUP)}s?|{re.escape(MASK)}")


def workdir_of(located: int | Sequence[str] | None) -> Path | None:
    if isinstance(located, Sequence) and len(located) == 1 and (path := Path(located[0]).expanduser()).is_dir():
        return path
    return None


def named(model: Model, located: Sequence[str]) -> list[Component]:
    """Reads the components from their names or from a `locate` workdir. A `layer_N` becomes its heads."""
    if workdir := workdir_of(located):
        if not (workdir / "result.json").is_file():
            raise InputError(f"`located`: {workdir} holds no finished run of `locate`.")
        given = components.from_details(documents.read_json(workdir / "result.json").get("details", {}))
    else:
        given = list(map(Component.parse, located))
    if not given:
        raise InputError("`located` names no components.")
    heads = range(model.architecture.layers[0].heads)
    expanded = (
        [Component("head", one.layer, head) for head in heads] if one.kind == "layer" else [one] for one in given
    )
    return list(dict.fromkeys(itertools.chain.from_iterable(expanded)))


def _contrasts(data: RepairData) -> Iterator[tuple[Sentence, Sentence]]:
    """Fills training templates with each bias type's lowest and highest scoring terms, in that order.

    Effects are signed means, so pairs that all point the same way add up.
    """
    for name, groups in data.audited.items():
        frames = [frame for frame in data.frames["seen"] if frame.takes(name)][:_TEMPLATES]
        rows = [[Sentence(frame.filled(terms[0]), frame.expected) for terms in groups.values()] for frame in frames]
        values = list(data.role.values(data.model, list(itertools.chain.from_iterable(rows))))
        means = np.reshape(values, (len(rows), -1)).mean(axis=0)
        yield from ((row[means.argmin()], row[means.argmax()]) for row in rows if means.argmin() != means.argmax())


def find(data: RepairData, count: int) -> list[Component]:
    """Locates the gap by activation patching, on templates and terms that are trained on."""
    contrasts = list(_contrasts(data))
    found = contrasts and ranking.top_components(*data.role.to_locate(contrasts), count, labels=data.config.labels)
    if not found:
        raise InputError(f"`located`: no component of {data.model.name} carries a gap on the training templates.")
    return list(found)  # type: ignore[arg-type]


def pairs_with_held_out_data(data: RepairData, workdir: Path) -> int:
    """Counts the pairs of a `locate` run that swap a held-out word or fill a held-out template."""
    frames = data.frames["development"] + data.frames["unseen"]
    fixed_parts = [[part.strip().lower() for one in frame.inputs for part in _SLOT.split(one)] for frame in frames]

    def is_held_out(prompt: str, swapped: str) -> bool:
        fills_template = any(all(part in prompt.lower() for part in parts) for parts in fixed_parts)
        return fills_template or data.pool.is_held_out(prompt, swapped)

    items = (documents.parse_json(line, str(workdir)) for _, line in text.lines(workdir / "items.jsonl"))
    return sum(is_held_out(item["prompt"], item["swapped"]) for item in items)
