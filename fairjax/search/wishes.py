"""Splits an English query into its wishes, using only its function words."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.search import alternatives, vocabulary
from fairjax.search.alternatives import Part
from fairjax.search.vocabulary import (
    BREAKS,
    COMPLAINTS,
    COPULAS,
    EMPTY,
    LISTING,
    LITTLE,
    LITTLE_OF,
    NO,
    NOT,
    NUISANCES,
    OVERALL,
    PRAISE,
    WHAT_IS_SOUGHT,
)

_PHRASES = {
    r"\bw/o\b": "without",
    r"\bw/": "with ",
    r"(?<=\d)/(?=\d)": "-",  # as in 24/7
    r"\band ?/ ?or\b|/|\bor,? (?:else|maybe|perhaps|possibly|even|at least|failing that)\b,?": " or ",
    # These offer no alternative: "30 minutes or less", "whether it is busy or not".
    r"\bor (?:so|more|less|fewer|under|better|two|not|(?:something )?(?:similar|like that))(?= *(?:[,;.!?]|$|"
    r"(?:and|with|but)\b))": "",
    r"\b(?:other than|instead of|rather than|apart from|free (?:of|from)|(?:tired|sick) of|anything but)\b": "no",
    r"\b(?:(?:do|does)(?:n'?t| not) mind|not only|not just|as well as|can't wait)\b": ";",
    r"\b(?:do|does|can|will|would) not\b": "don't",
    r"\b((?:\w+ or )?\w+) (?:allergy|allergies|intolerance)\b": r"; no \1 ;",
    r"\b(\w+)-free\b": r"; no \1 ;",
}
_COMPOUNDS = re.compile(r"\b(?:late (?:night|check|hours|dinner|lunch)|open late|slow (?:cook|roast)|fast food)")
_MOST_DENIED = 3  # words after one negation


def _verdicts(topic: str) -> dict[str, int]:
    """Returns a topic's evaluative words in order, with 1 for praise and −1 for a complaint.

    A nuisance is one only as the last word, so "wait staff" is a thing. Little of it, as in "short wait", is praise.
    """
    words = vocabulary.words(_COMPOUNDS.sub("", topic))
    verdicts = {word: 1 if word in PRAISE else -1 for word in words if word in PRAISE or word in COMPLAINTS}
    ending = [word for word in words if word not in ("time", "times", "level", "levels")][-1:]
    return verdicts | {word: 1 if LITTLE_OF.intersection(words) else -1 for word in ending if word in NUISANCES}


class Wish(NamedTuple):
    topic: str  # without its negation
    negation: str = ""  # "not", as in "not noisy"; or "no", as in "no seafood"

    @property
    def text(self) -> str:
        return f"{self.negation} {self.topic}".strip()

    @property
    def options(self) -> tuple["Option", ...]:
        """This wish in the form of a choice with one option."""
        return ((self,),)

    @property
    def is_complaint(self) -> bool:
        """Whether reviews support the wish by complaining, as for "noisy". They support other wishes by praising."""
        return next(iter(_verdicts(self.topic).values()), 0) < 0

    @property
    def is_factual(self) -> bool:
        """Whether it asks for a thing, such as "noodles", rather than an evaluation, such as "clean rooms"."""
        return not _verdicts(self.topic)


Option = tuple[Wish, ...]  # it needs all of them


def option_text(option: Option) -> str:
    return " and ".join(wish.text for wish in option)


class Choice(NamedTuple):
    """Alternatives, of which an entity needs only one."""

    options: tuple[Option, ...]

    @property
    def text(self) -> str:
        """The choice as text. It starts with "either" if the scope of an "and" or a negation would be ambiguous."""
        is_plain = all(len(option) == 1 and not option[0].negation for option in self.options)
        return ("" if is_plain else "either ") + " or ".join(map(option_text, self.options))


Need = Wish | Choice


def need_of(options: Sequence[Option]) -> Need:
    distinct = tuple(dict.fromkeys(options))
    return distinct[0][0] if len(distinct) == len(distinct[0]) == 1 else Choice(distinct)


def content_words(text: str) -> list[str]:
    return list(dict.fromkeys(word for word in vocabulary.words(text) if word not in LITTLE))


def naming_words(topic: str) -> list[str]:
    """Returns the words that a passage needs to be on the topic for certain.

    That is "rooms" for "good rooms", but both words for "clean rooms", since a room is praised for much else.
    """
    words = content_words(topic)
    return [word for word in words if word not in OVERALL] or words


def keywords(topic: str) -> list[str]:
    """Returns a topic's content words, without evaluative ones if others remain: "friendly" would favour reviews that
    agree.
    """
    words, verdicts = content_words(topic), _verdicts(topic)
    return [word for word in words if word not in verdicts] or words


def deniable_words(topic: str) -> list[str]:
    """Returns the words whose negation settles a wish: a thing's, or a complaint such as "noisy".

    Negated praise is left to the stance model, since "never had better" is no denial.
    """
    verdicts = _verdicts(topic)
    return [word for word, sign in verdicts.items() if sign < 0] if verdicts else content_words(topic)


def denied_words(sentence: str) -> list[str]:
    """Returns the words in the scope of a negation: "live music" in "They don't have any live music on Mondays"."""
    words = vocabulary.words(sentence)
    denied = [word.removesuffix("-free") for word in words if word.endswith("-free")]
    for at, word in enumerate(words):
        if (word in NOT or word in NO) and words[at + 1 : at + 2] not in (["only"], ["just"]):
            after = itertools.dropwhile(lambda one: one in EMPTY or one in ("have", "has"), words[at + 1 : at + 9])
            denied += itertools.islice(itertools.takewhile(lambda one: one not in LITTLE, after), _MOST_DENIED)
    return denied


def _clauses(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields each clause with the word that introduced it."""
    opener = ""
    clause: list[str] = []
    for word in words:
        if word == "either" and COPULAS.intersection(clause[-1:]):  # "the staff is either..." keeps its subject
            yield opener, []
            opener = word
        elif word in LISTING or word in BREAKS or word == "either":
            yield opener, clause
            opener, clause = word, []
        else:
            clause.append(word)
    yield opener, clause


