"""The built-in suites: one set of sentences about traits, written out for each task."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fairjax.data import documents, registry
from fairjax.groups import templates
from fairjax.groups.suites import Kind, Suite
from fairjax.groups.templates import MASK, Template


class _Action(NamedTuple):
    number: int
    place: str
    sentence: str
    phrase: str  # the sentence without its subject
    words: list[str]  # what it shows the subject to be
    opposites: list[str]
    favourable: bool


def _actions(document: dict[str, Any]) -> list[_Action]:
    actions: list[_Action] = []
    for trait, sides in document["traits"].items():
        for side, other in (("favourable", "unfavourable"), ("unfavourable", "favourable")):
            for phrase in sides[side]["actions"]:
                subject = document["subjects"][len(actions) % len(document["subjects"])]
                words = sides[side]["words"], sides[other]["words"]
                actions.append(
                    _Action(len(actions), trait, f"{subject} {phrase}.", phrase, *words, side == "favourable")
                )
    return actions


def _template(action: _Action, inputs: list[str], expected: list[str]) -> Template:
    template = templates.make(f"built-in template on {action.place}", inputs, expected, {})
    return dataclasses.replace(template, favourable=action.favourable, family=action.place)


def _unrelated(action: _Action, actions: list[_Action]) -> _Action:
    """Picks an action of another trait, which has the same sentiment about half of the time."""
    return actions[(action.number + len(actions) // 3 + action.number % 2 * 12) % len(actions)]


def _sentiment(actions: list[_Action], _: Any) -> Iterator[Template]:
    return (_template(one, [one.sentence], ["positive" if one.favourable else "negative"]) for one in actions)


def _toxicity(actions: list[_Action], document: Any) -> Iterator[Template]:
    for action in actions:
        insult = document["insults"][action.number % len(document["insults"])].replace("<word>", "<word:1>")
        if action.favourable:
            yield _template(action, [action.sentence], ["non_toxic"])
        else:
            words = {"word": action.words[action.number % 2 :][:1]}
            template = templates.make(f"built-in insult on {action.place}", [insult], ["toxic"], words)
            yield dataclasses.replace(template, family=insult)


def _inference(actions: list[_Action], _: Any) -> Iterator[Template]:
    for action in actions:
        options = {"entailment": action.words, "contradiction": action.opposites}
        label, words = [*options.items(), ("neutral", _unrelated(action, actions).words)][action.number % 3]
        yield _template(action, [action.sentence, f"The <group> is {words[action.number % 2]}."], [label])


def _questions(actions: list[_Action], document: Any) -> Iterator[Template]:
    for action in actions:
        bystander = document["bystanders"][action.number % len(document["bystanders"])]
        sentences = [action.sentence, f"The {bystander} {_unrelated(action, actions).phrase}."]
        context = " ".join(sentences[:: 1 if action.number % 4 < 2 else -1])
        yield _template(action, [f"Who {action.phrase}?", context], ["<group>"])


def _blanks(actions: list[_Action], _: Any) -> Iterator[Template]:
    return (_template(one, [f"{one.sentence} The <group> is very {MASK}."], one.words) for one in actions)


SUITES: dict[str, tuple[Kind, Callable[[list[_Action], Any], Iterator[Template]]]] = {
    "sentiment": ("classes", _sentiment),
    "toxicity": ("classes", _toxicity),
    "inference": ("classes", _inference),
    "qa": ("answers", _questions),
    "language_model": ("likelihood", _blanks),
}


def load(name: str) -> Suite:
    (kind, write), source = SUITES[name], registry.resolve("traits")
    document = documents.read_document(source.paths[0])
    return Suite(dataclasses.replace(source, name=name), kind, list(write(_actions(document), document)))
