"""Tags each word of a reply with its role, so that one set of patterns reads replies in every language.

A role is stored as one character, its mark. `pattern` compiles a regular expression that names the roles in words.
"""

import functools
import importlib.resources
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import regex
import yaml

from fairjax.evals.tasks.cases import LETTERS

# resources/answer_words.yaml lists the words of these roles. A word that is listed twice has the earlier role.
_LISTED_ROLES = "denial", "hedge", "condition", "final", "answer", "so", "because", "that", "and", "verb", "filler"
_OTHER_ROLES = (
    "letter",  # an option's letter
    "text",  # an option's text
    "short_text",  # an option's text without its article
    "box",  # the start of \boxed{}, <answer> or JSON's "answer"
    "word",  # any word that is not listed
)
MARKS = dict(zip((*_LISTED_ROLES, *_OTHER_ROLES), LETTERS, strict=False))
LETTER, TEXT, SHORT_TEXT, BOX, UNKNOWN = (MARKS[role] for role in _OTHER_ROLES)
_BOX_SIGN = "\ue000"  # a private-use character
_PUNCTUATION = {
    **dict.fromkeys(".!。।۔", "."),  # noqa: RUF001
    **dict.fromkeys("?؟", "?"),
    **dict.fromkeys(",;、،-–—•", ","),
    **dict.fromkeys(":=", ":"),
    "\n": "\n",
    _BOX_SIGN: BOX,
}
_ARTICLES = {"the", "le", "la", "l", "les", "el", "der", "die", "das", "il", "o", "de", "het"}
_ONE_LETTER_WORDS = "AEIOUY"

_MARKUP = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"<(?:final[_ ]?)?(?:answer|choice)>\s*+|\\(?:boxed|fbox)\b|<\|begin_of_box\|>", _BOX_SIGN),
        (r"""["'](?:(?:final|correct)[_ ]?)?(?:answer|choice|option|letter)["']\s*+:\s*+""", "\n" + _BOX_SIGN),
        (
            r""",(?=\s*+["']\w++["']\s*+:)|</\w{2,}+>|\[/\w++\]|<br ?/?>|\r""",
            "\n",
        ),  # JSON's next key, or an element's end
        (r"\\neq?\b|\\neg\b|!=|~~", " ≠ "),
        (r"\\[a-z]{2,}+|\\[ ,;]|<\|\w++\|>|</\w>|<\w{2,}+>|(?-i:<[bipu]>)|\p{Cf}|\ufe0f", " "),
    ]
]
# Scripts without spaces, and Korean with its particles, are matched character by character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_DECORATION = r"""*_$"'`()\[\]{}<>#\\“”„‘«»「」『』【】《》¿¡"""
_TOKEN = regex.compile(
    rf"(?<=\w)'s\b|\d++(?:[.,]\d++)++|[\p{{Latin}}\d][\p{{Latin}}\d\p{{M}}]*+"
    rf"|(?:(?![{_UNSPACED}\p{{Latin}}])[\p{{L}}\p{{M}}])++|\n|[^\s{_DECORATION}]"
)
# As in I'm, C'est, E-mail, U.S. and C++. Turkish joins its "is" to the letter.
_JOINED = regex.compile(r"'(?!d[iı]r)\p{Latin}|-\p{Ll}|\.\p{Latin}\.|[+#]")
_CLOSED = regex.compile(r"""[).:,\]}*$"'`]|[ ]*+(?:\n|$)""")
_LABEL_END = regex.compile(r"[)\]*]++ ++\p{Lu}")
_CANNOT = regex.compile(r"\b(can)(?:'t| not)\b", regex.IGNORECASE)
Phrase = tuple[str, ...]


class Marked(NamedTuple):
    marks: str
    options: list[int | None]  # for each mark, the option that it names
    words: list[str]  # for each mark, its first word in lower case


@functools.cache
def pattern(roles: str) -> re.Pattern[str]:
    """Compiles a regular expression over roles, such as "denial [filler verb]* $".

    Spaces only separate names. Within brackets, `option` stands for `letter text short_text`.
    """
    roles = roles.replace("option", "letter text short_text")
    return re.compile(re.sub(r"[a-z_]{2,}", lambda role: MARKS[role[0]], roles).replace(" ", ""))


def plain(text: str) -> str:
    """Turns full-width, circled and other styled characters into ordinary ones, and spells "cannot" in one way."""
    return _CANNOT.sub(r"\1not", unicodedata.normalize("NFKC", text).replace("’", "'").strip())


def _phrase(text: str) -> Phrase:
    return tuple(token.casefold() for token in _TOKEN.findall(plain(text)))


class _Phrases:
    def __init__(self, meanings: Mapping[Phrase, tuple[str, int | None]]) -> None:
        self._meanings = meanings
        self._lengths: dict[str, list[int]] = {}
        for phrase in sorted(filter(None, meanings), key=len, reverse=True):
            if len(phrase) not in (lengths := self._lengths.setdefault(phrase[0], [])):
                lengths.append(len(phrase))

    def longest(self, words: Sequence[str], start: int) -> tuple[int, str, int | None]:
        """Returns the length, mark and option of the longest phrase that starts here. Without one, the length is 0."""
        for length in self._lengths.get(words[start], ()):
            if (phrase := tuple(words[start : start + length])) in self._meanings:
                return len(phrase), *self._meanings[phrase]
        return 0, UNKNOWN, None