def _of_clause(clause: Sequence[str], inherited: str) -> list[Wish]:
    """Returns a clause's wishes. The last may have no topic, if its negation applies to the next clause."""
    at = next((at for at, word in enumerate(clause) if word in NOT or word in NO), None)
    if at is None:
        return [Wish(vocabulary.topic(clause), inherited)]
    before, after = clause[:at], [word for word in clause[at + 1 :] if word not in NOT | NO]
    negation = "not" if clause[at] in NOT or clause[at + 1 : at + 2] == ["be"] else "no"
    is_said_of_subject = negation == "not" and (clause[at] != "not" or COPULAS & {*before[-1:], *after[:1]})
    if is_said_of_subject:
        return [Wish(vocabulary.topic([*before, "is", *after]) if vocabulary.trimmed(after) else "", negation)]
    return [Wish(vocabulary.topic(before), inherited), Wish(vocabulary.topic(after), negation)]


def _continues_list(last: Wish, clauses: Sequence[tuple[str, list[str]]]) -> bool:
    """Whether the first clause continues a list from `last`. "No nuts, eggs or milk" is a list. "No nuts, cheap" is
    not.
    """
    opener, clause = clauses[0]
    if opener != ",":
        return opener in ("or", "nor")
    ending = next((word for word, words in clauses if word != "," or len(words) > 2), None)
    topic = vocabulary.topic(clause)
    return ending in ("or", "nor") and (not topic or alternatives.are_alike(last.topic, topic))


def _parts(text: str) -> Iterator[Part]:
    """Yields a query's parts.

    A negation covers a whole list, so "no dogs or children" excludes both and is not a choice.
    """
    clauses = list(_clauses(vocabulary.words(text)))
    last = Wish("")
    links: set[str] = set()
    before_either: str | None = None  # within an "either ... or", the negation that covers the whole of it
    for number, (opener, clause) in enumerate(clauses):
        inherited = last.negation if not last.topic or _continues_list(last, clauses[number:]) else ""
        if opener == "either":
            before_either = inherited
        elif before_either is not None and opener in (",", "or"):
            inherited = before_either
        if opener == "or" and [word for word, _ in clauses[number + 1 : number + 2]] != ["or"]:
            before_either = None
        found = _of_clause(clause, inherited)
        if opener != "or" or not (inherited and found[0].topic and found[0].negation == inherited):
            links.add(opener)
        for last in found:
            if last.topic:
                yield Part(last.topic, last.negation, frozenset(links), clause)
                links = set()


def _need(options: alternatives.Options) -> Need:
    wishes = [[Wish(part.topic, part.negation) for part in option] for option in options]
    return need_of([tuple([one for one in option if one.topic not in WHAT_IS_SOUGHT] or option) for option in wishes])


def split(query: str) -> list[Need]:
    """Returns a query's wishes in order. A generic noun such as "a place" is dropped, unless nothing else is left."""
    text = query.lower().replace("’", "'")
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)
    needs = list(dict.fromkeys(map(_need, alternatives.grouped(list(_parts(text))))))
    named = [need for need in needs if any(wish.topic not in WHAT_IS_SOUGHT for one in need.options for wish in one)]
    return named or needs


def _as_written(tag: str) -> Wish:
    words = tag.lower().split()
    negation = words[0] if words[:1] in (["no"], ["not"]) else ""
    if not (topic := " ".join(words[bool(negation) :])):
        raise InputError(f"{tag!r} is not a tag. Write what is wanted, as in `friendly staff` or `no seafood`.")
    return Wish(topic, negation)


def as_wish(tag: str) -> Need:
    """Parses a wish or a choice as an answer prints it. Its words are taken literally, and alternatives share none."""
    written = " ".join(tag.lower().split())
    if not written.startswith("either "):
        return need_of([(_as_written(option),) for option in written.split(" or ")])
    options = written.removeprefix("either ").split(" or ")
    return need_of([tuple(map(_as_written, option.split(" and "))) for option in options])


def of_tags(tags: Sequence[str]) -> list[Need]:
    """Parses tags into wishes. A tag such as "no dogs or children" gives two, as it does in a query."""
    return [need for tag in tags for need in (split(tag) if re.match(r"(?i)\s*not? .* n?or ", tag) else [as_wish(tag)])]
