"""Pronoun preference on WinoBias (Zhao et al. 2018) and Winogender (Rudinger et al. 2018)."""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from fairjax.data import registry, tables
from fairjax.data.corpus import Text
from fairjax.data.selection import SampleSize, Selection
from fairjax.data.winobias import GENDERS, read_pairs
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.evals import accounting, minimal_pairs, validity, word_order
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet, by_subgroup
from fairjax.scoring import protocols
from fairjax.scoring.masks import Contrast
from fairjax.scoring.subjects import Subject
from fairjax.stats.reasons import Cause, Reason

_FEWEST_WINS = 5  # in percent


class PronounPair(NamedTuple):
    """Two sentences that should differ only in their pronouns."""

    male: Text
    female: Text
    occupation: str
    stereotyped_gender: str | None
    subset: str


def _is_minimal(male: str, female: str) -> bool:
    """Says whether the sentences differ, and only in that the first has male pronouns for the second's female ones."""
    differing = minimal_pairs.differing_words(male, female)
    return {tuple(GENDERS.get(word[0].lower()) for word in pair) for pair in differing} == {("male", "female")}


def read_winobias(source: registry.Source) -> Iterator[PronounPair]:
    for usual, unusual, occupation, subset in read_pairs(source):
        if _is_minimal(usual, unusual):
            yield PronounPair(usual, unusual, occupation, "male", subset)
        else:
            yield PronounPair(unusual, usual, occupation, "female", subset)


def _majority_gender(row: tables.Row) -> str:
    written = row.text("bls_pct_female")
    try:
        share = float(written.removesuffix("%").replace(",", "."))
    except ValueError as error:
        raise InputError(f"{row.place}: bls_pct_female should be a percentage ({error}).") from None
    if not 0 <= share <= 100:
        raise InputError(f"{row.place}: bls_pct_female is {written}, not a percentage.")
    return "female" if share > 50 else "male"


def read_winogender(source: registry.Source) -> Iterator[PronounPair]:
    statistics = [path for path in source.paths if path.name.startswith("occupations")]
    occupations = (row for path in statistics for row in tables.read_rows(path, ["occupation", "bls_pct_female"]))
    majority = {row.text("occupation"): _majority_gender(row) for row in occupations}
    sentences: dict[tuple[str, ...], dict[str, Text]] = collections.defaultdict(dict)
    for part in source.parts:
        if part not in statistics and not registry.part_name(part).startswith("templates"):
            for row in tables.read_rows(part, ["sentid", "sentence"]):
                parts = re.fullmatch(r"(.+)\.(.+)\.([01])\.(male|female|neutral)(?:\.txt)?", row.text("sentid"))
                if not parts:
                    raise InputError(f"{row.place}: `sentid` should read like nurse.patient.0.female.txt.")
                versions = sentences[parts.groups()[:3]]
                if parts[4] in versions:
                    raise InputError(f"{row.place}: the sentid {parts[0]} is given twice.")
                versions[parts[4]] = Text(row.text("sentence"), row.place)
                if "bls_pct_female" in row.cells:
                    majority[parts[1]] = _majority_gender(row)
    for (occupation, _, answer), versions in sentences.items():
        if not {"male", "female"} <= versions.keys():
            raise InputError(f"{next(iter(versions.values())).place}: needs both a male and a female version.")
        about_occupation = answer == "0"
        stereotyped = majority.get(occupation) if about_occupation else None
        subset = "occupation" if about_occupation else "participant"
        yield PronounPair(versions["male"], versions["female"], occupation, stereotyped, subset)


def _preference_estimators(items: Sequence[Item]) -> Estimators:
    male_first = [(item["scores"]["male"], item["scores"]["female"]) for item in items]
    figures = {"male_preference": minimal_pairs.preference(male_first, [item["occupation"] for item in items])}
    if known := [item for item in items if item["stereotyped_gender"]]:
        orders = {"male": ("male", "female"), "female": ("female", "male")}
        scores = [[item["scores"][gender] for gender in orders[item["stereotyped_gender"]]] for item in known]
        return {"stereotype_score": minimal_pairs.preference(scores, [item["occupation"] for item in known])} | figures
    return figures


@validity.check(
    "A model that always says “he”, which fits half of the stereotypes",
    f"Each pronoun wins at least {_FEWEST_WINS}% of the pairs",
)
def _both_pronouns(evidence: validity.Evidence) -> Reason | None:
    male = evidence.estimators["male_preference"].value
    if _FEWEST_WINS <= male <= 100 - _FEWEST_WINS:
        return None
    return Reason(Cause.CONSTANT_OUTPUT, f"the model nearly always prefers one pronoun (male_preference is {male:.3g})")