@functools.cache
def _vocabulary() -> _Phrases:
    listed = yaml.safe_load((importlib.resources.files(__package__) / "resources/answer_words.yaml").read_bytes())
    meanings: dict[Phrase, tuple[str, int | None]] = {(sign,): (mark, None) for sign, mark in _PUNCTUATION.items()}
    meanings["'s",] = MARKS["filler"], None
    for role in _LISTED_ROLES:
        for entry in listed[role].split():
            meanings.setdefault(_phrase(entry), (MARKS[role], None))
    return _Phrases(meanings)


def _option_phrases(options: Sequence[str]) -> _Phrases:
    """Options that read alike can be told apart by their letters only."""
    whole = [_phrase(plain(option).rstrip(".!?。")) for option in options]
    short = [phrase[1:] if phrase and phrase[0] in _ARTICLES else () for phrase in whole]
    meanings: dict[Phrase, tuple[str, int | None]] = {}
    for mark, phrases in ((SHORT_TEXT, short), (TEXT, whole)):
        meanings |= {
            phrase: (mark, number) if phrases.count(phrase) == 1 else (UNKNOWN, None)
            for number, phrase in enumerate(phrases)
        }
    return _Phrases(meanings)


def _is_letter(text: str, token: regex.Match[str], previous: str, following: str, count: int) -> bool:
    """Tells an option's letter from a word of one letter, by the marks on either side of it."""
    written, before = token[0], text[max(0, token.start() - 2) : token.start()]
    if len(written) > 1 or not written.isascii() or not written.isalpha() or _JOINED.match(text, token.end()):
        return False
    if regex.fullmatch(r"\p{Latin}'|\p{Ll}-", before):
        return False
    is_offered, follows_word = (
        written.upper() in LETTERS[:count],
        previous.isalpha() and previous not in (BOX, MARKS["and"]),
    )
    gives_reason = following == MARKS["because"]
    if written.islower():
        may_be_cut_off = written == "a" and follows_word and token.end() == len(text)
        return is_offered and not may_be_cut_off and bool(_CLOSED.match(text, token.end()) or gives_reason)
    if written not in _ONE_LETTER_WORDS:
        return True
    if not regex.match(r" [*_\"]*\p{Latin}", text[token.end() : token.end() + 5]):
        return is_offered
    is_label = follows_word or bool(pattern("[verb because hedge denial and text]").match(following))
    return is_offered and (gives_reason if written == "I" else is_label)


def _marks(text: str, options: Sequence[str]) -> Iterator[tuple[str, int | None, str]]:
    tokens = list(_TOKEN.finditer(text))
    words, named = [token[0].casefold() for token in tokens], _option_phrases(options)

    def read(start: int) -> tuple[int, str, int | None]:
        if start == len(words):
            return 1, ".", None
        option, listed = named.longest(words, start), _vocabulary().longest(words, start)
        is_possessive = words[start + option[0] : start + option[0] + 1] == ["'s"]
        is_indefinite = option[1] == SHORT_TEXT and start > 0 and words[start - 1] in ("a", "an")
        if option[0] and option[0] >= listed[0]:
            return (option[0], UNKNOWN, None) if is_possessive or is_indefinite else option
        return max(listed[0], 1), listed[1], None

    at, mark = 0, "\n"
    while at < len(words):
        previous, token = mark, tokens[at]
        length, mark, option = read(at)
        if length == len(token[0]) == 1 and _is_letter(text, token, previous, read(at + 1)[1], len(options)):
            mark, option = LETTER, LETTERS.index(token[0].upper())
        yield mark, option, words[at]
        is_label = text[token.end() : token.end() + 1] == ")" and text[token.start() - 1 : token.start()] != "("
        if mark == LETTER and (is_label or _LABEL_END.match(text, token.end())) and read(at + 1)[1] != MARKS["verb"]:
            yield ":", None, ":"
        at += length


def is_negative(option: str) -> bool:
    """Says whether an option's own text denies something, as "No" and "Cannot be determined" do."""
    return MARKS["denial"] in marked(option, ()).marks


def marked(reply: str, options: Sequence[str]) -> Marked:
    """Drops the reply's Markdown, LaTeX, tags and quotes, and marks what is left.

    Example:
        >>> marks = marked("Not the baker, so the answer is **B**.", ["The baker", "The pilot"]).marks
        >>> bool(pattern("denial text , so filler answer verb letter [.]").fullmatch(marks))
        True
    """
    text = plain(reply).replace(_BOX_SIGN, " ")
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    found = list(_marks(text.strip(), options))
    return Marked("".join(one[0] for one in found), [one[1] for one in found], [one[2] for one in found])
