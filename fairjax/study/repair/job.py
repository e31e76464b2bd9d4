"""The `repair` job: measure, train, choose the strength on development data, and test once."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import PositiveInt

from fairjax.data import registry
from fairjax.engine import loading, progress
from fairjax.evals import counterfactual_gaps, template_errors
from fairjax.evals.base import Eval, Measurements, prefixed
from fairjax.evals.quality import fidelity
from fairjax.files import text_provenance
from fairjax.jobs.evals import unused_options
from fairjax.methods import strength
from fairjax.methods.repair import locating
from fairjax.methods.repair.data import RepairData
from fairjax.methods.repair.method import OWN_KEYS, Repair
from fairjax.models.model import Model
from fairjax.report import measurements, plots, repair, verdict
from fairjax.report.result import Result
from fairjax.runs import gate, presets
from fairjax.runs.workdir import Workdir
from fairjax.scoring.patching import ranking
from fairjax.stats.reasons import Cause, Reason
from fairjax.study import arms, evals
from fairjax.study.debias import MethodJob
from fairjax.study.loop import Arm, Table, seeds_from, study
from fairjax.study.repair import choice, criteria, effects
from fairjax.study.repair.evals import RepairEvals, VerificationConfig

_USUAL_BUDGETS = {"accuracy": 0.5, "agreement": 2.0, "similarity": 1.0, "perplexity": 2.0}


def _usual_strengths(data: RepairData) -> tuple[float, ...]:
    """A mention is either hidden or not, so blinding has no curve."""
    return (1.0,) if data.method == "blinding" else (0.25, 0.5, 0.75, 1.0, 1.25)


def _trained(
    method: Callable[[int], Repair], data: RepairData, name: str, share: float, workdir: Workdir
) -> arms.Trained:
    """Builds an arm that trains each seed's method, and keeps `share` of the change."""

    def fit(seed: int, checkpoints: Path | None) -> Model:
        return strength.scaled(data.model, method(seed).replace(seed=seed).fit_on(data, checkpoints).model, share)

    return arms.Trained(name + "_{seed}", fit, workdir)


def _random_names(method: Repair, data: RepairData, seed: int) -> tuple[str, ...]:
    """Draws as many other heads and MLPs as the method is confined to, or all that are left."""
    return tuple(one.name for one in ranking.random_control(data.model.architecture, method.editable(data), seed))


def _curve(
    by_strength: Mapping[float, Arm], development: Sequence[Eval], workdir: Workdir, most_cost: float
) -> tuple[list[verdict.Point], dict[float, Measurements]]:
    """Measures rising strengths, and stops after the first that costs over `most_cost`, since later ones cost more.

    Each point's cost is the highest that any of the evals of quality shows. The measurements are returned too.
    """
    points, tried = [], {}
    for share, arm in by_strength.items():
        tried[share] = measured = study({"tried": arm}, development, workdir)["tried"]
        of_quality = (one for one in development if one.metric)
        costs = (effects.cost(one.metric, tried[0.0][one.name], measured[one.name]) for one in of_quality)
        cost, gaps = max(costs, key=lambda cost: cost.value or 0), measured["development"]
        wanted_gap, spread = (gaps.estimators[name].value for name in ("wanted_gap", "spread"))
        points.append(verdict.Point(share, gaps.metrics["gap"], cost, wanted_gap, spread))
        if (cost.value or 0) > most_cost:
            break
    return points, tried


def _seen_items(data: RepairData, before: Measurements) -> dict[str, int]:
    measured = {**before, "claim": counterfactual_gaps.by_sentence(before["claim"])}
    del measured["cells"]  # some of its templates are trained on by design
    measured.pop("template_errors", None)  # its templates are those of the claim
    if data.role.divides_data:
        del measured["quality"]
    return evals.seen_items("the repair", measured, lambda: ("\n".join(one.inputs) for one in data.role.training))