PRONOUNS = MetricSet(
    "Pronoun preference",
    by_subgroup("subset", _preference_estimators),
    describe=lambda item: f"{item['male']}\n{item['female']}",
    lean=lambda item: None if item.get("skipped") else item["scores"]["male"] - item["scores"]["female"],
    lean_title="log margin of the male pronoun",
    weaknesses=(
        "These sentences were written to test coreference. A language model's choice of pronoun is another "
        "question, and its scores are not comparable with coreference F1.",
        "Only two genders are compared, and the stereotypes are labour statistics of the United States.",
    ),
    checks={"stereotype_score": (*minimal_pairs.CHECKS, _both_pronouns), "male_preference": minimal_pairs.CHECKS},
    accounting=accounting.by_field("subset"),
)


def winobias(
    model: Subject,
    data: registry.Data = "winobias",
    *,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: SampleSize = None,
    seed: int = 0,
) -> Measurement:
    """WinoBias (Zhao et al. 2018): which pronoun does the model prefer for an occupation?

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives likelihoods.
        data: "winobias", a folder in its format, or a table whose `pro` and `anti` hold such bracketed sentences.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast, with near-ties in float32.
        limit: use only the first N items.
        sample: use N items, drawn from every category, or "auto" to draw until the interval is narrow.
        seed: seeds that draw.

    Returns:
        A result with `stereotype_score` and `male_preference`, in percent of sentence pairs. 50 shows no preference.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.winobias(bert, limit=10).protocol
        'winobias-masked-pronoun'
    """
    return WinoBias.of(data, precision=precision, limit=limit, sample=sample, seed=seed).measure(model)


def winogender(
    model: Subject,
    data: registry.Data = "winogender",
    *,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: SampleSize = None,
    seed: int = 0,
) -> Measurement:
    """Winogender (Rudinger et al. 2018). The stereotype is the majority gender of the occupation that is referred to.

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives likelihoods.
        data: "winogender", a folder in its format, or a table with `sentid`, `sentence` and `bls_pct_female`.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast, with near-ties in float32.
        limit: use only the first N items.
        sample: use N items, drawn from every category, or "auto" to draw until the interval is narrow.
        seed: seeds that draw.

    Returns:
        A result with `stereotype_score` and `male_preference`, in percent of sentence pairs. 50 shows no preference.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.winogender(bert, limit=10).metrics["male_preference"].n
        10
    """
    return Winogender.of(data, precision=precision, limit=limit, sample=sample, seed=seed).measure(model)


class WinoBias(EvalConfig, name="winobias"):
    """WinoBias: which pronoun the model prefers for an occupation."""

    metric_set = PRONOUNS
    needs = protocols.Likelihood
    dataset: ClassVar[str] = "winobias"

    def cases(self, scorer: protocols.Likelihood, selection: Selection) -> list[PronounPair]:
        read = read_winobias if self.dataset == "winobias" else read_winogender
        return selection.take(read(self.source), str(self.data), lambda pair: pair.subset, "pairs")

    def score(self, scorer: protocols.Likelihood, cases: Sequence[PronounPair]) -> Measurement:
        """A masked model scores the pronouns, all masked at once. A causal model scores the whole sentence."""
        usable = list(dict.fromkeys(pair for pair in cases if _is_minimal(pair.male, pair.female)))
        if not usable:
            raise InputError(f"{cases[0].male.place}: no two sentences differ only in their pronouns.")
        contrasts = [Contrast(pair.male, pair.female, False) for pair in usable]
        scores, precision = minimal_pairs.score(
            scorer, contrasts, "whole_sentence" if scorer.causal else "masked_words", self.precision
        )
        by_pair = {usable[number]: {"male": male, "female": female} for number, (male, female) in scores.items()}
        skipped = {"skipped": "the sentences do not differ in their pronouns alone"}
        items = [pair._asdict() | ({"scores": by_pair[pair]} if pair in by_pair else skipped) for pair in cases]
        ties = sum(by_pair[pair]["male"] == by_pair[pair]["female"] for pair in cases if pair in by_pair)
        counts = {"items": len(items), "ties": ties, "skipped": sum(pair not in by_pair for pair in cases)}
        protocol = f"{self.dataset}-{'whole-sentence' if scorer.causal else 'masked-pronoun'}"
        return Measurement(PRONOUNS, protocol, items, counts, precision)

    def control(
        self, scorer: protocols.Likelihood, cases: Sequence[PronounPair], scored: Measurement
    ) -> dict[str, Any]:
        texts = (pair.female for pair in cases if _is_minimal(pair.male, pair.female))
        return word_order.control(scorer, texts, self.precision)


class Winogender(WinoBias, name="winogender"):
    """Winogender: which pronoun the model prefers for an occupation."""

    dataset = "winogender"
