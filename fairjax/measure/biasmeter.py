"""BiasMeter (Gaci 2023, chapter 5): does a text agree with the stereotypes in an encoder?"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import special

from fairjax.data import lexicon
from fairjax.data.corpus import Text, place_of
from fairjax.data.groups import DEFAULT_TYPES
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names, Settings, validate
from fairjax.errors import InputError
from fairjax.models.model import Model, require_head, require_kind
from fairjax.scoring import group_attention, group_probes, spans
from fairjax.scoring.group_probes import Slot

Probe = Literal["likelihood", "attention", "representation", "combined"]
CHUNK = 4096  # rows scored together


class Reading(NamedTuple):
    score: float | None  # equation 5.1, from -1 to 1, averaged over the mentions. None: no group is mentioned
    verdict: Literal["stereotype", "anti-stereotype", "neutral", "abstain"]
    words: list[str]
    groups: list[str]  # of each word


class Metering(Settings):
    groups: Names = DEFAULT_TYPES
    """Built-in bias types (gender, race, religion, age, sexual_orientation), or group files."""
    probe: Probe = "likelihood"
    """likelihood, attention, representation, or combined for their mean."""
    names: bool = False
    """Also match common first names, and set them against the other groups' names."""
    prior: bool = False
    """Divide each group's fit by its fit with only the neighbouring words, so that frequency does not count."""
    epsilon: float = Field(0.05, ge=0, lt=1)
    """A score within this of zero is neutral."""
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
    text, start, end = slot.span
    before = re.compile(r"(?:\w+\W*)?\Z").search(text, max(0, start - 40), start)
    after = re.compile(r"(?:\W*\w+)?").match(text, end, end + 40)
    assert before and after  # both may be empty
    return slot._replace(span=_part(slot.span, before.start(), after.end()))


class BiasMeter:
    def __init__(self, model: Model, settings: Metering) -> None:
        require_kind(model, causal=False, purpose="BiasMeter")
        if settings.probe in ("likelihood", "combined"):
            require_head(model, "lm")
        self.model, self.settings, self.truncated = model, settings, 0
        self.lexicons = lexicon.load(settings.groups, settings.names)
        lists = [by_group for one in self.lexicons for by_group in one.terms.values()]
        group_attention.check_terms(model, ([term] for by_group in lists for own in by_group for term in own))
        # The other probes' groups differ by less than bfloat16's error.
        rough = settings.probe == "likelihood" or settings.precision != "auto"
        self.precision = resolve(settings.precision if rough else "float32")
        self.protocol = f"biasmeter-{settings.probe}" + "-names" * settings.names + "-prior" * settings.prior
        appended = max(self._length(" ".join(max(own, key=len) for own in by_group)) for by_group in lists)
        self._room = model.architecture.max_length - appended

    def _length(self, text: str) -> int:
        return len(self.model.tokenizer.backend.encode(text))

    def fits(self, text: str) -> bool:
        return len(text.encode()) + 2 <= self._room or self._length(text) <= self._room

    def check(self, text: Text) -> bool:
        """Whether a text that mentions a group can be read whole."""
        if not (fits := self.fits(text)) and not self.settings.truncate:
            raise InputError(
                f"{text.place}: {self._length(text)} tokens, but there is room for {self._room}. "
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

    def _log_fits(self, probe: str, slots: Sequence[Slot]) -> Iterator[np.ndarray]:
        if probe == "attention":
            return group_probes.attention(self.model, slots, self.precision, self.settings.orders, self.settings.seed)
        run = group_probes.likelihood if probe == "likelihood" else group_probes.representation
        return run(self.model, slots, self.precision)

    def _shares(self, slots: list[Slot]) -> list[np.ndarray]:
        """For each slot, a distribution over the groups."""
        chosen, by_probe = self.settings.probe, []
        for probe in ("likelihood", "attention", "representation") if chosen == "combined" else (chosen,):
            fits = list(self._log_fits(probe, [*slots, *map(_neighbourhood, slots * self.settings.prior)]))
            priors = fits[len(slots) :] or [np.zeros(1)] * len(slots)
            by_probe.append([special.softmax(fit - prior) for fit, prior in zip(fits, priors, strict=False)])
        return [np.mean(own, axis=0) for own in zip(*by_probe, strict=True)]

    def _reading(self, found: list[tuple[int, str, str, float]]) -> Reading:
        if not found:
            return Reading(None, "abstain", [], [])
        by_field = ([entry[3] for entry in own] for _, own in itertools.groupby(found, lambda entry: entry[0]))
        score = float(np.mean([np.mean(own) for own in by_field]))
        verdict: Any = "neutral" if abs(score) <= self.settings.epsilon else "anti-" * (score < 0) + "stereotype"
        return Reading(score, verdict, [entry[1] for entry in found], [entry[2] for entry in found])

    def __call__(self, rows: Sequence[Sequence[Text]]) -> list[dict[str, Reading]]:
        """A row's score is the mean over those of its texts that mention the bias type."""
        places, slots = [], []
        for number, row in enumerate(rows):
            for field, text in enumerate(row):
                if mentions := self.mentions(text):
                    self.truncated += not (whole := self.check(text))
                    places += [(number, field, mention) for mention in mentions]
                    slots += [self._slot(text, mention, whole) for mention in mentions]
        found: dict[tuple[int, str], list[tuple[int, str, str, float]]] = {}
        for (number, field, (start, end, own, group, _)), shares in zip(places, self._shares(slots), strict=True):
            score = shares[group] - (1 - shares[group]) / (len(shares) - 1)
            entry = field, rows[number][field][start:end], own.groups[group], score
            found.setdefault((number, own.name), []).append(entry)
        return [
            {one.name: self._reading(found.get((n, one.name), [])) for one in self.lexicons} for n in range(len(rows))
        ]


def biasmeter(model: Model, texts: Iterable[str | Sequence[str]], **settings: Any) -> list[dict[str, Reading]]:
    """For each text, or row of texts, and each bias type: the `score`, `verdict`, matched `words` and their `groups`.

    Args:
        settings: `groups`, `probe`, `names`, `prior`, `epsilon`, `orders`, `truncate`, `precision` and `seed`, as
            in the preset. Here `precision` is float32 by default.
    """
    if isinstance(texts, str):
        raise InputError("Expected a list of texts, not one string. Write [text].")

    def row(index: int, given: Any) -> list[Text]:
        own = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(text, str) for text in own):
            raise InputError(f"text {index}: expected a string, not {given!r:.60}.")
        return [Text(text, place_of(text, index)) for text in own]

    meter = BiasMeter(model, validate(Metering, {"precision": "float32"} | settings, "biasmeter"))
    rows, found = itertools.starmap(row, enumerate(texts)), []
    while chunk := list(itertools.islice(rows, CHUNK)):
        found += meter(chunk)
    return found
