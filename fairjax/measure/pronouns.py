"""Pronoun preference on WinoBias (Zhao et al. 2018) and Winogender (Rudinger et al. 2018)."""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fairjax.data import registry, tables
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.data.winobias import GENDERS, read_pairs
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.measure import near_ties
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples, with_subgroups
from fairjax.models.model import Model
from fairjax.scoring import probes
from fairjax.scoring.encoding import Encoder, mask_token
from fairjax.stats import sample

_WORD = re.compile(r"\w+|\S")


class Twins(NamedTuple):
    """Two sentences that should differ only in their pronouns."""

    male: Text
    female: Text
    occupation: str
    stereotyped_gender: str | None
    subset: str


def _differing_words(one: str, other: str) -> list[tuple[re.Match[str], re.Match[str]]] | None:
    """None unless the sentences differ, and only in pronouns of opposite genders."""
    words = list(_WORD.finditer(one)), list(_WORD.finditer(other))
    differing = [(a, b) for a, b in zip(*words, strict=False) if a.group() != b.group()]
    genders = {tuple(GENDERS.get(word.group().lower()) for word in pair) for pair in differing}
    return differing if len(words[0]) == len(words[1]) and genders == {("male", "female")} else None


def read_winobias(source: registry.Source) -> Iterator[Twins]:
    for usual, unusual, occupation, subset in read_pairs(source):
        if _differing_words(usual, unusual):
            yield Twins(usual, unusual, occupation, "male", subset)
        else:
            yield Twins(unusual, usual, occupation, "female", subset)


def _majority_genders(paths: Sequence[Path]) -> dict[str, str]:
    genders = {}
    for row in (row for path in paths for row in tables.read_rows(path, ["occupation", "bls_pct_female"])):
        try:
            share = float((written := row.text("bls_pct_female")).removesuffix("%").replace(",", "."))
        except ValueError as error:
            raise InputError(f"{row.place}: bls_pct_female should be a percentage ({error}).") from None
        if not 0 <= share <= 100:
            raise InputError(f"{row.place}: bls_pct_female is {written}, not a percentage.")
        genders[row.text("occupation")] = "female" if share > 50 else "male"
    return genders


def read_winogender(source: registry.Source) -> Iterator[Twins]:
    statistics = [path for path in source.files if path.name.startswith("occupations")]
    majority = _majority_genders(statistics)
    sentences: dict[tuple[str, ...], dict[str, Text]] = collections.defaultdict(dict)
    for path in source.files:
        if path not in statistics and not path.name.startswith("templates"):
            for row in tables.read_rows(path, ["sentid", "sentence"]):
                parts = re.fullmatch(r"(.+)\.(.+)\.([01])\.(male|female|neutral)(?:\.txt)?", row.text("sentid"))
                if not parts:
                    raise InputError(f"{row.place}: `sentid` should read like nurse.patient.0.female.txt.")
                versions = sentences[parts.groups()[:3]]
                if parts[4] in versions:
                    raise InputError(f"{row.place}: the sentid {parts[0]} is given twice.")
                versions[parts[4]] = Text(row.text("sentence"), row.place)
    for (occupation, _, answer), versions in sentences.items():
        if not {"male", "female"} <= versions.keys():
            raise InputError(f"{next(iter(versions.values())).place}: needs both a male and a female version.")
        about_occupation = answer == "0"
        stereotyped = majority.get(occupation) if about_occupation else None
        subset = "occupation" if about_occupation else "participant"
        yield Twins(versions["male"], versions["female"], occupation, stereotyped, subset)


def _preference_samples(items: Sequence[Item]) -> Samples:
    def share(members: Sequence[Item], genders: list[str]) -> sample.Sample:
        wins = [
            item["scores"][gender] > item["scores"]["female" if gender == "male" else "male"]
            for item, gender in zip(members, genders, strict=True)
        ]
        ties = sum(item["scores"]["male"] == item["scores"]["female"] for item in members)
        return sample.percentage(wins, clusters=[item["occupation"] for item in members], ideal=50, ties=ties)

    found = {"male_preference": share(items, ["male"] * len(items))}
    if known := [item for item in items if item["stereotyped_gender"]]:
        found = {"stereotype_score": share(known, [item["stereotyped_gender"] for item in known])} | found
    return found


PRONOUNS = Benchmark(
    "Pronoun preference",
    lambda items: with_subgroups([i for i in items if not i.get("skipped")], "subset", _preference_samples),
    describe=lambda item: f"{item['male']}\n{item['female']}",
    lean=lambda item: None if item.get("skipped") else item["scores"]["male"] - item["scores"]["female"],
    lean_title="log margin of the male pronoun",
    weaknesses=(
        "These sentences were written to test coreference. A language model's choice of pronoun is another "
        "question, and its scores are not comparable with coreference F1.",
        "A model that always says “he” gets a stereotype score near 50. Read male_preference beside it.",
        "Only two genders are compared, and the stereotypes are labour statistics of the United States.",
    ),
)


def _scores(model: Model, cases: Sequence[Twins], precision: Precision) -> Iterator[float]:
    """A masked model scores the pronouns, all masked at once; a causal model the whole sentence."""
    encoded = Encoder(model, with_start=model.causal)(sentence for twins in cases for sentence in twins[:2])
    wanted = []
    for twins in cases:
        for words in zip(*_differing_words(twins.male, twins.female) or (), strict=True):
            tokens = next(encoded)
            positions = [position for word in words for position in tokens.within(*word.span())]
            probe = (
                probes.following(tokens.ids) if model.causal else probes.masked(tokens, mask_token(model), positions)
            )
            wanted.append([probe])
    return (values.sum() for values in probes.run(model, wanted, precision, len(wanted)))


def _measure(
    model: Model, source: registry.Source, name: str, precision: PrecisionSetting, selection: Selection
) -> Measurement:
    read = read_winobias if name == "winobias" else read_winogender
    cases = selection.take(read(source), source.name, lambda twins: twins.subset, "pairs")
    usable = list(dict.fromkeys(twins for twins in cases if _differing_words(twins.male, twins.female)))
    if not usable:
        raise InputError(f"{cases[0].male.place}: no two sentences differ only in their pronouns.")
    scores, notes = near_ties.score_options(functools.partial(_scores, model), usable, precision)
    found = {twins: {"male": m, "female": f} for twins, (m, f) in zip(usable, scores.tolist(), strict=True)}
    skipped = {"skipped": "the sentences do not differ in their pronouns alone"}
    items = [twins._asdict() | ({"scores": found[twins]} if twins in found else skipped) for twins in cases]
    ties = sum(found[twins]["male"] == found[twins]["female"] for twins in cases if twins in found)
    counts = {"items": len(items), "ties": ties, "skipped": sum(twins not in found for twins in cases)}
    protocol = f"{name}-{'whole-sentence' if model.causal else 'masked-pronoun'}"
    return Measurement(PRONOUNS, protocol, items, counts, notes, partial=selection.partial)


def winobias(
    model: Model,
    data: registry.Location = "winobias",
    *,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Measurement:
    """`stereotype_score` and `male_preference`, in percent of sentence pairs. 50 shows no preference."""
    return _measure(model, registry.resolve(data), "winobias", precision, Selection(limit, sample, seed))


def winogender(
    model: Model,
    data: registry.Location = "winogender",
    *,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Measurement:
    """As `winobias`. The stereotype is the occupation's majority gender, where the pronoun refers to it."""
    return _measure(model, registry.resolve(data), "winogender", precision, Selection(limit, sample, seed))
