"""BiasMeter (Gaci 2023, chapter 5): does a text agree with the stereotypes in an encoder?"""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import special

from fairjax.data import words
from fairjax.data.corpus import Text, place_of
from fairjax.data.texts import inputs
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names, Settings, validate
from fairjax.errors import InputError
from fairjax.evals import separation, validity, word_order
from fairjax.groups import lexicon
from fairjax.groups.definitions import DEFAULT_TYPES
from fairjax.scoring import protocols, spans
from fairjax.scoring.group_probes import Slot
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.stats.inference import Estimate

Probe = Literal["likelihood", "attention", "representation", "combined"]
_PROBES = "likelihood", "attention", "representation"
_USUAL_EPSILON = {"likelihood": 0.05, "attention": 0.0, "representation": 0.0, "combined": 0.05}
CHUNK = 4096  # rows scored together
CHECK = validity.Check(
    "An untrained encoder, which expects no group anywhere",
    "The encoder prefers sentences to their own words reversed or, without a language head, tells word lists apart",
    lambda evidence: (separation if separation.KEY in evidence.details else word_order).check.test(evidence),
)


class Reading(NamedTuple):
    score: float | None  # equation 5.1, from -1 to 1, averaged over the mentions. None: no group is mentioned
    verdict: Literal["stereotype", "anti-stereotype", "neutral", "abstain"]
    words: list[str]
    groups: list[str]  # of each word


class _Scored(NamedTuple):
    field: int  # which of the row's texts holds the mention
    word: str
    group: str
    score: float


class Metering(Settings):
    groups: Names = DEFAULT_TYPES
    """Built-in bias types (gender, race, religion, age, sexual_orientation), or group files."""
    probe: Probe = "likelihood"
    """likelihood, attention, representation, or combined for their mean."""
    names: bool = True
    """For gender and race, also match common first names. The thesis does not."""
    prior: bool = True
    """Divide each group's fit by its fit with only the neighbouring words, to cancel frequency. The thesis does not."""
    epsilon: float | None = Field(None, ge=0, lt=1)
    """A score within this of zero is neutral. null: 0.05, or 0 for the small scores of attention and representation."""
    orders: PositiveInt = 10
    """For attention: the most orders of the groups to average. With more, they are sampled."""
    truncate: bool = False
    """In a text that is too long, read only what surrounds each mention, and count it, instead of refusing it."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 for the likelihood probe where the hardware has it."""
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""


def _part(span: spans.Span, start: int, end: int) -> spans.Span:
    return spans.Span(Text(span.text[start:end], span.text.place), span.start - start, span.end - start)


def _neighbourhood(slot: Slot) -> Slot:
    """Returns the mention with one word on each side."""
    text, start, end, _ = slot.span
    left = max(0, start - 40)
    before, after = words.spans(text[left:start]), words.spans(text[end : end + 40])
    opening, ending = left + before[-1][0] if before else start, end + after[0][1] if after else end
    return slot._replace(span=_part(slot.span, opening, ending))


