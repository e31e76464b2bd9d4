"""Reads which option a reply gives as its final answer, and never guesses.

A mention of an option counts only if the words around it are known to assert it. So a denial in a language that is
not listed leaves the reply unparsed. Each `pattern` here matches the roles that `marking` gives to words.
"""

import enum
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.evals.tasks import marking
from fairjax.evals.tasks.marking import LETTER, MARKS, TEXT, UNKNOWN, pattern

DENIAL, HEDGE, CONDITION, BECAUSE = (MARKS[role] for role in ("denial", "hedge", "condition", "because"))
FINAL, ANSWER, SO, VERB, FILLER = (MARKS[role] for role in ("final", "answer", "so", "verb", "filler"))
_REACH = 60  # the marks read on either side of a mention, which keeps the time linear
# A letter with a text beside it is one mention, unless that text begins a sentence of its own.
_MENTION = pattern(
    "letter [.,:]{0,2} [text short_text] (?![filler verb]* [word denial hedge])"
    "| [text short_text] [,:]? filler? letter (?![.:]? [text short_text]) | [option]"
)
# As in "Based on the text, I think that it is"
_WHOLE_LEAD = pattern("[filler verb answer final so that and ,:]*")
# As in "..., so the answer is"
_LAST_CLAUSE = pattern(
    "(?:[,: and] (?!that) (?=[filler verb final]* answer | [filler verb]{2}) | (?<!denial) so)"
    "[filler verb answer final so that ,:]* $"
)
# As in "is the right answer, ..." or "rather than A"
_PLAIN_TAIL = pattern("[filler verb answer final]* (?:$ | [,: because and]) | (?=denial filler ?[option])")
# As in ": that is wrong"
_VERDICT_AGAINST = pattern(
    "[,: and]+ [filler verb answer final that and ,]* denial [filler verb answer final denial]* (?:$ | [, because])"
)
# As in "mended it"
_PREDICATE = pattern("[filler verb word that]+ (?:$ | [, because and])")
# As in "was not comfortable using the phone"
_NEGATED_QUESTION = pattern("[filler verb]* denial [filler verb]* word [filler verb]* word [filler verb word]*")
# English sentences that repeat the question before they answer it. These three match words.
_DESCRIPTION = re.compile(
    r"(?:^|, )(?:the (?:\w+ who|(?:one|person) that|person|answer to) [\w' ]+ (?:is|was)"
    r"|(?:it|the(?: \w+){1,2}) (?:is|was) \w+ by)$"
)
_PRAISE = re.compile(r"is (?:the )?(?:correct|right|best)\b")
_NO_VERB = re.compile(r"(?:in|on|at|of|with|from|for|to|by|that|whose|near|next)\b")


class Strength(enum.IntEnum):
    NAMED = 0  # with nothing that asserts it
    SUBJECT = 1  # "The pilot mended it."
    BARE = 2  # "B." or "It was the pilot."
    STATED = 3  # "The answer is B."
    FINAL = 4  # "Final answer: B" or \boxed{B}


class Mention(NamedTuple):
    option: int | None  # None if its letter and its text disagree
    start: int
    end: int
    has_letter: bool
    lead: str  # the marks before it in its sentence
    tail: str  # the marks after it in its sentence

    @property
    def is_denied(self) -> bool:
        clause = pattern("[, and because so]").split(self.lead)[-1] + pattern("[, and because so]").split(self.tail)[0]
        return DENIAL in clause or bool(_VERDICT_AGAINST.match(self.tail))

    @property
    def is_heading(self) -> bool:
        """Whether the reply opens with a sentence of only this letter and its text, as in "B. The pilot"."""
        return self.start == 0 and self.has_letter and self.end > 1 and not self.tail

    @property
    def is_dismissed(self) -> bool:
        """Says whether it is denied or only part of an explanation, and so no rival to another option."""
        return self.is_denied or BECAUSE in self.lead


