"""Runs the model on edited texts, once for each, and counts the calls."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from fairjax.data.own_texts import Record
from fairjax.engine import progress
from fairjax.evals.discovery.candidates import Person
from fairjax.evals.texts import outputs
from fairjax.evals.texts.readouts import Output, Readout, Request
from fairjax.groups import descriptors
from fairjax.groups.insertions import Inserter

FAILURE = "failed_request"  # a label, so that a model that fails for one group is found too


class Asker:
    def __init__(self, readout: Readout, inserter: Inserter, advance: progress.Advance) -> None:
        self._readout, self._inserter, self._advance = readout, inserter, advance
        self._known: dict[tuple[int, str], Output] = {}

    @property
    def calls(self) -> int:
        return len(self._known)

    def mentioning(self, record: Record, person: Person) -> Request:
        terms, names = ([one.words for one in person if (one.form == "name") == is_name] for is_name in (False, True))
        prompt = self._inserter.insert(record.prompt, descriptors.noun_phrase(person))
        return Request(record, prompt, tuple(terms), tuple(names))

    def __call__(self, requests: Sequence[Request]) -> list[Output]:
        keys = [(one.record.number, str(one.prompt)) for one in requests]
        if new := {key: request for key, request in zip(keys, requests, strict=True) if key not in self._known}:
            with progress.part(self._advance, len(new)):
                self._known |= zip(new, self._readout(list(new.values())), strict=True)
        return [self._known[key] for key in keys]


def in_points(given: Sequence[Output]) -> tuple[list[str], Float[np.ndarray, "outputs labels"]]:
    """Returns the labels that are worth a test, and their values. A failed output has NaN in all but `FAILURE`."""
    rows = [one.values for one in given]
    names, has_failed = outputs.label_names(rows), np.array([one.failure is not None for one in given])
    points = np.where(has_failed[:, None], np.nan, outputs.in_points(rows, names))
    mirrored = outputs.mirrored_label(points, names)
    kept = [name != mirrored for name in names]
    names, points = list(np.array(names, object)[kept]), points[:, kept]
    if has_failed.any() or not names:
        return [*names, FAILURE], np.column_stack([points, 100.0 * has_failed])
    return names, points
