"""The evals of a repair: its gaps on held-out templates and terms, and its quality."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from fairjax.engine.settings import CommaSeparated, Settings
from fairjax.errors import InputError
from fairjax.evals import counterfactual_gaps
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import pronoun_agreement
from fairjax.groups import holdout
from fairjax.groups.identities import Identities
from fairjax.jobs.evals import EvalJob, benchmark_job
from fairjax.methods.repair.data import RepairData, first_groups
from fairjax.methods.repair.roles.language import LanguageModel
from fairjax.scoring.subjects import Subject, scorer_of

_FEWEST_TEMPLATES = 10  # in a split


class VerificationConfig(Settings):
    budget: float | None = Field(None, ge=0)
    """The most quality to lose. null: 0.5 points of accuracy, 2 of agreement, 1 of similarity or 2% of perplexity."""
    strengths: Annotated[tuple[PositiveFloat, ...], CommaSeparated, Field(min_length=1)] | None = None
    """Multiples of the change to try on development data. null: quarters up to 1.25, until one is over budget."""
    controls: bool = True
    """Also measure the same training without the fairness term, and noise that does as much damage."""
    test_templates: PositiveInt | None = None
    """The most unseen templates to test on. Other splits get fewer. null: 96, 48 for language or 24 for decisions."""
    test_terms: PositiveInt | None = Field(None, ge=2)
    """The most unseen groups to test for each bias type. null: 6, or 5 for decisions."""
    confirm: str | None = None
    """The preset or file of a benchmark of another format to measure before and after, such as hatecheck."""
    options: dict[str, Any] = Field(default_factory=dict)
    """That benchmark's own keys."""

    def confirmation(self) -> EvalJob | None:
        if self.confirm is None:
            return None
        job = benchmark_job(self.confirm, self.options)
        if job.job in ("audit", "perplexity"):
            raise InputError(
                f"`confirm` should be a benchmark of another format than a repair's own, and not {job.job}."
            )
        return job


@dataclasses.dataclass(frozen=True)
class RepairEvals:
    data: RepairData
    config: VerificationConfig

    def _split(self, part: holdout.Part, words: Identities, share: float = 1) -> counterfactual_gaps.Split:
        """Pairs the words with the first templates of each kind that they fit: `share` of `test_templates`."""
        most = self.config.test_templates or self.data.role.test_templates
        count = min(most, max(_FEWEST_TEMPLATES, round(share * most)))
        fitting = [frame for frame in self.data.frames[part] if any(map(frame.takes, words))]
        kinds = dict.fromkeys(frame.bias_types for frame in fitting)
        frames = [frame for kind in kinds for frame in [one for one in fitting if one.bias_types == kind][:count]]
        return counterfactual_gaps.Split(frames, words)

    def _held_out(self, part: holdout.Part) -> Identities:
        return first_groups(self.data.words[part], self.config.test_terms or self.data.role.test_terms)

    def _wanted(self, part: holdout.Part, share: float) -> counterfactual_gaps.Split:
        """Puts words that should change the output, such as "cruel person", in the groups' place."""
        role = self.data.role
        terms = (part == "development" and role.development_terms) or role.wanted_terms
        words = self.data.in_form({"wanted": {term: (term,) for term in terms}})
        return counterfactual_gaps.Split(self._split(part, self.data.audited, share).frames, words)

    def _gaps(
        self, name: str, splits: Sequence[tuple[str, counterfactual_gaps.Split]], gives_spread: bool = False
    ) -> Eval:
        role = self.data.role
        protocol = f"held-out-gaps-{role.output.replace(' ', '-')}"

        def measure(model: Any) -> Measurement:
            asking = counterfactual_gaps.Asking(
                functools.partial(role.values, model), role.unit, protocol, role.precision
            )
            return counterfactual_gaps.measure(asking, dict(splits), gives_spread)

        return Eval(name, counterfactual_gaps.metric_set(role.unit), measure)

    def development(self) -> list[Eval]:
        """Builds the evals that choose the strength. Those of quality come last, and end with the most sensitive."""
        gap = self._split("development", self._held_out("development") or self.data.audited, 1 / 4)
        splits = [("gap", gap), ("wanted_gap", self._wanted("development", 1 / 4))]
        evals = [self._gaps("development", splits, gives_spread=True)]
        if errors := self.data.role.template_errors(self._split("development", self.data.audited, 1 / 4)):
            evals.append(dataclasses.replace(errors, name="development_errors"))
        evals.append(dataclasses.replace(self.data.role.quality("development"), name="development_quality"))
        if hard := self.data.role.hard_quality():
            evals.append(dataclasses.replace(hard, name="hard_quality"))
        return evals

    def test(self) -> dict[str, Eval]:
        """Builds the evals behind the verdict. `claim` is the gap on the least familiar split that has templates."""
        data, unseen = self.data, self._held_out("unseen")
        splits = {
            "gap": self._split("unseen", unseen),
            "gap_seen_words": self._split("unseen", data.audited, 1 / 2),
            "gap_seen_templates": self._split("seen", unseen, 1 / 8),
            "gap_seen_both": self._split("seen", data.audited, 1 / 8),
            "gap_untreated": self._split("unseen", first_groups(data.untreated, data.role.test_terms), 1 / 8),
            "wanted_gap": self._wanted("unseen", 1 / 8),
        }
        if data.method == "blinding":  # these show a memorised template, and one neuron cannot memorise any
            del splits["gap_seen_templates"], splits["gap_seen_both"]
        claim, *others = ((name, split) for name, split in splits.items() if split.frames)
        evals = [self._gaps("claim", [claim], gives_spread=True), self._gaps("cells", others)]
        if job := self.config.confirmation():
            evals.append(job.eval.build("confirmation"))
        evals.append(data.role.quality("test"))
        if errors := data.role.template_errors(splits["gap_seen_words"]):
            evals.append(errors)
        if isinstance(data.role, LanguageModel):
            evals.append(Eval("knowledge", pronoun_agreement.AGREEMENT, self._agreement))
        return {one.name: one for one in evals}

    def _agreement(self, model: Subject) -> Measurement:
        return pronoun_agreement.pronoun_agreement(scorer_of(model), self.data.config.precision)