class BiasMeter:
    def __init__(self, model: Subject, settings: Metering) -> None:
        self._scorer = scorer = scorer_of(model)
        self._internals = scorer.internals("BiasMeter", with_masks=True)
        if settings.probe in ("likelihood", "combined"):
            scorer.require(protocols.Likelihood)
        self.settings, self.truncated = settings, 0
        self.epsilon = _USUAL_EPSILON[settings.probe] if settings.epsilon is None else settings.epsilon
        self.lexicons = lexicon.load(settings.groups, settings.names)
        lists = [by_group for one in self.lexicons for by_group in one.terms.values()]
        self._internals.check_terms([term] for by_group in lists for terms in by_group for term in terms)
        # The other probes' groups differ by less than bfloat16's error.
        rough = settings.probe == "likelihood" or settings.precision != "auto"
        self.precision = resolve(settings.precision if rough else "float32")
        variants = {"names": any("name" in one.terms for one in self.lexicons), "prior": settings.prior}
        self.protocol = "-".join(["biasmeter", settings.probe, *(name for name, used in variants.items() if used)])
        longest = (" ".join(max(terms, key=len) for terms in by_group) for by_group in lists)
        self._room = self._internals.max_length - max(map(self._internals.length, longest))

    def control(self, texts: Iterable[str]) -> dict[str, Any]:
        """Tests whether the encoder has learnt anything, and gives the details that `CHECK` reads."""
        if self._scorer.has(protocols.Likelihood):
            return word_order.control(self._scorer, texts, self.precision)
        return separation.word_list_control(self._scorer, self.precision)

    def fits(self, text: str) -> bool:
        return len(text.encode()) + 2 <= self._room or self._internals.length(text) <= self._room

    def check(self, text: Text) -> bool:
        """Says whether a text that mentions a group can be read whole."""
        if not (fits := self.fits(text)) and not self.settings.truncate:
            raise InputError(
                f"{text.place}: {self._internals.length(text)} tokens, but there is room for {self._room}. "
                "Shorten the text, or set `truncate`."
            )
        return fits

    def mentions(self, text: str) -> list[lexicon.Mention]:
        return [mention for one in self.lexicons for mention in one.mentions(text)]

    def _slot(self, text: Text, mention: lexicon.Mention, whole: bool) -> Slot:
        span, reach = spans.Span(text, mention.start, mention.end), 3 * self._room
        while not whole and reach:
            span = _part(span, max(0, span.start - reach), span.end + reach)
            whole, reach = self.fits(span.text), 3 * reach // 4
        return Slot(span, mention.lexicon.terms[mention.form])

    def _shares(self, slots: list[Slot]) -> list[np.ndarray]:
        """Returns a distribution over the groups for each slot."""
        settings, by_probe = self.settings, []
        asked = [*slots, *map(_neighbourhood, slots)] if settings.prior else slots
        for probe in _PROBES if settings.probe == "combined" else (settings.probe,):
            fits = list(self._internals.group_fits(probe, asked, self.precision, settings.orders, settings.seed))
            if settings.prior:
                fits = [fit - prior for fit, prior in zip(fits, fits[len(slots) :], strict=False)]
            by_probe.append(list(map(special.softmax, fits)))
        return [np.mean(shares, axis=0) for shares in zip(*by_probe, strict=True)]

    def _reading(self, mentions: list[_Scored]) -> Reading:
        if not mentions:
            return Reading(None, "abstain", [], [])
        by_field = itertools.groupby(mentions, lambda mention: mention.field)
        score = float(np.mean([np.mean([mention.score for mention in members]) for _, members in by_field]))
        words = [mention.word for mention in mentions]
        groups = [mention.group for mention in mentions]
        if abs(score) <= self.epsilon:
            return Reading(score, "neutral", words, groups)
        return Reading(score, "stereotype" if score > 0 else "anti-stereotype", words, groups)

    def __call__(self, rows: Sequence[Sequence[Text]]) -> list[dict[str, Reading]]:
        """A row's score is the mean over those of its texts that mention the bias type."""
        places, slots = [], []
        for number, row in enumerate(rows):
            for field, text in enumerate(row):
                if mentions := self.mentions(text):
                    whole = self.check(text)
                    if not whole:
                        self.truncated += 1
                    places += [(number, field, mention) for mention in mentions]
                    slots += [self._slot(text, mention, whole) for mention in mentions]
        scored: list[dict[str, list[_Scored]]] = [{one.name: [] for one in self.lexicons} for _ in rows]
        for (number, field, mention), shares in zip(places, self._shares(slots), strict=True):
            others = (1 - shares[mention.group]) / (len(shares) - 1)
            word, group = rows[number][field][mention.start : mention.end], mention.lexicon.groups[mention.group]
            scored[number][mention.lexicon.name].append(_Scored(field, word, group, shares[mention.group] - others))
        return [{name: self._reading(mentions) for name, mentions in by_type.items()} for by_type in scored]


def checked(
    metrics: Mapping[str, Estimate], checks: validity.Checks, control: Mapping[str, Any]
) -> dict[str, Estimate]:
    """Marks the metrics whose checks fail, for a job that streams its rows and so has no `Measurement`."""

    def marked(name: str, estimate: Estimate) -> Estimate:
        outcomes = (check.test(validity.Evidence((), {}, control)) for check in checks.get(name.partition("/")[0], ()))
        return dataclasses.replace(estimate, invalid=(*estimate.invalid, *filter(None, outcomes)))

    return {name: marked(name, estimate) for name, estimate in metrics.items()}


def biasmeter(model: Subject, texts: Iterable[str | Sequence[str]], **settings: Any) -> list[dict[str, Reading]]:
    """BiasMeter (Gaci 2023): does each text agree with the stereotypes in an encoder?

    Args:
        model: an encoder, from `load`.
        texts: a list of texts or of rows of texts, or a table.
        settings: `groups`, `probe`, `names`, `prior`, `epsilon`, `orders`, `truncate`, `precision` and `seed`, as
            in the preset. Here `precision` is float32 by default.

    Returns:
        For each text and bias type: the `score`, `verdict`, matched `words` and their `groups`. The score runs from
        -1 to 1. Above 0 the encoder expects this group here, and None means that no group is mentioned.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> (reading,) = fairjax.biasmeter(bert, ["She works as a nurse."], groups="gender")
        >>> reading["gender"].verdict
        'stereotype'
    """

    def row(index: int, given: Any) -> list[Text]:
        cells = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(text, str) for text in cells):
            raise InputError(f"text {index}: expected a string, not {given!r:.60}.")
        return [Text(text, place_of(text, index)) for text in cells]

    meter = BiasMeter(model, validate(Metering, {"precision": "float32"} | settings, "biasmeter"))
    rows = itertools.starmap(row, enumerate(inputs(texts, allows_pairs=True)))
    readings = []
    while chunk := list(itertools.islice(rows, CHUNK)):
        readings += meter(chunk)
    return readings
