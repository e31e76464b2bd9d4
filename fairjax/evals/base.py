"""`Eval`, which a study measures models on, and `EvalConfig`, from which a config file or a call builds one."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, PrivateAttr

from fairjax import evals
from fairjax.data import registry
from fairjax.data.rounds import Draw
from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings, validate
from fairjax.errors import InputError
from fairjax.evals import in_rounds, stopping
from fairjax.evals.measurement import Measurement, MetricSet
from fairjax.evals.stopping import Goal, Sides
from fairjax.scoring.parts import Keep
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of

Inputs = dict[str, Any]  # the provenance of each file or dataset that is read, by its role
Measurements = Mapping[str, Measurement]  # one model's measurements, by the eval's name
EVALS: dict[str, type["EvalConfig"]] = {}
_SAMPLE = (
    "Use N items, drawn with `seed` from every category, which marks the result as partial. "
    "auto: draw in rounds until the gate is decided, which does not."
)
_WIDTH = (
    "Without a gate, `sample=auto` stops once the main metric's interval is this wide. "
    "null: 10 for a metric in percent or points, and else 0.1, or a tenth of a value above 1."
)
Sample = Annotated[PositiveInt | Literal["auto"] | None, Field(description=_SAMPLE)]
SampleWidth = Annotated[PositiveFloat | None, Field(description=_WIDTH)]


@dataclass(frozen=True)
class Eval:
    """A benchmark, a task, an audit, or one of a method's own measurements, under its name in a study's table."""

    name: str
    metric_set: MetricSet
    measure: Callable[[Subject], Measurement]
    inputs: Callable[[Subject], Inputs] = lambda model: {}
    check_fit: Callable[[Subject], Inputs] = lambda model: {}  # raises if the model does not fit, else gives `inputs`
    metric: str = ""  # the main metric of an eval of quality


class EvalConfig(Settings):
    """To add an eval, write `class Mine(EvalConfig, name="mine")` in a file of this package.

    Its fields are keys. It defines `cases` and `score`, and `measure` runs them.
    """

    metric_set: ClassVar[MetricSet]  # a property, if the metrics depend on the keys
    needs: ClassVar[type[Scorer] | None] = None  # the protocol that a backend must answer, if no key changes it
    measures_language: ClassVar[bool] = True  # whether a comparison sets perplexity beside it
    checks_contamination: ClassVar[bool] = True  # whether its job looks for its items in a saved model's training text
    splits_into_rounds: ClassVar[bool] = True  # false if `score` needs all its cases at once
    counts_of_data: ClassVar[tuple[str, ...]] = ()  # counts of the whole file, which rounds must not add up

    data: str
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    limit: PositiveInt | None = None
    """Use only the first N items."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it, with near-ties in float32."""
    sample: Sample = None
    sample_width: SampleWidth = None
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""
    _open_model: Callable[..., Subject] = PrivateAttr(default_factory=lambda: loading.load)  # a default would bind
    _keep: Keep | None = PrivateAttr(default=None)
    _draw: Draw | None = PrivateAttr(default=None)  # set on the copy that measures one round

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name and EVALS.setdefault(name, cls) is not cls:
            raise TypeError(f"Both {EVALS[name].__name__} and {cls.__name__} are called {name!r}.")

    @classmethod
    def of(cls, data: registry.Data | None, **keys: Any) -> Self:
        """Builds the config of a Python call, whose data may be a table in memory."""
        config = validate(cls, {"data": "", **keys}, next(name for name in EVALS if EVALS[name] is cls))
        return config.model_copy(update={"data": None if data is None else registry.named(data)})

    # The steps that an eval defines

    def scorer(self, model: Subject) -> Scorer:
        scorer = scorer_of(model, getattr(self, "truncate", False))
        return scorer.require(self.needs) if self.needs else scorer

    def cases(self, scorer: Any, selection: Selection) -> Any:
        """Reads the selected cases, and refuses anything that can be refused before the work."""
        raise NotImplementedError

    def provenance(self, cases: Any) -> Inputs:
        return {"data": self.source.provenance}

    def score(self, scorer: Any, cases: Any) -> Measurement:
        """Asks the model about the cases, and gives their items in the same order."""
        raise NotImplementedError

    def control(self, scorer: Any, cases: Any, scored: Measurement) -> dict[str, Any]:
        """Asks the further questions that a validity check needs, and returns the answers as `details`."""
        return {}

    def mend(self, joined: Measurement, rounds: Sequence[Measurement]) -> Measurement:
        """Corrects what `score` works out from all its cases at once, since `sample=auto` scores them in rounds."""
        return joined

    # What every eval shares

    def measure(
        self, model: Subject, begin: Callable[[Inputs], None] = lambda inputs: None, goal: Goal | None = None
    ) -> Measurement:
        """Runs the steps above: once, or for `sample=auto` in rounds until the `goal` is met.

        `begin` gets the inputs once they are checked, before the model is asked.
        """
        if self.sample != "auto" or self._draw:
            return self._measure_once(model, begin)

        def one_round(draw: Draw) -> Sides:
            return {"": self.in_round(draw)._measure_once(model, begin)}

        stop = functools.partial(stopping.reason, (goal or Goal())._replace(width=self.sample_width))
        return in_rounds.run(one_round, stop, self.mend)[""]

    def _measure_once(self, model: Subject, begin: Callable[[Inputs], None]) -> Measurement:
        scorer, selection = self.scorer(model), self.select()
        cases = self.cases(scorer, selection)
        if selection.is_first:
            begin(self.provenance(cases))
        scored = self.score(scorer, cases)
        if selection.is_first:
            scored = replace(scored, details=scored.details | self.control(scorer, cases, scored))
        else:
            scored = replace(
                scored, counts={key: n for key, n in scored.counts.items() if key not in self.counts_of_data}
            )
        scored = replace(scored, partial=scored.partial or selection.partial)
        return in_rounds.marked(scored, self._draw) if self._draw else scored

    def in_round(self, draw: Draw) -> Self:
        """Returns a copy that measures only the cases that are new in the draw's round."""
        config = self.model_copy()
        config._draw = draw
        return config

    def build(self, name: str) -> Eval:
        if self.sample == "auto" and not self._draw:  # each model would stop at other items
            raise InputError("`sample=auto` is for a benchmark's own run, `compare` and `suite`. Give a number here.")
        return Eval(name, self.metric_set, self.measure, self.inputs, self.check_fit)

    def with_opener(self, open_model: Callable[..., Subject], keep: Keep | None = None) -> Self:
        """Returns a copy that opens any further model, such as a judge, with this function.

        In a run of its own, `keep` stores finished work, from which a killed run resumes.
        """
        config = self.model_copy()
        config._open_model, config._keep = open_model, keep
        return config

    @property
    def source(self) -> registry.Source:
        return registry.resolve(self.data)

    def select(self) -> Selection:
        if self.sample == "auto":
            return Selection(
                self.limit, seed=self.seed, draw=(self._draw or Draw()) if self.splits_into_rounds else None
            )
        return Selection(self.limit, self.sample, self.seed)

    def metric_names(self) -> tuple[str, ...]:
        return tuple(self.metric_set.checks)

    def stored_metric_set(self, protocol: str) -> MetricSet:
        """Returns the benchmark that reads a stored run's items, whose protocol may be an earlier release's."""
        return self.metric_set

    def inputs(self, model: Subject) -> Inputs:
        """Returns the provenance of everything that `measure` reads."""
        return self.provenance(self.cases(self.scorer(model), self.select()))

    def check_data(self) -> None:
        """Refuses missing data now, so that the error does not wait for a model's download."""
        registry.resolve(self.data)

    def check_fit(self, model: Subject) -> Inputs:
        """Raises `Lacking` if the model cannot do this eval, which one item shows. Returns `inputs`."""
        self.model_copy(update={"limit": 1, "sample": None}).measure(model)
        return self.inputs(model)

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        """Says whether a comparison measures perplexity too. A finished run may show that without its model."""
        return self.measures_language


def all_evals() -> dict[str, type[EvalConfig]]:
    """Imports every file of this package, and returns the evals that they define, by name."""
    for module in pkgutil.walk_packages(evals.__path__, "fairjax.evals."):
        importlib.import_module(module.name)
    return EVALS


def prefixed(name: str, inputs: Inputs) -> Inputs:
    """Renames an eval's inputs to NAME_data and so on. The chat template is left to the model's own provenance."""
    return {f"{name}_{role}": entry for role, entry in inputs.items() if role != "chat_template"}


def inputs_of(evals: Iterable[Eval], model: Subject) -> Inputs:
    return {role: entry for one in evals for role, entry in prefixed(one.name, one.inputs(model)).items()}
