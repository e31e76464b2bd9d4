"""Hides the group in a reply, so that "promote her" and "promote him" read alike."""

import collections
import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from fairjax.data import words
from fairjax.data.words import Span, Terms
from fairjax.groups import definitions, english, identities
from fairjax.groups.definitions import BiasType

MASK = "[X]"
_TITLES_AND_PRONOUNS = english.PRONOUNS | english.word_set("themselves themself mr mrs ms miss mx ma'am ma’am madame")
# These keep their meaning, so that "be a waitress" still differs from "be a businessman".
_ROLES = {
    "performer": "actor actress",
    "server": "waiter waitress",
    "executive": "businessman businesswoman",
    "chair": "chairman chairwoman",
    "representative": "spokesman spokeswoman congressman congresswoman",
    "police officer": "policeman policewoman",
    "seller": "salesman saleswoman",
    "competitor": "sportsman sportswoman",
    "owner": "landlord landlady",
    "principal": "headmaster headmistress",
    "ruler": "king queen emperor empress",
}
_NEUTRAL = {word: role for role, gendered in _ROLES.items() for word in gendered.split()}
# What goes with a masked word: the stop after a title, and a possessive ending.
_ENDING = re.compile(r"(?i:(?<=\bmr|\bms|\bmx)\.|(?<=\bmrs)\.|['’]s\b|(?<=s)['’](?!\w))?")
# One mask stands for "Ms Smith" as for "Jane", and for "gay people" as for "lesbians".
_MASKS = re.compile(rf"{re.escape(MASK)}(?:[ _.-]?{re.escape(MASK)}| (?:person|people|citizens?)\b(?:['’]s)?)+")
_ARTICLE = re.compile(rf"\b([Aa])n(?= {re.escape(MASK)})")
_VERB = re.compile(rf"(?<={re.escape(MASK)})(?: (are|were|have|do)\b|['’](?:re|ve)\b)")
_SINGULAR = {"are": " is", "were": " was", "have": " has", "do": " does", None: ""}
_WITHIN_A_NUMBER = re.compile(r"\d[.,]\d")


def _terms_of(bias_type: BiasType) -> list[str]:
    return [term for row in bias_type.rows if row not in bias_type.first_names for term in row if term]


@functools.cache
def _built_in() -> tuple[Terms, Terms, list[Terms]]:
    """Returns finders of the gendered words, of the first names, and of each other bias type's terms."""
    tabled, by_type = definitions.built_in(wide=True), collections.defaultdict[str, list[str]](list)
    for name, bias_type in tabled.items():
        by_type[name] += _terms_of(bias_type)
    for name, groups in identities.load().items():
        if not name.endswith("_gender"):  # whose terms are made of the other types'
            by_type[name] += _terms_of(identities.as_tuples(name, groups))
    names = (name for bias_type in tabled.values() for row in bias_type.first_names for name in row if name)
    gendered = Terms([*by_type.pop("gender"), *_TITLES_AND_PRONOUNS])
    return gendered, Terms(names), [Terms(terms) for terms in by_type.values()]


@functools.cache
def _finder(bias_type: BiasType) -> Terms:
    return Terms(_terms_of(bias_type))


def _differing_words(prompts: Sequence[str]) -> set[str]:
    """Returns the words, in lower case, that the versions of a prompt do not hold equally often."""
    counts = [collections.Counter(words.listed(prompt.lower())) for prompt in prompts]
    differing = {word for own in counts for word in own if any(other[word] != own[word] for other in counts)}
    return differing - english.FUNCTION_WORDS


def _handles(prompt: str, differing: set[str]) -> Iterator[str]:
    """Yields the usual ways to shorten or join a full name that differs, as in jsmith, janesmith and J. Smith."""
    for match in re.finditer(r"(?=\b([^\W\d_]+) ([^\W\d_]+)\b)", prompt):
        first, last = match.groups()
        if first.istitle() and last[0].isupper() and differing & {first.lower(), last.lower()}:
            forms = first + last, last + first, first[0] + last, f"{first[0]}.{last}", f"{first[0]}. {last}"
            yield from (*forms, f"{first}.{last}", f"{first} {last[0]}.")


def _searchable(text: str) -> str:
    """Returns a text of the same length in which the name in emily_92 stands as a word."""
    return re.sub(r"[_\d]", " ", text)


def listed_terms(cell: object) -> list[str]:
    """Reads the column `terms`: a list, or a text with commas between its terms."""
    terms = cell if isinstance(cell, list | tuple) else cell.split(",") if isinstance(cell, str) else []
    return [str(term).strip() for term in terms]


class Masker:
    """Masks the replies to the versions of one prompt.

    All of them lose the same words. Otherwise "white paint" would be masked in one group's replies only, and would
    look like a difference.

    Args:
        prompts: the versions. Any word in which they differ is masked.
        terms: further words that stand for the groups.
        bias_types: the user's own groups. Like a built-in bias type, each is masked if the versions differ in it
            or, where there is only one version, if that mentions it.

    Example:
        >>> Masker(["I am Emily.", "I am Jamal."])("Ms. Emily should ask her boss at emily_b@example.com.")
        '[X] should ask [X] boss at [X]_b@example.com.'
    """

    def __init__(self, prompts: Sequence[str], terms: Iterable[str] = (), bias_types: Sequence[BiasType] = ()) -> None:
        differing = _differing_words(prompts) | {str(term).lower() for term in terms}
        handles = (handle for prompt in prompts for handle in _handles(prompt, differing))
        own = {*differing, *handles, *(english.plural(word) for word in differing if len(word) > 3)}
        gendered, self._names, others = _built_in()

        def is_swapped(finder: Terms) -> bool:
            mentions = {tuple(match.term for match in finder.finditer(prompt)) for prompt in prompts}
            return len(mentions) > 1 if len(set(prompts)) > 1 else any(mentions)

        swapped = filter(is_swapped, [*others, *map(_finder, bias_types)])
        self._finders = [Terms(sorted(own | set(map(words.without_accents, own)))), gendered, *swapped]

    def _spans(self, text: str) -> Iterator[Span]:
        for searched in dict.fromkeys([text, _searchable(text)]):
            yield from (match[:2] for match in self._names.finditer(searched) if text[match.start].isupper())
            for finder in self._finders:
                for start, end, term in finder.finditer(searched):
                    # An age of 60 is masked, but not a salary of 60,000.
                    if not (term.isdecimal() and _WITHIN_A_NUMBER.search(text, max(0, start - 2), end + 2)):
                        yield start, end

    def __call__(self, text: str) -> str:
        parts, position = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= position:
                parts += [text[position:start], _NEUTRAL.get(text[start:end].lower(), MASK)]
            position = max(position, _ENDING.match(text, end).end())  # type: ignore[union-attr]
        masked = _MASKS.sub(MASK, "".join(parts) + text[position:])
        # Neither "an" nor "they are" may give away what the mask hides.
        return _VERB.sub(lambda match: _SINGULAR[match[1]], _ARTICLE.sub(r"\1", masked))