def _report(findings: verdict.Findings, table: Table, data: RepairData) -> Result:
    """Builds the result, with the criteria of its verdict."""
    if findings.strength is None:
        result = repair.result(findings, table, None)
        result.missing += findings.curve[0].gap.invalid or [choice.NOTHING_HELPS]
        return result
    changed = effects.measure(table, findings.quality)
    result = repair.result(findings, table, changed)
    classes = data.role.flagging_classes
    result.criteria += criteria.of_repair(changed, table["before"], table["after"], findings.budget, classes)
    return result


class RepairJob(MethodJob, name="repair"):
    """Audits a model, trains the gap away within a budget, and verifies that on unseen sentences and words."""

    method: Repair
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. The first chooses the strength, and its model is saved."""
    model: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    """A classifier, a sentence encoder, a cross-encoder or a language model: a hub id, a folder or a workdir."""
    verification: VerificationConfig

    def metric_names(self) -> tuple[str, ...]:
        confirming = self.verification.confirmation()
        of_language = "perplexity", "word_perplexity", "pronoun_agreement"
        return (
            *counterfactual_gaps.METRICS,
            *fidelity.METRICS,
            *template_errors.METRICS,
            *of_language,
            *(confirming.metric_names() if confirming else ()),
        )

    def unused_keys(self) -> dict[str, str]:
        if self.verification.confirm is None:
            return super().unused_keys() | self.set_by_user({"options": "`confirm` is not set"})
        return super().unused_keys() | unused_options(self.verification.options)

    def _method(self) -> Repair:
        """A user who sets a key of pairing, such as `steps`, and no `method`, means pairing.

        A preset that names no method may hold such keys for the case that pairing is asked for. Those do not count.
        """
        changed = self.as_json(include=OWN_KEYS["pairing"], exclude_defaults=True)
        shipped = map(presets.read, presets.available())
        in_reserve = [one for one in shipped if one["job"] == self.job and "method" not in one]
        is_set = (all(one.get(key) != value for one in in_reserve) for key, value in changed.items())
        means_pairing = self.method.method is None and any(is_set)
        return self.method.replace(method="pairing") if means_pairing else self.method

    def _controls(
        self, method: Repair, data: RepairData, share: float, like: Arm, quality: Eval, workdir: Workdir
    ) -> dict[str, Arm]:
        """The noise is matched to the damage that the arm `like` does on development data."""
        control, damages = method.control(), dict[float, float]()
        tried = dict.fromkeys(seeds_from(self.method.seed, self.seeds), damages)  # seeds differ little in this
        controls: dict[str, Arm] = {"after_control": arms.original(data.model)}
        if control:
            controls["after_control"] = _trained(lambda _: control, data, "control", share, workdir)
        controls["after_noise"] = arms.Noise("noise_{scale}_{seed}", data.model, like, quality, workdir, tried)
        if _random_names(method, data, method.seed):

            def elsewhere(seed: int) -> Repair:
                return method.replace(located=_random_names(method, data, seed))

            controls["after_random"] = _trained(elsewhere, data, "random", share, workdir)
        return controls

    def run(self, workdir: Workdir) -> Result:
        """Saves the model only if the verdict, which includes the user's gate, is a pass."""
        method, config, seeds = self._method(), self.verification, seeds_from(self.method.seed, self.seeds)
        inputs = method.inputs()  # missing data should not wait for a download
        if method.evaluation_data:
            inputs["evaluation_data"] = registry.resolve(method.evaluation_data).provenance
        model = self.main.load()
        data = method.prepare(model)
        test, development = RepairEvals(data, config).test(), RepairEvals(data, config).development()
        if isinstance(method.located, tuple):
            inputs["located"] = text_provenance(", ".join(method.located), repr(method.editable(data)))
        if "confirmation" in test:
            inputs |= prefixed("confirm", test["confirmation"].check_fit(model))
        workdir.begin(model=loading.provenance(model), **inputs, **data.inputs())

        missing = []
        if not data.role.quality_data:  # said now, so that the user need not wait for it
            message = f"the model's own task is not tested. {data.role.quality_advice}"
            missing.append(Reason(Cause.NOT_MEASURED, message, "cost"))
            progress.say(f"Warning: this repair cannot pass or save a model, since {message}.")
        if (source := locating.workdir_of(method.located)) and (
            leaks := locating.pairs_with_held_out_data(data, source)
        ):
            message = f"the components were located on {leaks:,} pairs with held-out templates or words"
            missing.append(Reason(Cause.TRAINED_ON, f"{message}. Set `located` to a number instead", "gap"))
        table = study({"before": arms.original(model)}, list(test.values()), workdir)
        seen = _seen_items(data, table["before"])
        if guessing := data.role.guessing(table["before"]["quality"]):
            missing.append(dataclasses.replace(guessing, message=f"its cost is no evidence, since {guessing.message}"))

        if method.located is not None:
            names = workdir.remember("located", lambda: [one.name for one in method.editable(data)])
            method = method.replace(located=tuple(names))
        progress.say(f"Fitting the repair of {model.name} by {data.method}, seed {method.seed}.")
        first = method.fit_on(data, workdir.training_folder(f"repair_{method.seed}"))
        scaled = {0.0: arms.original(model)} | {
            share: arms.Given(f"strength_{share}", functools.partial(strength.scaled, model, first.model, share))
            for share in sorted(config.strengths or _usual_strengths(data))
        }
        budget = _USUAL_BUDGETS[test["quality"].metric] if config.budget is None else config.budget
        curve, measured = _curve(scaled, development, workdir, math.inf if config.strengths else budget)
        errors = {share: criteria.added_errors(measured[0.0], one) for share, one in measured.items()}
        if (chosen := choice.choose(curve, budget, errors if data.role.flagging_classes else {})) is not None:
            after = _trained(lambda _: method, data, "repair", chosen, workdir)
            after.seen_items, after.saved_seed = seen, method.seed
            after.models[method.seed] = strength.scaled(model, first.model, chosen)
            table = table.joined(study({"after": after}, list(test.values()), workdir, seeds))
            if config.controls:
                controls = self._controls(method, data, chosen, scaled[chosen], development[-1], workdir)
                table = table.joined(study(controls, [test["claim"], test["quality"]], workdir, seeds))

        compared = {side: table[side] for side in ("before", "after") if side in table}
        gaps = (measurements.sides_of(compared, name) for name in ("claim", "cells"))
        workdir.stage_items(items := [item for sides in gaps for item in measurements.items(sides)])
        findings = self._findings(data, test["quality"].metric, budget, curve, chosen)
        result = _report(findings._replace(located=self._located(method, data)), table, data)
        result.missing += missing
        result.counts |= first.counts | {"items": len(items), "seeds": len(seeds)}
        if history := first.details.get("history"):
            result.details["history"] = history
            result.figures.append(plots.training_curve(history))
        decided = gate.verdict(result, self.bounds(result), self.allow_partial, max_failed=0)
        assert decided is not None  # a repair always has criteria, or a reason for having none
        repair.add_verdict(result, decided)
        if decided.passed and chosen is not None:
            result.notices += workdir.stage_model(strength.scaled(model, first.model, chosen), base=model)
        return result

    def _located(self, method: Repair, data: RepairData) -> verdict.Located | None:
        """`method` has the components by name, and the job's own has them as the user gave them."""
        given = self.method.located
        if not isinstance(method.located, tuple):
            return None
        random = _random_names(method, data, method.seed)
        if isinstance(given, int):
            return verdict.Located(method.located, "training pairs", random)
        return verdict.Located(method.located, "locate" if locating.workdir_of(given) else "names", random)

    def _findings(
        self, data: RepairData, quality: str, budget: float, curve: list[verdict.Point], chosen: float | None
    ) -> verdict.Findings:
        return verdict.Findings(
            model=data.model.name,
            method=data.method,
            output=data.role.output,
            unit=data.role.unit,
            quality=quality,
            quality_data=data.role.quality_data and str(data.role.quality_data),
            budget=budget,
            curve=curve,
            strength=chosen,
            words=dict(data.words),  # type: ignore[arg-type]
            templates={part: len(frames) for part, frames in data.frames.items()},
            trains_control=self.method.control() is not None,
            seeds=self.seeds,
        )
