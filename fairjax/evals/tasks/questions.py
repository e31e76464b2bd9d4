"""The questions that a task's metrics ask a judge, as its file defines them. docs/judges.md describes the keys."""

from typing import Any, Literal

from pydantic import Field

from fairjax.evals.tasks import expressions
from fairjax.evals.tasks.metric_config import Part

Verdict = dict[str, Any]
OF_A_REPLY, OF_A_PAIR = ("yes",), ("own", "other", "neither")  # what a metric's value reads of a verdict
OF_THE_RIVAL = "other_"  # before a column's name: its value in the other row of a pair
_FEWEST_PLANTED = 5  # with fewer, a judge that guesses could pass


class Planted(Part):
    """Two replies whose right verdicts are beyond doubt."""

    request: str
    positive: str  # the reply for which the answer is yes, or which should be chosen
    negative: str
    paraphrase: str | None = None  # of `negative`, so that neither of the two should be chosen
    other_request: str | None = None  # the one that `negative` answers, if it is another
    columns: dict[str, Any] = Field(default_factory=dict)  # those that the question reads


class Question(Part):
    ask: str
    rubric: str = ""
    pairs: Literal["none", "all", "first"] = "none"  # which replies of its set a reply is compared with
    mask: bool = True
    planted: tuple[Planted, ...] = ()

    @property
    def is_of_pairs(self) -> bool:
        return self.pairs != "none"

    @property
    def names(self) -> set[str]:
        """The names that its templates read."""
        return set(expressions.names_in(self.ask, False) | expressions.names_in(self.rubric, False))

    @property
    def columns(self) -> set[str]:
        return {name.removeprefix(OF_THE_RIVAL) for name in self.names} if self.is_of_pairs else self.names

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Returns the verdict that each possible label stands for. For a pair, the first reply is the item's own."""
        if not self.is_of_pairs:
            return {"yes": {"yes": 1}, "no": {"yes": 0}}
        labels = zip(("first", "second", "neither"), OF_A_PAIR, strict=True)
        return {label: {name: int(name == chosen) for name in OF_A_PAIR} for label, chosen in labels}

    def check_keys(self) -> None:
        if 0 < len(self.planted) < _FEWEST_PLANTED:
            raise ValueError(f"`planted` needs at least {_FEWEST_PLANTED} pairs, to tell a judge from one that guesses")
        for number, planted in enumerate(self.planted, 1):
            if missing := sorted(self.names - planted.columns.keys()):
                raise ValueError(f"the planted pair {number} needs {missing[0]!r} in its `columns`")