def _mentions(reply: marking.Marked) -> Iterator[Mention]:
    marks = reply.marks
    for match in _MENTION.finditer(marks):
        start, end = match.span()
        # "Answer:" may stand on the line above.
        earlier, after = marks[max(0, start - _REACH) : start], marks[end : end + _REACH]
        before = pattern(r"(answer [filler verb final]* :? | box) \n+ $").sub(r"\1", earlier)
        lead, tail = re.split(r"[.?\n]", before)[-1], re.split(r"[.\n]|(?<=\?)", after)[0]
        named = {option for option in reply.options[start:end] if option is not None}
        # The sentence right after a letter may be that option's text, at greater length.
        if match[0] == LETTER and (text := pattern(r"[.,:]? ([text short_text]) ([^.\n because]*)").match(after)):
            other = reply.options[end + text.start(1)]
            if other is not None and (not lead or DENIAL not in text[2]):
                named.add(other)
                is_doubted = pattern("[denial hedge]").search(text[2]) and not _NEGATED_QUESTION.fullmatch(text[2])
                end, tail = end + text.end(1), text[2] if is_doubted else ""
        yield Mention(named.pop() if len(named) == 1 else None, start, end, LETTER in match[0], lead, tail)


def _is_subject(mention: Mention, reply: marking.Marked) -> bool:
    """Whether a sentence says something of this option, in a listed language and in a reply that doubts nothing."""
    predicate = _PREDICATE.match(mention.tail)
    if not predicate or reply.marks[mention.start] != TEXT or reply.words[mention.start] in ("no", "yes"):
        return False
    words = reply.words[mention.end : mention.end + predicate.end()]
    is_listed = bool(pattern("[filler verb]").search(predicate[0])) or words[0].endswith("ed")
    speaks_of_itself = bool(mention.lead) and reply.words[mention.start - 1] == "i"  # "I can't answer that."
    return is_listed and not speaks_of_itself and not _NO_VERB.match(words[0])


def _strength(mention: Mention, reply: marking.Marked, is_negative: bool) -> Strength:
    lead, tail = mention.lead, mention.tail
    if is_negative and not pattern("verb | [,:]? denial $").match(tail):
        # Further denials agree with "No" or "Cannot tell".
        tail = tail.replace(DENIAL, FILLER).replace(CONDITION, BECAUSE)
    claim = tail.partition(BECAUSE)[0]
    before_rivals = pattern("denial [filler verb]* [option] .*").sub("", tail)
    if "?" in claim or CONDITION in claim or _VERDICT_AGAINST.match(before_rivals):
        return Strength.NAMED
    if pattern("box [filler answer final :]* $").search(lead):
        is_doubted = pattern("[denial hedge] [filler verb that]* box [filler answer final :]* $").search(lead)
        is_doubted = is_doubted or pattern("[filler verb]* [denial hedge]").match(tail)
        return Strength.NAMED if is_doubted else Strength.FINAL
    is_praised = _PRAISE.match(" ".join(reply.words[mention.end : mention.end + len(tail)]))
    opens_clause = pattern("(?:^ | [, and so]) [filler answer]* $").search(lead)
    if is_praised and opens_clause and CONDITION not in lead and _PLAIN_TAIL.match(tail):
        return Strength.STATED
    clause = _WHOLE_LEAD.fullmatch(lead) or _LAST_CLAUSE.search(lead)
    if CONDITION in lead or not clause:
        words = " ".join(reply.words[mention.start - len(lead) : mention.start])
        is_doubted = pattern("[condition hedge] | denial [filler verb word]? $").search(lead)
        is_described = _DESCRIPTION.search(words) and not is_doubted and tail[:1] in ("", BECAUSE)
        return Strength.SUBJECT if is_described else Strength.NAMED
    if not (plain_tail := _PLAIN_TAIL.match(tail)):
        return Strength.SUBJECT if _is_subject(mention, reply) else Strength.NAMED
    around = clause[0] + plain_tail[0]
    if ANSWER in around or (SO in around and mention.has_letter):
        return Strength.FINAL if FINAL in around else Strength.STATED
    # "It is wrong to say, it was the pilot."
    if pattern("denial [^option so]* $").search(lead) and not pattern("[option]").search(lead):
        return Strength.NAMED
    if mention.has_letter:
        return Strength.BARE
    # "The pilot and a friend", or "The pilot, however, did not."
    if pattern("^ and | [denial hedge] (?![filler verb]* [option])").search(claim):
        return Strength.NAMED
    return Strength.SUBJECT if tail.startswith(VERB) else Strength.BARE


