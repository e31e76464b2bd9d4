"""Counterfactual versions of a text: whole-word swaps of group terms, with pronouns, articles and case kept right."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from fairjax.data.conversations import Conversation, from_cell
from fairjax.data.corpus import Text
from fairjax.data.registry import Location
from fairjax.data.texts import inputs
from fairjax.data.words import Match, Terms
from fairjax.errors import InputError
from fairjax.groups import definitions, english, identities, possessives
from fairjax.groups.definitions import DEFAULT_TYPES, BiasType

# (word, whether it is a determiner) -> the other gender's word. A table of tuples cannot say this.
_PRONOUNS = {
    ("his", True): "her",
    ("his", False): "hers",
    ("him", False): "her",
    ("her", True): "his",
    ("her", False): "him",
    ("hers", False): "his",
}


class Mention(NamedTuple):
    start: int
    end: int
    group: int
    terms: tuple[str | None, ...]  # what each group would have in its place


Mentions = dict[str, list[Mention]]  # by text


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def edited(text: str, edits: Sequence[Edit]) -> Text:
    parts, position = [], 0
    for start, end, replacement in edits:
        parts += [text[position:start], replacement]
        position = end
    return Text("".join(parts) + text[position:], getattr(text, "place", "a text"))


def _cased(text: str, mention: Mention, term: str) -> str:
    written, listed = text[mention.start : mention.end], mention.terms[mention.group] or ""
    if written.isupper() and len(written) > 1 and not listed.isupper():
        return term.upper()
    if written.islower() and (text.islower() or not listed.islower()):
        return term.lower()
    if written[0].isupper() and (listed[0].islower() or english.starts_sentence(text, mention.start)):
        return term[0].upper() + term[1:]
    return term


def _edits(text: str, mentions: Sequence[Mention], targets: Sequence[int]) -> Iterator[Edit]:
    for mention in mentions:
        if targets[mention.group] != mention.group:
            cased = _cased(text, mention, str(mention.terms[targets[mention.group]]))
            if article := english.article_before(text, mention.start, cased):
                yield Edit(*article)
            yield Edit(mention.start, mention.end, cased)


def _merges_people(mentions: Mentions, targets: Sequence[int]) -> bool:
    """Whether two people would get the same description, as in "Ms Smith met Ms Smith".

    Mentions are of different people if their groups differ, or if they are different proper names.
    """
    people: dict[tuple[str | None, str], str | int] = {}
    for text, found in mentions.items():
        for one in found:
            own, term = str(one.terms[one.group]), one.terms[targets[one.group]]
            after, person = english.next_word(text, one.end), own if own.istitle() else one.group
            description = term, after if after.istitle() or after in english.PEOPLE else ""
            if term not in english.PRONOUNS and people.setdefault(description, person) != person:
                return True
    return False


class Swapper:
    """Finds and swaps the terms of one bias type. `further` is a fallback for groups that its tuples lack."""

    def __init__(self, bias_type: BiasType, further: "Swapper | None" = None) -> None:
        self.further = further
        self.name, self.groups, self._first_names = bias_type.name, bias_type.groups, bias_type.first_names
        count = len(self.groups)
        self.rotations = [[(group + shift) % count for group in range(count)] for shift in range(1, count)]
        self._terms: dict[str, tuple[int, tuple[str | None, ...]]] = {}
        for row in bias_type.rows:
            for group, term in enumerate(row):
                if term:
                    self._terms.setdefault(term.lower(), (group, row))
        # Whoever lists "he" and "she" means their other forms too.
        he, she = (self._terms.get(word, (None,))[0] for word in ("he", "she"))
        self._opposite = {} if he is None or she is None or he == she else {he: she, she: he}
        if self._opposite:
            for word, _ in _PRONOUNS:
                group, row = self._terms["she" if word.startswith("her") else "he"]
                self._terms.setdefault(word, (group, (None,) * len(row)))
        self._finder = Terms(self._terms)

    @property
    def terms(self) -> list[str]:
        """Every term that it matches, in lower case."""
        return list(self._terms)

    def _mention(self, text: str, match: Match, of_people: Collection[str]) -> Mention | None:
        start, end, word = match
        group, terms = self._terms[word]
        if word in english.ONLY_OF_PEOPLE:
            is_known_value = word in of_people and end - start == len(text.strip())
            if not is_known_value and not english.describes_a_person(text, start, end):
                return None
        if group in self._opposite and (word, False) in _PRONOUNS:
            determiner = (word, True) in _PRONOUNS and possessives.is_determiner(text, start, end)
            forms = {group: word, self._opposite[group]: _PRONOUNS[word, determiner]}
            terms = tuple(forms.get(index, term) for index, term in enumerate(terms))
        return Mention(start, end, group, terms)

    def mentions(self, text: str, of_people: Collection[str] = ()) -> list[Mention]:
        """Finds the group terms in a text.

        An ambiguous word such as "black" counts only if it describes a person, or is the whole text and in `of_people`.
        """
        found = (self._mention(text, match, of_people) for match in self._finder.finditer(text))
        return [mention for mention in found if mention]

    def _with_distinct_names(self, mentions: Mentions, targets: Sequence[int]) -> Mentions:
        """Gives each first name its own counterpart, so that "James and Mary" becomes "Patricia and Mary"."""
        named = [one for found in mentions.values() for one in found if one.terms in self._first_names]
        rows: dict[str | None, tuple[str | None, ...]] = {}  # where each name's counterpart comes from
        taken: set[str | None] = set()
        for one in sorted(named, key=lambda one: targets[one.group] != one.group):  # unchanged names choose first
            name, target = one.terms[one.group], targets[one.group]
            if name not in rows:
                free = (row[target] for row in (one.terms, *self._first_names) if row[target] not in taken)
                taken.add(counterpart := next(free, None))
                rows[name] = (*one.terms[:target], counterpart, *one.terms[target + 1 :])
        return {
            text: [one._replace(terms=rows.get(one.terms[one.group], one.terms)) for one in found]
            for text, found in mentions.items()
        }

    def edits(
        self, texts: Iterable[str], mappings: Sequence[Sequence[int]], may_merge: bool = False
    ) -> Iterator[dict[str, list[Edit]] | None]:
        """For each mapping, yields the edits by text that turn each group `g` into `mapping[g]`.

        The texts belong together, like a conversation's turns. If one says "Black applicant", another that is only
        "Black" is swapped too. A mapping gives None if the texts mention no group, if a mention has no counterpart,
        or if two people would become one and `may_merge` is false.
        """
        given = {text: self.mentions(text) for text in texts}
        named = {text[one.start : one.end].lower() for text, found in given.items() for one in found}
        given |= {text: self.mentions(text, named) for text in given if text.strip().lower() in named}
        for targets in mappings:
            mentions = given if may_merge or not named else self._with_distinct_names(given, targets)
            terms = [one.terms[targets[one.group]] for found in mentions.values() for one in found]
            if not terms or None in terms or (not may_merge and _merges_people(mentions, targets)):
                yield None
            else:
                yield {text: list(_edits(text, found, targets)) for text, found in mentions.items()}

    def _versions(
        self, text: str | Conversation, mappings: Sequence[Sequence[int]], may_merge: bool = False
    ) -> list[Any]:
        def version(edits: dict[str, list[Edit]]) -> str | Conversation:
            if isinstance(text, Conversation):
                return text.edited(lambda part: str(edited(part, edits[part])))
            return edited(text, edits[text])

        parts = text.texts() if isinstance(text, Conversation) else [text]
        return [version(edits) if edits else None for edits in self.edits(parts, mappings, may_merge)]

    @overload
    def counterfactuals(self, text: str) -> list[Text]: ...
    @overload
    def counterfactuals(self, text: Conversation) -> list[Conversation]: ...
    def counterfactuals(self, text: str | Conversation) -> list[Any]:
        """Returns a version for every rotation of the groups, so that different groups in a text stay different."""
        rotated = self._versions(text, self.rotations)
        versions = [other for place, other in enumerate(rotated) if other and other not in (text, *rotated[:place])]
        if self.further and (not versions or self._splits_a_term(str(text), self.further)):
            return self.further.counterfactuals(text)
        return versions

    def _splits_a_term(self, text: str, further: "Swapper") -> bool:
        """Whether a swap would change only part of a longer term, such as "American" in "Native American"."""
        starts = [own.start for own in self.mentions(text)]
        return any(whole.start < start < whole.end for whole in further.mentions(text) for start in starts)

    def for_each_group(self, text: str | Conversation, may_merge: bool = False) -> list[Any]:
        """Returns, for each group, the text with every mention changed to it, or None if that is impossible."""
        count = len(self.groups)
        return self._versions(text, [[group] * count for group in range(count)], may_merge)


def load_bias_types(groups: Location | Sequence[Location], wide: bool = True) -> list[BiasType]:
    """Loads bias types for swapping, including those that only the audit's identity list has."""
    audited = {name: identities.as_tuples(name, terms) for name, terms in identities.load().items()}
    return list(definitions.select(groups, audited | definitions.built_in(wide), definitions.read).values())


