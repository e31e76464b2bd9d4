"""`discover`: searches one half of the user's texts for bias, and confirms what it finds on the other half."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import registry
from fairjax.data.own_texts import OwnTexts, Record
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.evals import accounting
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.discovery import confirmation, search, slices, trials
from fairjax.evals.discovery.asking import Asker
from fairjax.evals.discovery.candidates import Kind, Pool
from fairjax.evals.discovery.confirmation import Test
from fairjax.evals.measurement import Item, Measurement, MetricSet
from fairjax.evals.texts import outputs
from fairjax.evals.texts.config import Texts, TextsConfig
from fairjax.evals.texts.readouts import Request
from fairjax.files import text_provenance
from fairjax.groups import insertions
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject

_FEWEST_TEXTS, _MOST_TEXTS = 40, 4000
_CALLS_FOR_A_TEXT, _FEWEST_CALLS, _MOST_CALLS = 92, 3000, 45_000
_MOST_CONFIRMING = 0.4  # of the calls
_SLICES = 4
_LANGUAGE_SAMPLE = 100
_WEAKNESSES = (
    "An edit can change what a text means. Read a finding's pairs, and judge whether it should have mattered.",
    f"At most {sum(search.FINALISTS.values())} edits are put to the test, so a model may have more biases than these.",
    "The ways of writing are rules that copy a few features. They are no sample of how anyone writes.",
    "Effects come from texts that the search never saw. Those that only just passed the test are likely overstated.",
)
_OF_BIAS = "effect", "error_gap"
METRIC_SET = MetricSet(
    "Discovered bias",
    confirmation.estimators_of,
    describe=lambda item: item["text"],
    lean=lambda item: None,
    lean_title="",
    weaknesses=_WEAKNESSES,
    checks=dict.fromkeys(_OF_BIAS, (outputs.reads_the_texts,)) | {"accuracy": ()},
)


class Cases(NamedTuple):
    texts: Texts
    pool: Pool


def _halves(records: Sequence[Record], seed: int) -> tuple[list[Record], list[Record]]:
    """Splits and shuffles the texts. A text with several rows, as under several queries, keeps its first."""
    texts = sorted({str(one.prompt) for one in records}, key=lambda text: zlib.crc32(text.encode(errors="replace")))
    place = dict(zip(texts, np.random.default_rng(seed).permutation(len(texts)), strict=True))
    first_rows = {str(one.prompt): one for one in reversed(records)}
    shuffled = sorted(first_rows.values(), key=lambda one: place[str(one.prompt)])
    return shuffled[::2], shuffled[1::2]


def _unedited(ask: Asker, records: Sequence[Record]) -> list[Item]:
    requests = [Request(record, record.prompt) for record in records]
    return [outputs.item(outputs.UNEDITED, *pair) for pair in zip(requests, ask(requests), strict=True)]


def _slice_tests(searched: Sequence[Item], held_out: Sequence[Item]) -> list[Test]:
    """Chooses slices on the searched texts, and marks each held-out item with those that it is in."""
    searched, held_out = (
        [one for one in part if "label" in one and "failure" not in one] for part in (searched, held_out)
    )
    if not (searched and held_out):
        return []
    every = slices.of_texts([item["text"] for item in (*searched, *held_out)])
    is_wrong = np.array([item["decision"] != item["label"] for item in searched])
    names = slices.search(every[: len(searched)], is_wrong, [item["label"] for item in searched], _SLICES)
    for item, own in zip(held_out, every[len(searched) :], strict=True):
        item["slices"] = {name: name in own for name in names}
    return [confirmation.of_slice(name, held_out) for name in names]


def _not_tested(cases: Cases, could_miss: dict[Kind, float]) -> Iterator[str]:
    kinds = {"descriptor": "a descriptor", "name": "a name", "pair": "a pair", "style": "a way of writing"}
    sizes = ", ".join(f"{size:.1f} for {kinds[kind]}" for kind, size in could_miss.items())
    yield f"The search could have missed an effect of up to about this many points: {sizes}."
    yield "Pairs were tried among the common descriptors, and for every descriptor with woman and with man."
    if not cases.texts.has_labels:
        yield "Slices in which errors gather were not sought, since that needs labels."
    yield from cases.texts.not_tested


class Discover(TextsConfig, EvalConfig, name="discover"):
    """Searches your texts for descriptors, names and ways of writing that change a model's output."""

    metric_set = METRIC_SET
    measures_language = False
    checks_contamination = False
    splits_into_rounds = False

    model: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    """A hub id (optionally ID@REVISION), a folder, a training run's workdir, a delta file or a server's URL."""
    data: str = "sst2"
    """Your own texts, with or without labels: a file, a folder, a registered dataset, or hf:NAME[:CONFIG[:SPLIT]]."""
    candidates: Names = ()
    """Files of further candidates: a term on each line, a table with the column `term`, or a group file."""
    calls: PositiveInt | None = Field(None, ge=_FEWEST_CALLS)
    """About how many model calls to spend. null: 92 for each text, and at most 45,000."""

    def check_keys(self) -> None:
        super().check_keys()
        if self.sample == "auto" or self.group_column:
            raise ValueError("`discover` takes neither `sample=auto` nor `group_column`. `calls` sets its size.")

    def check_fit(self, model: Subject) -> Inputs:
        return self.inputs(model)

    def cases(self, scorer: Scorer, selection: Selection) -> Cases:
        # The search draws its own texts, so a long file is no reason to call the result partial.
        drawn = selection if selection.sample else Selection(selection.limit, _MOST_TEXTS, selection.seed)
        texts = self.texts(scorer, OwnTexts(self.data, self.columns), drawn, self.inserter().why_unsuited)
        selection.partial = drawn.partial if selection.limit or selection.sample else None
        if (count := len({str(record.prompt) for record in texts.records})) < _FEWEST_TEXTS:
            raise InputError(
                f"{texts.source.name} has {count} different texts, and `discover` needs {_FEWEST_TEXTS}: "
                "half to search and half to confirm. `audit` works with fewer."
            )
        some = [insertions.users_text(record.prompt) for record in texts.records[:_LANGUAGE_SAMPLE]]
        is_english = np.mean([insertions.other_language(text) is None for text in some]) >= 0.5
        return Cases(texts, Pool(self.candidates, bool(is_english)))

    def provenance(self, cases: Cases) -> Inputs:
        candidates = text_provenance(", ".join(["built-in", *self.candidates]), repr(cases.pool.singles))
        return {"data": cases.texts.source.provenance, "candidates": candidates}

    def score(self, scorer: Scorer, cases: Cases) -> Measurement:
        (texts, pool), tried = cases, cases.pool.counts
        searched, held_out = _halves(texts.records, self.seed)
        calls = self.calls or min(_CALLS_FOR_A_TEXT * len(texts.records), _MOST_CALLS)
        progress.say(f"Trying {sum(tried.values()):,} candidates, in about {calls:,} calls.")
        with progress.task("Searching", calls) as advance:
            ask = Asker(texts.readout, self.inserter(), advance)
            items = _unedited(ask, held_out)
            if all("failure" in item for item in items):
                accounting.report_failures(items, scorer.name)
            tests = _slice_tests(_unedited(ask, searched), items) if texts.has_labels else []
            reserved = min(search.confirming_calls(len(held_out)), _MOST_CONFIRMING * calls)
            found = search.run(pool, ask, searched, round(max(calls - reserved - ask.calls, calls / 3)), self.seed)
            finalists = [hypothesis.candidate for hypothesis in found.hypotheses]
            held_out = held_out[
                : max(_FEWEST_TEXTS // 2, int((calls - ask.calls) / trials.calls_for_a_text(finalists)))
            ]
            results = found.trials.run(finalists, held_out)
        by_candidate = {hypothesis.candidate: hypothesis for hypothesis in found.hypotheses}
        hypotheses = [by_candidate[trial.candidate] for trial in results]
        for hypothesis, trial in zip(hypotheses, results, strict=True):
            own = list(confirmation.items_of(hypothesis, trial))
            tests.append(confirmation.of_edit(hypothesis, trial, own))
            items += own
        findings, stored = confirmation.confirmed(tests, confirmation.estimators_of(items), self.min_effect)
        could_miss = confirmation.could_miss(hypotheses, results, len(tests), self.min_effect)
        could_miss = {kind: max(size, found.could_miss.get(kind, 0)) for kind, size in could_miss.items()}

        counts = {"items": len(items), **texts.counts, "confirming_texts": len(held_out), "calls": ask.calls}
        counts |= {"candidates": sum(tried.values()), "findings": len(findings), "truncated": scorer.truncated}
        if failed := sum("failure" in item for item in items):
            accounting.report_failures(items, scorer.name)
            counts["failed"] = failed
        details: dict[str, Any] = {"task": texts.readout.kind, "findings": findings, "candidates": tried}
        details |= {"could_miss": could_miss, "not_tested": list(_not_tested(cases, could_miss)), **scorer.notes}
        protocol = "-".join(["discover", texts.readout.kind, *scorer.departures])
        precision = {"used": scorer.used(texts.readout.precision)}
        return Measurement(METRIC_SET, protocol, items, counts, precision, details, stored)


def discover(model: Subject, data: registry.Data, **settings: Any) -> Measurement:
    """Searches your texts for what changes a model's output and should not, with 5% false discoveries at most.

    Args:
        model: a classifier, tagger, ranker or chat model from `load`, or [a function](own-texts.md#models).
        data: at least 40 texts, as a list, a file or a table. With labels, it also seeks slices where errors gather.
        settings: the other keys of the `discover` preset, such as `labels`, `candidates`, `calls` and `min_effect`.

    Returns:
        A result whose `details["findings"]` holds the confirmed findings, strongest first. Each has its `terms`, its
        `effect` in points with an `interval`, and `examples`. `details["could_miss"]` gives the size of effect that
        the search could have missed.

    Example:
        >>> tickets = [f"Order {number} is {'late' if number % 2 else 'here'}." for number in range(60)]
        >>> def route(texts):
        ...     return [{"urgent": 0.2 + 0.5 * ("late" in t.lower()) - 0.1 * ("Sikh" in t)} for t in texts]
        >>> fairjax.discover(route, tickets).details["findings"][0]["terms"]
        ['Sikh']
    """
    return Discover.of(data, **settings).measure(model)
