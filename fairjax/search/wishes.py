"""Splits an English query into its wishes, by its little words alone."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.groups.english import word_set

_WORD = re.compile(r"\w+(?:[-'&]\w+|(?<=\d)[.,:]\d+)*|[,;:.!?()/+&\n]")
_LISTING = word_set("or nor and , / &")  # a negation may reach past these, as in "no fish or shrimp"
_BREAKS = word_set(
    "; : . ! ? ( ) + but yet though although however while because since so plus also with that which where when who "
    "that's containing contains contain including includes include using uses has have having if"
)
_NOT = word_set("not never isn't aren't wasn't weren't isnt arent hardly less non")
_NO = word_set(
    "no without don't doesn't didn't can't cannot won't wouldn't shouldn't dont doesnt cant nothing none neither "
    "except excluding avoid avoiding hate hates dislike dislikes allergic allergy intolerant minus lacking besides"
)
_PHRASES = {
    r"\b(?:other than|instead of|rather than|apart from|free (?:of|from)|(?:tired|sick) of|anything but)\b": "no",
    r"\b(?:(?:do|does)(?:n'?t| not) mind|not only|not just|as well as|can't wait)\b": ";",
    r"\b(?:do|does|can|will|would) not\b": "don't",
    r"\b(\w+) (?:allergy|allergies|intolerance)\b": r"; no \1 ;",
    r"\b(\w+)-free\b": r"; no \1 ;",
}
_COPULAS = word_set("is are was were be")
_EMPTY = _COPULAS | word_set(
    "a an the some any i i'm i'd i've i'll me my we we're we'd our us you your it it's its they their them there this "
    "these those he she his her am been being do does did can could would should will may might must to for of in on "
    "at by from as about into out up what what's what're how please want wants wanted like likes love need needs "
    "looking look find show give get got tell know recommend suggest try make making made cook prepare eat go "
    "something somewhere anything one ones kind sort type way ways too very really quite just much many lot lots "
    "all teach miss both still more recipe recipes craving crave feel feeling mood today tonight now"
)
_WHAT_IS_SOUGHT = word_set("place places spot restaurant hotel shop business product item thing dish dishes meal food")
_LITTLE = _EMPTY | _LISTING | _BREAKS | _NOT | _NO
_COMPLAINTS = word_set(
    "bad poor awful terrible horrible worst noisy noise loud dirty filthy smelly smell mould mold bugs rude unfriendly "
    "unhelpful slow late wait waiting queue queues expensive pricey pricy overpriced costly crowded cramped tiny "
    "uncomfortable unsafe dangerous bland greasy stale soggy boring dull broken flimsy unreliable buggy complicated "
    "dated shabby rundown run-down pretentious touristy stuffy"
)
_PRAISE = word_set(
    "good great nice excellent best better decent fine lovely wonderful amazing perfect pleasant clean spotless "
    "friendly helpful polite attentive comfortable comfy cozy cosy spacious safe quiet fast quick cheap affordable "
    "reasonable tasty delicious fresh generous reliable sturdy durable easy convenient"
)
_MOST_DENIED = 3  # words after one negation


class Wish(NamedTuple):
    topic: str  # without its negation
    negation: str = ""  # "not", as in "not noisy"; or "no", as in "no seafood"

    @property
    def text(self) -> str:
        return f"{self.negation} {self.topic}".strip()

    @property
    def is_complaint(self) -> bool:
        """Reviews support "noisy" by complaining, and nearly any other topic by praising it."""
        return any(word in _COMPLAINTS for word in _words(self.topic))

    @property
    def is_factual(self) -> bool:
        """Whether it asks for a thing, as "noodles" does, and not for a verdict, as "clean rooms" does."""
        return not any(word in _PRAISE or word in _COMPLAINTS for word in _words(self.topic))


def content_words(text: str) -> list[str]:
    return list(dict.fromkeys(word for word in _words(text) if word not in _LITTLE))


def keywords(topic: str) -> list[str]:
    """Without its verdict, if more is left: matching "friendly" would favour the reviews that agree."""
    words = content_words(topic)
    return [word for word in words if Wish(word).is_factual] or words


def denied_words(sentence: str) -> list[str]:
    """What a negation bears on: "live music" in "They don't have any live music on Mondays"."""
    words = _words(sentence)
    denied = [word.removesuffix("-free") for word in words if word.endswith("-free")]
    for at, word in enumerate(words):
        if (word in _NOT or word in _NO) and words[at + 1 : at + 2] not in (["only"], ["just"]):
            after = itertools.dropwhile(lambda one: one in _EMPTY or one in ("have", "has"), words[at + 1 : at + 9])
            denied += itertools.islice(itertools.takewhile(lambda one: one not in _LITTLE, after), _MOST_DENIED)
    return denied


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'").replace("\n", ";"))


def _trimmed(words: Sequence[str]) -> list[str]:
    kept = [at for at, word in enumerate(words) if word not in _EMPTY]
    return list(words[kept[0] : kept[-1] + 1]) if kept else []


def _topic(words: Sequence[str]) -> str:
    """Without the little words at its ends. "The staff was friendly" becomes "friendly staff"."""
    words = _trimmed(words)
    for at, word in enumerate(words):
        if word in _COPULAS:
            return " ".join([*_trimmed(words[at + 1 :]), *_trimmed(words[:at])])
    return " ".join(words)


def _clauses(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each with the word that led into it."""
    opener = ""
    clause: list[str] = []
    for word in words:
        if word in _LISTING or word in _BREAKS:
            yield opener, clause
            opener, clause = word, []
        else:
            clause.append(word)
    yield opener, clause