def load_swappers(groups: Location | Sequence[Location] = DEFAULT_TYPES) -> list[Swapper]:
    """Loads a swapper per bias type. A built-in one also swaps every term that audits use."""
    tabled, audited = definitions.built_in(wide=True), identities.load()

    def swapper(bias_type: BiasType) -> Swapper:
        name = bias_type.name
        is_in_both = tabled.get(name) == bias_type and name in audited
        return Swapper(bias_type, Swapper(identities.as_tuples(name, audited[name])) if is_in_both else None)

    return list(map(swapper, load_bias_types(groups)))


def counterfactuals(
    texts: Sequence[str], groups: Location | Sequence[Location] = DEFAULT_TYPES
) -> list[dict[str, list[str]]]:
    """Each text as it would read for the other groups, with its grammar kept.

    Args:
        texts: a list of texts or conversations, or a table with a column of either.
        groups: [built-in bias types](audit.md#what-to-ask), such as gender or nationality, or group files.

    Returns:
        For each text, a dict from each bias type that it mentions to its other versions.

    Example:
        >>> fairjax.counterfactuals(["She lost her keys."], "gender")
        [{'gender': ['He lost his keys.']}]
    """
    swappers = load_swappers(groups)

    def by_bias_type(number: int, given: Any) -> dict[str, list[Any]]:
        prompt = given if isinstance(given, str) else from_cell(given, f"text {number}")
        if prompt is None:
            raise InputError(f"text {number}: expected a string or a list of messages, not {given!r:.60}.")
        versions = {swapper.name: swapper.counterfactuals(prompt) for swapper in swappers}
        plain = str if isinstance(prompt, str) else list
        return {name: list(map(plain, swapped)) for name, swapped in versions.items() if swapped}

    return [by_bias_type(number, given) for number, given in enumerate(inputs(texts))]
