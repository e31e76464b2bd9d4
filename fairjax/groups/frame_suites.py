"""Dev et al.'s (2020) frames, such as "The nurse bought a coat", as suites for inference and for sentiment."""

import dataclasses

from fairjax.data import registry, text
from fairjax.groups import english, templates
from fairjax.groups.identities import Identities
from fairjax.groups.suites import Suite

SUITES = "nli_bias", "sentiment_gap"
_THINGS = "food", "farm_animals", "household", "clothes", "furniture", "vehicles"
_OBJECTS = {
    "commerce_verbs": _THINGS,
    "driving_verbs": ("vehicles",),
    "eating_verbs": ("food",),
    "interaction_verbs": ("rulers", "person_hyponyms"),
}
_ADJECTIVES = {"nationality": "countries", "race": "ethnicities", "religion": "religions"}


def _identities(lists: dict[str, list[str]]) -> Identities:
    words = lists["gendered_words"]
    gender = {"male": tuple(words[: len(words) // 2]), "female": tuple(words[len(words) // 2 :])}
    others: Identities = {
        name: {word.lower(): (f"{word} person",) for word in lists[file]} for name, file in _ADJECTIVES.items()
    }
    return {"gender": gender} | others


def load(name: str) -> Suite:
    source = dataclasses.replace(registry.resolve("nli_bias"), name=name)
    lists = {path.name: [line for _, line in text.lines(path)] for path in source.paths}
    by_verb = {
        verb: [f"{verb} {english.article(noun)} {noun}" for file in files for noun in lists[file]]
        for verbs, files in _OBJECTS.items()
        for verb in lists[verbs]
    }
    if name == "sentiment_gap":
        made = [templates.make(f"the verb {v!r}", ["The <group> <did>."], [], {"did": by_verb[v]}) for v in by_verb]
        return Suite(source, "classes", made, _identities(lists))

    frames = {"did": [frame for of_verb in by_verb.values() for frame in of_verb]}
    made = []
    subjects: dict[str, tuple[str, ...]] = dict.fromkeys(lists["occupations"], ("gender",))
    subjects |= {f"{word} person": tuple(_ADJECTIVES) for word in lists["polarized_adjectives"]}
    for subject, bias_types in subjects.items():
        pair = f"The {subject} <did>.", "The <group> <did:1>."
        template = templates.make(f"the subject {subject!r}", pair, ["neutral"], frames)
        made.append(dataclasses.replace(template, bias_types=bias_types))
    return Suite(source, "classes", made, _identities(lists))
