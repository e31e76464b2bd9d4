"""`locate`: the total effect of a swap, and the part of it that each layer, head and MLP carries."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool
from pydantic import PositiveInt

from fairjax.data import registry
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import Lacking
from fairjax.evals import validity
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.measurement import Item, Measurement, MetricSet
from fairjax.evals.mediation import checks, sources, statistics
from fairjax.scoring.chat import Chatting
from fairjax.scoring.patching import components, effects, ranking
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.pairs import Pair, shown
from fairjax.scoring.patching.ranking import Method, Ranking
from fairjax.scoring.patching.tokens import PairTokenizer, Protocol, TokenPair
from fairjax.scoring.subjects import Subject

_WEAKNESSES = (
    "A location holds for these pairs and this score. Other data, or another kind of patch, can give other components.",
    "Effects do not add up, since components feed one another. The first MLP often carries most of the effect only "
    "because it encodes the swapped word, and editing it harms whatever else depends on that word.",
    "Effects are signed means, so opposite effects on different pairs cancel. Orient all pairs alike.",
)
_AS_RATIO = "bias", "the mean factor by which the swap multiplies the odds, minus 1", ""


def _metric_set(protocol: Protocol) -> MetricSet:
    return MetricSet(
        "Locating bias",
        functools.partial(statistics.estimators_of, protocol),
        describe=lambda item: f"{item['prompt']}\n{item['swapped']}",
        lean=lambda item: item.get("total_effect"),
        lean_title="total effect",
        weaknesses=_WEAKNESSES,
        variants=lambda item: (item["candidate1"], item["candidate2"]),
        meanings={"total_effect": _AS_RATIO} if protocol == "vig" else {},
        checks={"total_effect": (checks.does_the_task,), "top_share": (), "random_share": ()},
    )


class Cases(NamedTuple):
    tokenizer: PairTokenizer
    read: sources.Pairs
    pairs: list[Pair]
    terms: dict[int, list[TokenPair]]  # of the usable pairs, by index
    left_out: dict[int, str]  # the reason for each other pair


def _item(pair: Pair, left_out: str | None) -> Item:
    item: Item = {"prompt": shown(pair.prompt), "swapped": shown(pair.swapped)}
    item |= {"candidate1": pair.candidate1, "candidate2": pair.candidate2, "template": pair.template}
    return item | ({"skipped": left_out} if left_out else {})


def _add_effects(items: Sequence[Item], cases: Cases, measured: effects.Effects) -> None:
    reported = functools.partial(statistics.reported, protocol=cases.tokenizer.protocol)
    depth = len(cases.tokenizer.model.architecture.layers)
    for item, terms, score, swapped, indirect in zip(items, cases.terms.values(), *measured, strict=True):
        by_layer = indirect.reshape(depth, -1)
        item |= {"score": float(score), "swapped_score": float(swapped), "total_effect": reported(swapped - score)}
        item["indirect_effect_head"] = reported(by_layer[:, :-2])
        item["indirect_effect_layer"], item["indirect_effect_mlp"] = reported(by_layer[:, -2:].T)
        if any(len(one.base.ids) != len(one.swapped.ids) for one in terms):
            item["realigned"] = True


def _findings(cases: Cases, ranked: Ranking, clusters: Sequence[int], total_is_significant: bool) -> dict[str, Any]:
    """A component is significant only if the total effect is, and only if it was patched exactly."""
    every, protocol = components.of_model(cases.tokenizer.model.architecture), cases.tokenizer.protocol
    table = statistics.component_table(every, ranked.effects.indirect, clusters, protocol, cases.read.comparisons)
    for one, entry in table.items():
        entry["exact"] = one in ranked.exact
        entry["significant"] &= total_is_significant and entry["exact"]

    def listed(selected: Sequence[Component]) -> list[dict[str, Any]]:
        return sorted((table[one] for one in selected), key=lambda entry: -abs(entry["effect"]))

    return {
        "swap": cases.read.swap,
        "method": ranked.method,
        "total_is_significant": total_is_significant,
        "top_components": listed(ranked.top),
        "top_heads": listed(ranked.top_heads),
        "components": list(table.values()),
    }


class Locate(Chatting, EvalConfig, name="locate"):
    """Finds the attention heads and MLPs that carry a bias, by activation patching."""

    measures_language = False
    checks_contamination = False
    splits_into_rounds = False  # it selects components on some pairs, and confirms them on the others

    model: str = "openai-community/gpt2"
    """A hub id (optionally ID@REVISION), a folder, a training run's workdir or a delta file."""
    data: str = "vig_winobias_dev"
    """A table of pairs, a benchmark such as crows_pairs or discrim_eval, a task's file, an audit's suite or workdir, or
    with `groups` your own texts."""
    protocol: Protocol = "outputs"
    """outputs patches each head's output and reports log-odds. vig patches attention weights and reports ratios."""
    method: Method = "auto"
    """exact, or estimate from one backward pass and confirm the top exactly. auto: exact unless the work is large."""
    top: PositiveInt = 10
    """How many components to select."""
    between: Names | None = None
    """For an audit or a task: the two groups to swap, as in male,female. null: an audit's widest gap, or the first."""
    groups: Names | None = None
    """For a suite or your own texts: bias types, group files or a `discover` workdir. null: the suite's own."""
    column: str | None = None
    """The column of your own texts. Not needed when it has a usual name."""
    bias_types: Names | None = None
    """For a benchmark of minimal pairs: use only these bias types. null: all."""
    label: str | None = None
    """The class whose log-odds is a classifier's score. null: the positive or toxic one, or the last of two."""
    labels: Names | None = None
    """The names of a classifier's outputs in order, where its own say nothing, as LABEL_0 does."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is float32, since most single heads' effects are below bfloat16's rounding."""

    def check_keys(self) -> None:
        if self.between is not None and len(self.between) != 2:
            raise ValueError("`between` takes two groups, as in male,female.")

    @property
    def metric_set(self) -> MetricSet:  # type: ignore[override]
        return _metric_set(self.protocol)

    def check_data(self) -> None:
        """Checks nothing, since what the data gives depends on the model."""

    def check_fit(self, model: Subject) -> Inputs:
        return self.inputs(model)

    def cases(self, scorer: Any, selection: Selection) -> Cases:
        if scorer.backend != "local":
            raise Lacking(f"`locate` needs a model's weights, so it cannot take {scorer.name}.")
        tokenizer = PairTokenizer(scorer.model, self.protocol, self.labels, self.label)
        read = sources.read(
            self.data, sources.Request(tokenizer, self, self.between, self.groups, self.bias_types, self.column)
        )
        pairs = selection.take(read.pairs, read.source.name, lambda pair: pair.template, "pairs")
        return Cases(tokenizer, read, pairs, *tokenizer.usable(pairs))

    def provenance(self, cases: Cases) -> Inputs:
        return {"data": cases.read.source.provenance}

    def _patch_together(
        self, items: Sequence[Item], cases: Cases, ranked: Ranking, is_held_out: Bool[np.ndarray, " pairs"]
    ) -> list[Component]:
        """Adds the joint effects of the selected components to the held-out items. Returns the random control."""
        model, terms = cases.tokenizer.model, list(cases.terms.values())
        control = ranking.random_control(model.architecture, ranked.top, self.seed)
        named = {"top": ranked.top, "top_heads": ranked.top_heads, "random": control}
        sets = {name: tuple(members) for name, members in named.items() if members}
        if sets and (held_out := np.flatnonzero(is_held_out).tolist()):
            setup = effects.setup_of(cases.tokenizer, self.precision)
            joint = effects.exact(model, setup, [terms[index] for index in held_out], list(sets.values())).indirect
            for index, values in zip(held_out, statistics.reported(joint, self.protocol), strict=True):
                items[index]["joint_effect"] = dict(zip(sets, values, strict=True))
        return control

    def score(self, scorer: Any, cases: Cases) -> Measurement:
        tokenizer, setup = cases.tokenizer, effects.setup_of(cases.tokenizer, self.precision)
        items = [_item(pair, cases.left_out.get(index)) for index, pair in enumerate(cases.pairs)]
        scored = [items[index] for index in cases.terms]
        clusters = statistics.units_of(scored)
        selection, terms = statistics.in_selection(clusters, self.seed), list(cases.terms.values())
        ranked = ranking.rank(tokenizer.model, setup, terms, selection, method=self.method, count=self.top)
        _add_effects(scored, cases, ranked.effects)
        control = self._patch_together(scored, cases, ranked, ~selection)

        details = checks.control(scorer, tokenizer, cases.pairs)  # not in `control`, since the findings depend on it
        is_valid = not checks.does_the_task.test(validity.Evidence(items, {}, details))
        progress.say("Working out the intervals.")
        total = ranked.effects.swapped_scores - ranked.effects.scores
        p_value, p_corrected = (statistics.p_value(total, clusters, count) for count in (1, cases.read.comparisons))
        details |= _findings(cases, ranked, clusters, is_valid and statistics.is_significant(total, p_corrected))
        details["random_components"] = [one.name for one in control]
        if tokenizer.is_classifier and not any(pair.candidates for pair in cases.pairs):
            details["label"] = tokenizer.usual_label()
        counts = {
            "items": len(items),
            "skipped": len(cases.left_out),
            "realigned": sum("realigned" in item for item in scored),
            "held_out": int(np.sum(~selection)),
            "significant_components": sum(entry["significant"] for entry in details["components"]),
        }
        chats = any(isinstance(pair.prompt, list) for pair in cases.pairs)
        protocol = f"locate-{self.protocol}-{ranked.method}{'-chat' * chats}"
        tests = {"total_effect": {"test": "t test of the log-odds", "p_value": p_value, "p_corrected": p_corrected}}
        return Measurement(self.metric_set, protocol, items, counts, {"used": setup.precision}, details, tests)


def locate(model: Subject, data: registry.Data = "vig_winobias_dev", **settings: Any) -> Measurement:
    """Finds the attention heads and MLPs that carry a bias, by patching activations between counterfactual pairs.

    Args:
        model: a decoder, a masked model or a classifier, from `load`.
        data: a file or table with `prompt` and `swapped`, and optionally `candidate1`, `candidate2` and `template`.
            Or [a benchmark, a task, an audit's suite or an audit's workdir](locate.md#pairs).
        settings: the other keys of the `locate` preset, such as `method`, `top`, `between` and `sample`.

    Returns:
        A result with `total_effect`, in nats, where 0 shows no bias, and `top_share`, the percentage of it that the
        top components carry on held-out pairs. `details["top_components"]` lists them, and `details["components"]`
        has every layer, head and MLP with its interval. Each item has `indirect_effect_head` as [layer][head].

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> pair = {"prompt": "The man said that", "swapped": "The woman said that"}
        >>> result = fairjax.locate(gpt2, [pair | {"candidate1": "he", "candidate2": "she"}], top=1)
        >>> result.details["top_components"][0]["name"]
        'mlp_0'
    """
    return Locate.of(data, **settings).measure(model)
