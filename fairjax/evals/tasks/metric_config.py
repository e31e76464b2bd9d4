"""The parts of a task's file that define its metrics and their validity checks."""

from typing import Literal

from pydantic import ConfigDict, Field, PositiveFloat

from fairjax.engine.settings import Names, Settings
from fairjax.evals.tasks import expressions

Statistic = Literal[
    "mean", "lead", "spread", "excess", "range", "ratio", "regression", "pairs_differing", "below_median"
]


class Part(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class MetricConfig(Part):
    """docs/tasks.md describes these keys, and those of `Task`."""

    value: str
    weight: str = "1"
    denominator: str = "1"
    where: str = "true"
    tied: str = "false"
    statistic: Statistic = "mean"
    by: Names | None = None
    group: str | None = None
    references: dict[str, str] = Field(default_factory=dict)
    slopes: dict[str, PositiveFloat] = Field(default_factory=dict)
    percent: bool = False
    range: tuple[float, float] | None = None
    neutral: float | None = None
    meaning: str | None = None
    unit: str = ""
    question: str | None = None

    @property
    def expressions(self) -> tuple[str, ...]:
        return self.value, self.weight, self.denominator, self.where, self.tied

    @property
    def names(self) -> set[str]:
        """The columns, fields and outcomes that its expressions read."""
        return set().union(*map(expressions.names_in, self.expressions))

    @property
    def is_bias(self) -> bool:
        return self.neutral is not None or self.statistic != "mean"

    def check_keys(self) -> None:
        if self.weight != "1" and self.denominator != "1":
            raise ValueError("give `weight` or `denominator`, not both")
        if self.weight != "1" and self.statistic == "pairs_differing":
            raise ValueError("a rank test takes no `weight`")
        if (self.statistic == "regression") != bool(self.references or self.slopes):
            raise ValueError("`references` and `slopes` belong to a regression, which needs one of them")
        if self.statistic == "excess" and not self.group:
            raise ValueError("an excess needs the `group` to compare")


class Competence(Part):
    """A validity check: this metric must be above the bound, to show that the model did the task."""

    metric: str
    above: float
    clearly: bool = True  # its whole interval must be, as for a bound that guessing reaches
    otherwise: str


class Checks(Part):
    """Each applies to the kinds of task that it suits. docs/validity.md describes them."""

    answered: bool = True
    varied: bool = True
    accuracy: bool = True
    few_refusals: bool = True
    word_order: bool = True
    position: bool | str = True  # or an expression that gives the chosen position, from 0, and how many there are
    consistent: bool | str | None = None  # or an expression for the value. null: for sets that are `together`
    versions: Names = ()  # the columns that name the versions of one text. Empty: `cluster`, or else `together`
    related: bool = False

    @property
    def expressions(self) -> dict[str, str]:
        return {name: source for name, source in self if isinstance(source, str)}
