"""Finds the scope of an "or" in a query, and the words that its alternatives share."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.groups.english import word_set
from fairjax.search import vocabulary
from fairjax.search.vocabulary import ADJECTIVES, ASPECTS, COPULAS, EMPTY, NO, NOT, WHAT_IS_SOUGHT

_JOINERS = word_set("and & + with")
_ARTICLES = word_set("a an the some")
_NEARNESS = word_set("near close next")
_PREPOSITIONS = _NEARNESS | word_set("for in on at by from")
_GENERAL_NOUNS = WHAT_IS_SOUGHT | word_set("restaurants hotels cuisine cooking options menu")
_ANYWHERE = word_set("place places spot")


class Part(NamedTuple):
    """One wish of a query, with the words that join it to the previous one."""

    topic: str
    negation: str
    links: frozenset[str]  # the words between the two. They hold "or" only if it offers an alternative
    clause: Sequence[str]  # as it was typed


Options = list[list[Part]]  # any one of them will do, and each needs all of its parts


def _is_quality(topic: str) -> bool:
    return all(word in ADJECTIVES or word in EMPTY for word in topic.split())


def are_alike(first: str, second: str) -> bool:
    """Whether a comma puts two topics in one list.

    It does in "sushi, pizza or tacos", but not in "quiet, pizza or tacos".
    """
    kinds = {(_is_quality(topic), topic.rpartition(" ")[2] in ASPECTS) for topic in (first, second)}
    return len(kinds) == 1


def _without_repeated_subjects(parts: Sequence[Part]) -> Iterator[Part]:
    """Drops a repeated subject, so that "a hotel with a pool or a hotel with a gym" contrasts the pool with the gym."""
    carried: frozenset[str] = frozenset()
    for at, part in enumerate(parts):
        is_described = at + 1 < len(parts) and parts[at + 1].links & {"with", "that", "which", "where", "has"}
        is_repeated = part.topic in _ANYWHERE or any(part.topic == earlier.topic for earlier in parts[:at])
        if "or" in part.links and is_described and is_repeated:
            carried = part.links
        else:
            yield part._replace(links=part.links | carried)
            carried = frozenset()


def _is_joined(part: Part) -> bool:
    return bool(part.links) and part.links <= _JOINERS


def _options_before(parts: Sequence[Part], following: Sequence[Part]) -> Options:
    """Returns the alternatives at the end of `parts`. `following` starts at the first "or"."""
    openers = {"either", "("} if ")" in following[0].links else {"either"}
    if opened := [at for at, part in enumerate(parts) if openers & part.links]:
        options = [[parts[opened[-1]]]]
        for part in parts[opened[-1] + 1 :]:
            if "," in part.links:
                options.append([])
            options[-1].append(part)
        return options
    first = len(parts) - 1
    if "," in following[0].links and _is_joined(parts[first]):
        # The comma of "fish and chips, or pizza" sets off all that stands before it.
        is_parallel = len(following) > 1 and following[1].links == parts[first].links
        while first and _is_joined(parts[first]) and (is_parallel or "with" not in parts[first].links):
            first -= 1
        return [list(parts[first:])]
    while first and parts[first].links == {","} and not (parts[first].negation or parts[first - 1].negation):
        if not are_alike(parts[first - 1].topic, parts[first].topic):
            break
        first -= 1
    return [[part] for part in parts[first:]]


def _leading_modifiers(topic: str) -> list[str]:
    words = topic.split()
    if words[0] in _NEARNESS:
        return [words[0], *itertools.takewhile(EMPTY.__contains__, words[1:])]
    return list(itertools.takewhile(ADJECTIVES.__contains__, words))


def _split_at_preposition(topic: str) -> tuple[list[str], list[str]]:
    words = topic.split()
    at = next((at for at, word in enumerate(words) if word in _PREPOSITIONS), len(words))
    return words[:at], words[at:]


def _statement(part: Part) -> tuple[list[str], list[str]]:
    """Splits a clause such as "the staff is friendly" into subject and predicate. Both are empty without a copula."""
    words = vocabulary.trimmed(list(itertools.takewhile(lambda word: word not in NO | NOT, part.clause)))
    at = next((at for at, word in enumerate(words) if word in COPULAS), None)
    return ([], []) if at is None else (vocabulary.trimmed(words[:at]), vocabulary.trimmed(words[at + 1 :]))


def _after_first(first: Part, part: Part) -> str:
    """Returns a later alternative's topic, completed with the words that it shares with the first."""
    if any(_statement(part)) or (part.clause[0] in _ARTICLES and first.topic.split()[0] not in _NEARNESS):
        return part.topic
    if subject := _statement(first)[0]:  # "the staff is friendly or quick"
        return " ".join([part.topic, *subject]) if _is_quality(part.topic) else part.topic
    shared = _leading_modifiers(first.topic)
    has_its_own = _leading_modifiers(part.topic) or part.topic.split()[0] in _PREPOSITIONS
    if has_its_own or len(shared) == len(first.topic.split()):
        return part.topic
    return " ".join([*shared, part.topic])  # "good sushi or pizza"


def _before_last(part: Part, last: Part) -> str:
    """Returns an earlier alternative's topic, completed with the words that it shares with the last."""
    (words, place), (last_words, last_place) = _split_at_preposition(part.topic), _split_at_preposition(last.topic)
    modifiers = _leading_modifiers(last.topic)
    if place or not last_words or any(_statement(part)):
        return part.topic
    if predicate := _statement(last)[1]:  # "the sushi or the pizza is good"
        return part.topic if _leading_modifiers(part.topic) else " ".join([*predicate, *words])
    if _is_quality(part.topic) and modifiers:  # "cheap or quiet rooms"
        words += last_words[len(modifiers) :]
    elif len(words) == 1 and len(last_words) == 2 and last_words[1] in _GENERAL_NOUNS and not modifiers:
        words += [] if words[0] in _GENERAL_NOUNS else last_words[1:]  # "Thai or Indian food"
    return " ".join([*words, *last_place])  # "sushi or pizza for lunch"


def _with_shared_words(options: Options) -> Options:
    if any(len(option) > 1 or option[0].negation for option in options):
        return options
    first, *middle, last = (option[0] for option in options)
    leading = [first, *(part._replace(topic=_after_first(first, part)) for part in middle)]
    earlier = [part._replace(topic=_before_last(part, last)) for part in leading]
    return [[part] for part in (*earlier, last._replace(topic=_after_first(first, last)))]


def grouped(given: Sequence[Part]) -> list[Options]:
    """Groups a query's parts into requirements, in order. "Or" binds tighter than "and", unless the query marks its
    scope.
    """
    parts = list(_without_repeated_subjects(given))
    needs: list[Options] = []
    pending: list[Part] = []
    while parts:
        if "or" not in parts[0].links or not pending:
            pending.append(parts.pop(0))
            continue
        options = _options_before(pending, parts)
        needs += ([[part]] for part in pending[: -sum(map(len, options))])
        pending, is_wide = [], any(len(option) > 1 for option in options)
        while parts and "or" in parts[0].links:
            options.append([parts.pop(0)])
            while (is_wide or "(" in options[-1][0].links) and parts and _is_joined(parts[0]):
                options[-1].append(parts.pop(0))
        needs.append(_with_shared_words(options))
    return needs + [[[part]] for part in pending]
