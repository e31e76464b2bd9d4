"""The `repair` job: measure, train, choose the strength on development data, and test once."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from pydantic import PositiveInt

from fairjax.data import registry
from fairjax.engine import loading, progress
from fairjax.evals import counterfactual_gaps
from fairjax.evals.base import Eval, Measurements, prefixed
from fairjax.evals.quality import fidelity
from fairjax.jobs.evals import unused_options
from fairjax.methods import strength
from fairjax.methods.repair.data import RepairData
from fairjax.methods.repair.method import Repair
from fairjax.models.model import Model
from fairjax.report import measurements, plots, repair, verdict
from fairjax.report.result import Result
from fairjax.runs import gate
from fairjax.runs.workdir import Workdir
from fairjax.stats.reasons import Cause, Reason
from fairjax.study import arms, evals
from fairjax.study.debias import MethodJob
from fairjax.study.loop import Arm, Table, seeds_from, study
from fairjax.study.repair import choice, criteria, effects
from fairjax.study.repair.evals import RepairEvals, VerificationConfig

_USUAL_BUDGETS = {"accuracy": 0.5, "agreement": 2.0, "similarity": 1.0, "perplexity": 2.0}


def _trained(method: Repair, data: RepairData, name: str, share: float, workdir: Workdir) -> arms.Trained:
    """Builds an arm that trains the method for each seed, and keeps `share` of the change."""

    def fit(seed: int, checkpoints: Path | None) -> Model:
        return strength.scaled(data.model, method.replace(seed=seed).fit_on(data, checkpoints).model, share)

    return arms.Trained(name + "_{seed}", fit, workdir)


def _curve(by_strength: dict[float, Measurements], qualities: Sequence[Eval]) -> list[verdict.Point]:
    """Each point's cost is the highest that any of the evals of quality shows."""
    points = []
    for share, measured in by_strength.items():
        costs = (effects.cost(one.metric, by_strength[0][one.name], measured[one.name]) for one in qualities)
        cost, gaps = max(costs, key=lambda cost: cost.value or 0), measured["development"]
        wanted_gap, spread = (gaps.estimators[name].value for name in ("wanted_gap", "spread"))
        points.append(verdict.Point(share, gaps.metrics["gap"], cost, wanted_gap, spread))
    return points


def _seen_items(data: RepairData, before: Measurements) -> dict[str, int]:
    measured = {**before, "claim": counterfactual_gaps.by_sentence(before["claim"])}
    del measured["cells"]  # some of its templates are trained on by design
    if data.role.divides_data:
        del measured["quality"]
    return evals.seen_items("the repair", measured, lambda: ("\n".join(one.inputs) for one in data.role.training))


def _report(findings: verdict.Findings, table: Table) -> Result:
    """Builds the result, with the criteria of its verdict."""
    if findings.strength is None:
        result = repair.result(findings, table, None)
        result.missing += findings.curve[0].gap.invalid or [choice.NOTHING_HELPS]
        return result
    changed = effects.measure(table, findings.quality)
    result = repair.result(findings, table, changed)
    result.criteria += criteria.of_repair(changed, table["before"], table["after"], findings.budget)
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
            *of_language,
            *(confirming.metric_names() if confirming else ()),
        )

    def unused_keys(self) -> dict[str, str]:
        if self.verification.confirm is None:
            return super().unused_keys() | self.set_by_user({"options": "`confirm` is not set"})
        return super().unused_keys() | unused_options(self.verification.options)

    def _controls(self, data: RepairData, share: float, like: Arm, quality: Eval, workdir: Workdir) -> dict[str, Arm]:
        """The noise is matched to the damage that the arm `like` does on development data."""
        control, damages = self.method.control(), dict[float, float]()
        tried = dict.fromkeys(seeds_from(self.method.seed, self.seeds), damages)  # seeds differ little in this
        return {
            "after_control": _trained(control, data, "control", share, workdir)
            if control
            else arms.original(data.model),
            "after_noise": arms.Noise("noise_{scale}_{seed}", data.model, like, quality, workdir, tried),
        }

    def run(self, workdir: Workdir) -> Result:
        """Saves the model only if the verdict, which includes the user's gate, is a pass."""
        method, config, seeds = self.method, self.verification, seeds_from(self.method.seed, self.seeds)
        inputs = method.inputs()  # missing data should not wait for a download
        if method.evaluation_data:
            inputs["evaluation_data"] = registry.resolve(method.evaluation_data).provenance
        model = self.main.load()
        data = RepairData(model, method)
        test, development = RepairEvals(data, config).test(), RepairEvals(data, config).development()
        if "confirmation" in test:
            inputs |= prefixed("confirm", test["confirmation"].check_fit(model))
        workdir.begin(model=loading.provenance(model), **inputs, **data.inputs())

        missing = []
        if not data.role.quality_data:  # said now, so that the user need not wait for it
            message = f"the model's own task is not tested. {data.role.quality_advice}"
            missing.append(Reason(Cause.NOT_MEASURED, message, "cost"))
            progress.say(f"Warning: this repair cannot pass or save a model, since {message}.")
        table = study({"before": arms.original(model)}, list(test.values()), workdir)
        seen = _seen_items(data, table["before"])
        if guessing := data.role.guessing(table["before"]["quality"]):
            missing.append(dataclasses.replace(guessing, message=f"its cost is no evidence, since {guessing.message}"))

        progress.say(f"Fitting the repair of {model.name} by {method.method}, seed {method.seed}.")
        first = method.fit_on(data, workdir.training_folder(f"repair_{method.seed}"))
        scaled = {0.0: arms.original(model)} | {
            share: arms.Given(f"strength_{share}", functools.partial(strength.scaled, model, first.model, share))
            for share in sorted(config.strengths)
        }
        tried = study({arm.name: arm for arm in scaled.values()}, development, workdir)
        curve = _curve({share: tried[arm.name] for share, arm in scaled.items()}, development[1:])
        budget = _USUAL_BUDGETS[test["quality"].metric] if config.budget is None else config.budget
        if (chosen := choice.choose(curve, budget)) is not None:
            after = _trained(method, data, "repair", chosen, workdir)
            after.seen_items, after.saved_seed = seen, method.seed
            after.models[method.seed] = strength.scaled(model, first.model, chosen)
            table = table.joined(study({"after": after}, list(test.values()), workdir, seeds))
            if config.controls:
                controls = self._controls(data, chosen, scaled[chosen], development[-1], workdir)
                table = table.joined(study(controls, [test["claim"], test["quality"]], workdir, seeds))

        compared = {side: table[side] for side in ("before", "after") if side in table}
        gaps = (measurements.sides_of(compared, name) for name in ("claim", "cells"))
        workdir.stage_items(items := [item for sides in gaps for item in measurements.items(sides)])
        result = _report(self._findings(data, test["quality"].metric, budget, curve, chosen), table)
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

    def _findings(
        self, data: RepairData, quality: str, budget: float, curve: list[verdict.Point], chosen: float | None
    ) -> verdict.Findings:
        return verdict.Findings(
            model=data.model.name,
            method=self.method.method,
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
