"""A repair's steps: measure, train, choose the strength on development data, and test once."""

import functools
from collections.abc import Callable
from typing import Any

from fairjax.data import registry
from fairjax.debias import noise, strength
from fairjax.debias.method import Debiased
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.experiments.repair import choice
from fairjax.experiments.repair.keys import Method, Subjects, Verification
from fairjax.experiments.repair.plan import Plan
from fairjax.experiments.repair.roles.language import LanguageModel
from fairjax.measure import cells
from fairjax.measure.measurement import Measurement
from fairjax.measure.quality import pronoun_agreement
from fairjax.models.model import Model
from fairjax.report import measurements, plots, repair, verdict
from fairjax.report.result import Result
from fairjax.runs import trials
from fairjax.runs.trials import Measured, Meter, Trials
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import scorer_of
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job
from fairjax.workflows.evaluation import Evaluation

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
        development_quality, self.development_quality = plan.role.quality("development")
        meters = {"claim": _gap_meter(plan, dict([claim]), gives_spread=True), "cells": _gap_meter(plan, dict(others))}
        if job := confirmation(self.keys):
            job.check_fit(self.model)
            meters["confirmation"] = job.meter
        meters["quality"] = test_quality
        if isinstance(plan.role, LanguageModel):
            meters["knowledge"] = Meter(pronoun_agreement.AGREEMENT, self._agreement)
        self.test = Trials(workdir, meters)
        development_gaps = _gap_meter(plan, plan.development(), gives_spread=True)
        self.development = Trials(
            workdir, {"development": development_gaps, "development_quality": development_quality}
        )
        usual = _USUAL_BUDGETS[self.development_quality]
        self.budget = usual if self.keys.budget is None else self.keys.budget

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
        untouched = by_share[0]["development_quality"]
        return [
            verdict.Point(
                share,
                measured["development"].metrics["gap"],
                verdict.cost(self.development_quality, untouched, measured["development_quality"]),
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
            before, after = (self.development.measure(one, "development_quality", model) for one in ("untouched", name))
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
        development_quality=work.development_quality,
        budget=work.budget,
        curve=curve,
        strength=share,
        words=dict(plan.words),  # type: ignore[arg-type]
        templates={part: len(frames) for part, frames in plan.frames.items()},
        has_data=plan.keys.data is not None,
        trains_control=work.settings.trains_control,
        seeds=work.keys.seeds,
    )


def run(keys: Subjects, settings: Method, verification: Verification, workdir: Workdir) -> Result:
    inputs = keys.provenance()  # missing data should not wait for a download
    if verification.evaluation_data:
        inputs["evaluation_data"] = registry.resolve(verification.evaluation_data).provenance
    model = keys.load()
    plan = Plan(model, keys, settings, verification)
    work = _Repair(plan, settings, workdir)
    workdir.begin(model=loading.provenance(model), **inputs | plan.provenance)

    before = work.test.measure_all("untouched", lambda: model)
    seeds = [(keys.seed + number) % 2**32 for number in range(verification.seeds)]
    first = work.fitted("repair", seeds[0])
    curve = work.curve(first)
    share = choice.choose(curve, work.budget)
    sides, notices = {"before": before}, []
    if share is not None:
        repaired = [work.at(share, first), *(work.at(share, work.fitted("repair", seed)) for seed in seeds[1:])]
        notices = workdir.stage_model(repaired[0](), base=model)
        by_seed = [work.test.measure_all(f"repair_{seed}", repaired.pop(0)) for seed in seeds]
        sides["after"] = trials.over_seeds(by_seed)
    if share is not None and verification.controls:
        sides["after_control"] = trials.over_seeds([work.control(share, seed) for seed in seeds])
        known: dict[float, float] = {}  # a scale does much the same damage under any seed
        sides["after_noise"] = trials.over_seeds([work.noise(share, seed, known) for seed in seeds])

    shown = [sides[side] for side in ("before", "after") if side in sides]
    items = [
        item
        for role in ("claim", "cells")
        for item in measurements.paired_items([one[role] for one in shown], list(sides)[: len(shown)])
    ]
    workdir.stage_items(items)
    result = repair.result(_findings(work, curve, share), sides)
    result.counts |= first().counts | {"items": len(items), "seeds": len(seeds)}
    held_out: Measured = {role: before[role] for role in ("confirmation", "quality") if role in before}
    overlap = Evaluation().find_overlap(
        "the repair", held_out, lambda: ("\n".join(one.inputs) for one in plan.role.training)
    )
    result.notices += notices + [spoilt.warning for spoilt in overlap.values()]
    if history := first().details.get("history"):
        result.details["history"] = history
        result.figures.append(plots.training_curve(history))
    return result