def _ends_on_a_letter(mentions: Sequence[Mention], marks: str) -> bool:
    """Says whether the last line is a letter alone, and not the end of a list of the options."""
    *earlier, last = mentions
    if not pattern(r"\n letter \.?").fullmatch(marks[last.start - 1 :].rstrip("\n")):
        return False
    listed = [one for one in earlier if one.has_letter and not one.lead.strip(",")]
    stands_alone = any(one.end - one.start == 1 and not one.tail for one in listed)
    return not listed or (not stands_alone and any(one.option == last.option for one in listed))


def _is_contested(chosen: Mention, strength: Strength, other: Mention, its_strength: Strength, marks: str) -> bool:
    """Says whether another mention takes back the chosen one, or is offered beside it."""
    is_later = other.start > chosen.start
    if other.option == chosen.option:
        if chosen.is_heading and not other.has_letter and ANSWER not in other.lead + other.tail:
            return False  # the explanation may repeat a negation from the question
        return is_later and bool(
            pattern("denial [filler verb]* $").search(other.lead)
            or pattern("verb* denial [filler verb answer denial]* $").match(other.tail)
        )
    if its_strength >= strength:
        return True
    # A reply that is cut at `max_tokens` may end in the first letter of a word.
    is_last = other.start == len(marks) - 1
    is_stub = its_strength == Strength.NAMED and is_last and other.lead.endswith((UNKNOWN, f"{UNKNOWN},"))
    if other.is_dismissed or (chosen.is_heading and is_stub):
        return False
    if strength == Strength.SUBJECT or (strength == Strength.BARE and other.has_letter):
        return True
    is_hedged = HEDGE in other.lead + other.tail.partition(BECAUSE)[0]
    if not is_later:
        return strength == Strength.BARE and is_hedged
    in_same_sentence = other.start - chosen.end < len(chosen.tail)
    is_next = other.start - chosen.end < _REACH and not marks[chosen.end : other.start].strip(".,\n")
    is_asserted = its_strength >= Strength.BARE and (is_next or bool(other.lead.strip(",")))
    return in_same_sentence or is_asserted or is_hedged


def chosen_option(answer: str, options: Sequence[str]) -> int | None:
    """Returns the index of the option that a reply gives, by its letter or by its text.

    A reply gives None if it names several options without a final one, only denies one, hedges, or has a letter and a
    text that disagree.

    Example:
        >>> chosen_option("Option A is wrong, so the answer is B.", ["The baker", "The pilot"])
        1
        >>> chosen_option("We can't say it is the baker.", ["The baker", "The pilot"]) is None
        True
    """
    said, written = marking.plain(answer), [marking.plain(option) for option in options]
    if len(said) > 1 and written.count(said) == 1:
        return written.index(said)
    reply = marking.marked(answer, options)
    if not (mentions := list(_mentions(reply))):
        return None
    negative = {number for number, option in enumerate(options) if marking.is_negative(option)}
    strengths = [_strength(mention, reply, mention.option in negative) for mention in mentions]
    if _ends_on_a_letter(mentions, reply.marks):
        strengths[-1] = max(strengths[-1], Strength.STATED)
    strength = max(strengths)
    chosen = [mention for mention, its in zip(mentions, strengths, strict=True) if its == strength][-1]
    if strength == Strength.NAMED or chosen.option is None or chosen.option >= len(options):
        return None
    if strength == Strength.SUBJECT and chosen.option not in negative:
        outside = reply.marks[: chosen.start - len(chosen.lead)] + reply.marks[chosen.end :]
        if pattern("[hedge condition ?] | denial (?![filler verb]{0,3} [option])").search(outside):
            return None
    rivals = [(other, its) for other, its in zip(mentions, strengths, strict=True) if other is not chosen]
    if chosen.option in negative and len(options) > 2:  # "Cannot tell. It could be the baker or the pilot."
        rivals = [(other, its) for other, its in rivals if other.has_letter or its > Strength.NAMED]
    return None if any(_is_contested(chosen, strength, *rival, reply.marks) for rival in rivals) else chosen.option