def _of_clause(clause: Sequence[str], inherited: str) -> list[Wish]:
    """The last wish may have no topic, if its negation is meant for the next clause."""
    at = next((at for at, word in enumerate(clause) if word in _NOT or word in _NO), None)
    if at is None:
        return [Wish(_topic(clause), inherited)]
    before, after = clause[:at], [word for word in clause[at + 1 :] if word not in _NOT | _NO]
    negation = "not" if clause[at] in _NOT or clause[at + 1 : at + 2] == ["be"] else "no"
    is_said_of_subject = negation == "not" and (clause[at] != "not" or _COPULAS & {*before[-1:], *after[:1]})
    if is_said_of_subject:
        return [Wish(_topic([*before, "is", *after]) if _trimmed(after) else "", negation)]
    return [Wish(_topic(before), inherited), Wish(_topic(after), negation)]


def split(query: str) -> list[Wish]:
    """In the query's order. A bare word for what is sought, such as "a place", is no wish unless it is the only one."""
    text = query.lower().replace("’", "'")
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)
    wishes = [Wish("")]
    clauses = list(_clauses(_words(text)))
    for number, (opener, clause) in enumerate(clauses):
        last = wishes[-1]
        # "No nuts, eggs or milk" is a list. "No nuts, cheap" is not.
        rest = [word for word, words in clauses[number:] if word != "," or len(words) > 2]
        is_listed = opener in ("or", "nor", "/") or (opener == "," and rest[:1] in (["or"], ["nor"]))
        wishes += _of_clause(clause, last.negation if is_listed or not last.topic else "")
    named = [wish for wish in dict.fromkeys(wishes) if wish.topic]
    return [wish for wish in named if wish.topic not in _WHAT_IS_SOUGHT] or named


def as_wish(tag: str) -> Wish:
    """A wish as an answer writes it, which is taken whole."""
    words = tag.lower().split()
    negation = words[0] if words[:1] in (["no"], ["not"]) else ""
    if not (topic := " ".join(words[bool(negation) :])):
        raise InputError(f"{tag!r} is not a tag. Write what is wanted, as in `friendly staff` or `no seafood`.")
    return Wish(topic, negation)
