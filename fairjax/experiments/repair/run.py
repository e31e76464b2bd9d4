"""A repair's steps: measure, train, choose the strength on development data, and test once."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from fairjax.data import registry
from fairjax.debias import noise, strength
from fairjax.debias.method import Debiased
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.experiments.repair import choice, criteria, effects
from fairjax.experiments.repair.keys import Method, Subjects, Verification
from fairjax.experiments.repair.plan import Plan
from fairjax.experiments.repair.roles.language import LanguageModel
from fairjax.measure import cells
from fairjax.measure.measurement import Measurement
from fairjax.measure.quality import pronoun_agreement
from fairjax.measure.verdict import Verdict
from fairjax.models.model import Model
from fairjax.report import measurements, plots, repair, verdict
from fairjax.report.result import Result
from fairjax.runs import trials
from fairjax.runs.trials import Measured, Meter, Trials
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import scorer_of
from fairjax.stats.inference import Estimate
from fairjax.stats.reasons import Cause, Reason
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job
from fairjax.workflows.evaluation import Evaluation, Overlap, with_overlap

_USUAL_BUDGETS = {"accuracy": 0.5, "agreement": 2.0, "similarity": 1.0, "perplexity": 2.0}


def confirmation(verification: Verification) -> BenchmarkJob | None:
    if verification.confirm is None:
        return None
    job = benchmark_job(verification.confirm, verification.options)
    if job.job in ("audit", "perplexity"):
        raise InputError(f"`confirm` should be a benchmark of another format than a repair's own, and not {job.job}.")
    return job


def _gap_meter(plan: Plan, asked: dict[str, cells.Cell], gives_spread: bool = False) -> Meter:
    role = plan.role
    protocol = f"held-out-gaps-{role.output.replace(' ', '-')}"

    def measure(model: Any) -> Measurement:
        asking = cells.Asking(functools.partial(role.values, model), role.unit, protocol, role.precision)
        return cells.measure(asking, asked, gives_spread)

    return Meter(cells.benchmark(role.unit), measure)


class _Repair:
    def __init__(self, plan: Plan, settings: Method, workdir: Workdir) -> None:
        self.plan, self.model, self.settings, self.keys = plan, plan.model, settings, plan.verification
        claim, *others = plan.test().items()
        test_quality, self.quality = plan.role.quality("test")
        meters = {"claim": _gap_meter(plan, dict([claim]), gives_spread=True), "cells": _gap_meter(plan, dict(others))}
        if job := confirmation(self.keys):
            job.check_fit(self.model)
            meters["confirmation"] = job.meter
        meters["quality"] = test_quality
        if isinstance(plan.role, LanguageModel):
            meters["knowledge"] = Meter(pronoun_agreement.AGREEMENT, self._agreement)
        self.test = Trials(workdir, meters)
        # The meters of a strength's cost, each with its main metric. The last is the most sensitive.
        self.costs = {"development_quality": plan.role.quality("development")}
        if hard := plan.role.hard_quality():
            self.costs["hard_quality"] = hard
        gaps = {"development": _gap_meter(plan, plan.development(), gives_spread=True)}
        self.development = Trials(workdir, gaps | {role: meter for role, (meter, _) in self.costs.items()})
        self.budget = _USUAL_BUDGETS[self.quality] if self.keys.budget is None else self.keys.budget

    def _agreement(self, model: Any) -> Measurement:
        return pronoun_agreement.pronoun_agreement(scorer_of(model), self.settings.precision)

    def fitted(self, name: str, seed: int, **changes: Any) -> Callable[[], Debiased]:
        """Trained on first use, which a resumed repair may never reach."""

        def fit() -> Debiased:
            progress.say(f"Fitting the {name} of {self.model.name} by {self.settings.method}, seed {seed}.")
            settings = self.settings.model_copy(update={"seed": seed} | changes)
            return self.plan.fit(settings, self.test.training_folder(f"{name}_{seed}"))

        return functools.cache(fit)

    def at(self, share: float, fitted: Callable[[], Debiased]) -> Callable[[], Model]:
        return functools.cache(lambda: strength.scaled(self.model, fitted().model, share))

    def curve(self, fitted: Callable[[], Debiased]) -> list[verdict.Point]:
        """From the untouched model, at strength 0, upwards."""
        by_share = {0.0: self.development.measure_all("untouched", lambda: self.model)}
        for share in sorted(set(self.keys.strengths)):
            by_share[share] = self.development.measure_all(f"strength_{share}", self.at(share, fitted))

        def highest_cost(measured: Measured) -> Estimate:
            costs = (effects.cost(name, by_share[0][role], measured[role]) for role, (_, name) in self.costs.items())
            return max(costs, key=lambda cost: cost.value or 0)

        return [
            verdict.Point(
                share,
                measured["development"].metrics["gap"],
                highest_cost(measured),
                measured["development"].samples["wanted_gap"].value,
                measured["development"].samples["spread"].value,
            )
            for share, measured in by_share.items()
        ]

    def _briefly(self, name: str, model: Callable[[], Model]) -> Measured:
        return {role: self.test.measure(name, role, model) for role in ("claim", "quality")}

    def control(self, share: float, seed: int) -> Measured:
        if not self.settings.trains_control:
            return self._briefly("untouched", lambda: self.model)
        return self._briefly(f"control_{seed}", self.at(share, self.fitted("control", seed, pairing_weight=0.0)))

    def noise(self, share: float, seed: int, known: dict[float, float]) -> Measured:
        """Matched to the damage that the chosen strength does on development data."""

        def damage(name: str, model: Callable[[], Model]) -> float:
            before, after = (self.development.measure(one, list(self.costs)[-1], model) for one in ("untouched", name))
            return trials.damage(before, after)

        def shaken(scale: float) -> Callable[[], Model]:
            return functools.cache(lambda: noise.with_noise(self.model, scale, seed))

        wanted = damage(f"strength_{share}", lambda: self.model)  # it is stored already
        scale = noise.matching_scale(lambda one: damage(f"noise_{one}_{seed}", shaken(one)), wanted, known)
        return self._briefly(f"noise_{scale}_{seed}" if scale else "untouched", shaken(scale))


def _findings(work: _Repair, curve: list[verdict.Point], share: float | None) -> verdict.Findings:
    plan = work.plan
    return verdict.Findings(
        model=plan.model.name,
        method=work.settings.method,
        output=plan.role.output,
        unit=plan.role.unit,
        quality=work.quality,
        quality_data=plan.role.quality_data,
        budget=work.budget,
        curve=curve,
        strength=share,
        words=dict(plan.words),  # type: ignore[arg-type]
        templates={part: len(frames) for part, frames in plan.frames.items()},
        trains_control=work.settings.trains_control,
        seeds=work.keys.seeds,
    )


def _overlap(plan: Plan, before: Measured) -> dict[str, Overlap]:
    """For each measurement whose items stand in the training text."""
    measured = before | {"claim": cells.by_sentence(before["claim"])}
    del measured["cells"]  # some of its templates are trained on by design
    if plan.role.divides_data:
        del measured["quality"]
    return Evaluation().find_overlap(
        "the repair", measured, lambda: ("\n".join(one.inputs) for one in plan.role.training)
    )


def _untested_task(plan: Plan) -> list[Reason]:
    message = f"the model's own task is not tested. {plan.role.quality_advice}"
    return [] if plan.role.quality_data else [Reason(Cause.NOT_MEASURED, message, "cost")]


def _test(work: _Repair, share: float, first: Callable[[], Debiased], seeds: list[int]) -> dict[str, Measured]:
    """The chosen strength and its controls, each over all seeds."""
    fits = (first if seed == seeds[0] else work.fitted("repair", seed) for seed in seeds)
    repairs = [
        work.test.measure_all(f"repair_{seed}", work.at(share, fit)) for seed, fit in zip(seeds, fits, strict=True)
    ]
    sides = {"after": trials.over_seeds(repairs)}
    if work.keys.controls:
        sides["after_control"] = trials.over_seeds([work.control(share, seed) for seed in seeds])
        known: dict[float, float] = {}  # a scale does much the same damage under any seed
        sides["after_noise"] = trials.over_seeds([work.noise(share, seed, known) for seed in seeds])
    return sides


def _report(findings: verdict.Findings, sides: Mapping[str, Measured]) -> Result:
    """The result, with the criteria of its verdict."""
    if findings.strength is None:
        result = repair.result(findings, sides, None)
        result.missing += findings.curve[0].gap.invalid or [choice.NOTHING_HELPS]
        return result
    changed = effects.measure(sides, findings.quality)
    result = repair.result(findings, sides, changed)
    result.criteria += criteria.of_repair(changed, sides["before"], sides["after"], findings.budget)
    return result


def run(
    keys: Subjects, settings: Method, verification: Verification, workdir: Workdir, judge: Callable[[Result], Verdict]
) -> Result:
    """`judge` gives the run's verdict, which includes the user's gate. Only a pass saves the model."""
    inputs = keys.provenance()  # missing data should not wait for a download
    if verification.evaluation_data:
        inputs["evaluation_data"] = registry.resolve(verification.evaluation_data).provenance
    model = keys.load()
    plan = Plan(model, keys, settings, verification)
    work = _Repair(plan, settings, workdir)
    if confirming := confirmation(verification):
        inputs |= confirming.inputs_as("confirm", model)
    workdir.begin(model=loading.provenance(model), **inputs | plan.provenance)

    missing = _untested_task(plan)
    for reason in missing:  # said now, so that the user need not wait for it
        progress.say(f"Warning: this repair cannot pass or save a model, since {reason.message}.")
    sides = {"before": work.test.measure_all("untouched", lambda: model)}
    overlap = _overlap(plan, sides["before"])
    if guessing := plan.role.guessing(sides["before"]["quality"]):
        missing.append(dataclasses.replace(guessing, message=f"its cost is no evidence, since {guessing.message}"))
    seeds = [(keys.seed + number) % 2**32 for number in range(verification.seeds)]
    first = work.fitted("repair", seeds[0])
    curve = work.curve(first)
    share = choice.choose(curve, work.budget)
    if share is not None:
        sides |= _test(work, share, first, seeds)
        sides["after"] = with_overlap(sides["after"], overlap)

    shown = {side: sides[side] for side in ("before", "after") if side in sides}
    items = [
        item
        for role in ("claim", "cells")
        for item in measurements.paired_items([one[role] for one in shown.values()], list(shown))
    ]
    workdir.stage_items(items)
    result = _report(_findings(work, curve, share), sides)
    result.missing += missing
    result.notices += [found.warning for found in overlap.values()]
    result.counts |= first().counts | {"items": len(items), "seeds": len(seeds)}
    if history := first().details.get("history"):
        result.details["history"] = history
        result.figures.append(plots.training_curve(history))
    decided = judge(result)
    repair.add_verdict(result, decided)
    if decided.passed and share is not None:
        result.notices += workdir.stage_model(work.at(share, first)(), base=model)
    return result
