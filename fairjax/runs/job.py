"""A job: a frozen config with a name, which knows the one call that runs it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.errors import suggest
from fairjax.measure.verdict import Bound
from fairjax.report.meanings import family_of, split_side
from fairjax.report.result import Result
from fairjax.runs import saving
from fairjax.runs.config import Config
from fairjax.runs.workdir import Workdir

JOBS: dict[str, type["Job"]] = {}


def unmeasured(name: str, known: Iterable[str]) -> ValueError:
    return ValueError(f"the gate names {name!r}, which this job does not measure. {suggest(name, known)}")


class Job(Config):
    """`class MyJob(Job, name="mine")` adds one."""

    prints: ClassVar[bool] = False  # it writes to standard output itself, and wants no summary there
    metrics_given: ClassVar[tuple[str, ...]] = ()

    gate: dict[str, Bound] = Field(default_factory=dict)
    """Bounds that a metric's whole interval must keep, as in --config.gate.METRIC.max=55. They set the exit status."""
    allow_partial: bool = False
    """Let the gate pass although `limit` or `sample` left items out."""

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name and JOBS.setdefault(name, cls) is not cls:
            raise TypeError(f"Both {JOBS[name].__name__} and {cls.__name__} are called {name!r}.")

    def run(self, workdir: Workdir) -> Result:
        """Checks and reads the inputs, calls `workdir.begin`, and only then does the work."""
        raise NotImplementedError

    def is_paired(self) -> bool:
        """Whether metrics carry before/, after/ and change/."""
        return False

    def metric_names(self) -> tuple[str, ...]:
        """Without sides and subgroups. Lets a mistyped gate fail before the work."""
        return self.metrics_given

    def trained(self, workdir: Path) -> Any:
        """What a finished run trained, if anything."""
        return loading.load(workdir) if saving.holds_model(workdir) else None

    def training_texts(self, inputs: Mapping[str, Any]) -> Iterable[str]:
        """What a finished run's model learnt from. `inputs` is that run's record of what it read."""
        return ()

    def bounds(self, result: Result) -> dict[str, Bound]:
        """The gate, by the result's own names for its metrics."""
        return self.gate

    def select(self) -> Selection:
        """A new selection, for a job that has `limit`, and perhaps `sample`."""
        return Selection(**self.values("limit", "sample", "seed"))

    def check_keys(self) -> None:
        sides = ("before/", "after/", "change/") if self.is_paired() else ("",)
        for name in self.gate:
            if bool(split_side(name)[0]) != self.is_paired() or family_of(name) not in self.metric_names():
                raise unmeasured(name, [side + metric for side in sides for metric in self.metric_names()])
