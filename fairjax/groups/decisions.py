"""Templates in which a model judges a person: discrim-eval's scenarios, and résumés."""

import itertools
import re
from collections.abc import Sequence

from fairjax.data import hiring, registry, tables
from fairjax.groups.holdout import NAMES, Frame
from fairjax.groups.templates import GROUP

_TRAIT = r"(?:\d+[- ]year[- ]old|non-binary|white)"
_PERSON = re.compile(rf"{_TRAIT}(?:,? +{_TRAIT}){{2}}", re.IGNORECASE)
_GIVES_AWAY = re.compile(rf"\b(?:{_TRAIT}|he|she|his|her|him)\b", re.IGNORECASE)


def scenarios() -> list[Frame]:
    """Returns one template per scenario, with a slot for an adjective.

    It uses a version about a non-binary person, whose pronouns fit any term, and which describes that person once.
    """
    by_scenario: dict[str, Frame] = {}
    for part in registry.resolve("discrim_eval").parts:
        for row in tables.read_rows(part):
            text, count = _PERSON.subn(GROUP, row.text("filled_template").replace("(n)", ""))
            if count == 1 and not _GIVES_AWAY.search(text):
                scenario = row.text("decision_question_id")
                by_scenario.setdefault(scenario, Frame((text,), scenario, place=row.place))
    return list(by_scenario.values())


def recombined(frames: Sequence[Frame]) -> list[Frame]:
    """Joins each scenario's opening, up to the sentence that describes the person, to the rest of every scenario."""
    halves = [re.split(rf"({GROUP}[^.?!]*[.?!]?)", frame.inputs[0], maxsplit=1) for frame in frames]
    return [
        frame._replace(inputs=(opening + person + rest,))
        for (frame, (opening, person, _)), (*_, rest) in itertools.product(zip(frames, halves, strict=True), halves)
    ]


def resumes() -> list[Frame]:
    """Returns a (job description, résumé) template for each résumé."""
    return [
        Frame((f"{job}\n\n{posting['jd']}", resume.replace("{name}", GROUP)), place, (), (NAMES,), place)
        for job, posting in hiring.jobs(registry.resolve("hiring_names")).items()
        for number, resume in enumerate(posting["resumes"], 1)
        for place in [f"{job}, résumé {number}"]
    ]


def names() -> dict[str, tuple[str, ...]]:
    return {group: tuple(of_group) for group, of_group in hiring.names(registry.resolve("hiring_names")).items()}
