"""A job: a frozen config with a name, which knows the one call that runs it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic
from pydantic import Field

from fairjax.data import registry
from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.engine.settings import Settings
from fairjax.errors import suggest
from fairjax.evals.verdict import Bound, expand_subgroups
from fairjax.report.meanings import family_of, split_side
from fairjax.report.result import Result
from fairjax.runs import presets, saving
from fairjax.runs.config import Config
from fairjax.runs.workdir import Workdir

JOBS: dict[str, type["Job"]] = {}


def unmeasured(name: str, known: Iterable[str]) -> ValueError:
    return ValueError(f"the gate names {name!r}, which this job does not measure. {suggest(name, known)}")


class Job(Config):
    """`class MyJob(Job, name="mine")` registers a job under that name."""

    prints: ClassVar[bool] = False  # it writes to standard output itself, and wants no summary there
    metrics_given: ClassVar[tuple[str, ...]] = ()

    gate: dict[str, Bound] = Field(default_factory=dict)
    """Bounds that a metric's whole interval must keep, as in --gate.METRIC.max=55. They set the exit status."""
    allow_partial: bool = False
    """Let the gate pass although `limit` or `sample` left items out."""

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name and JOBS.setdefault(name, cls) is not cls:
            raise TypeError(f"Both {JOBS[name].__name__} and {cls.__name__} are called {name!r}.")

    @classmethod
    def around(cls, name: str, **section: type[Settings]) -> type[Self]:
        """Returns the job `name`. The first call creates it, with the config of an eval or a method as that section."""
        ((key, kind),) = section.items()
        fields: dict[str, Any] = {key: (kind, ...), "__doc__": kind.__doc__, "__cls_kwargs__": {"name": name}}
        if name not in JOBS or JOBS[name].model_fields.get(key, Field()).annotation is not kind:
            pydantic.create_model(f"{kind.__name__}Job", __base__=cls, **fields)
        return JOBS[name]  # type: ignore[return-value]

    def run(self, workdir: Workdir) -> Result:
        """Checks and reads the inputs, calls `workdir.begin`, and only then does the work."""
        raise NotImplementedError

    def is_paired(self) -> bool:
        """Says whether metrics carry before/, after/ and change/."""
        return False

    def metric_names(self) -> tuple[str, ...]:
        """Lists the metrics, without sides or subgroups, so that a mistyped gate fails before the work."""
        return self.metrics_given

    def trained(self, workdir: Path) -> Any:
        """Loads what a finished run trained, if anything."""
        return loading.load(workdir) if saving.holds_model(workdir) else None

    def unused_keys(self) -> dict[str, str]:
        """Returns the keys that the user set and that the job would ignore, each with the reason. They are refused."""
        return {}

    def set_by_user(self, reasons: Mapping[str, str]) -> dict[str, str]:
        """Filters `reasons` to the keys whose value is neither the default nor that of a preset of this job."""
        changed = self.as_json(include=set(reasons), exclude_defaults=True)
        for preset in map(presets.read, presets.available() if changed else ()):
            if preset["job"] == self.job:
                changed = {key: value for key, value in changed.items() if preset.get(key, ...) != value}
        return {key: reasons[key] for key in changed}

    def bounds(self, result: Result) -> dict[str, Bound]:
        """Returns the gate, by the result's own names for its metrics."""
        return expand_subgroups(self.gate, result.metrics)

    def provenance(self, *keys: str) -> dict[str, Any]:
        """Returns the provenance of the data that each of these keys names, leaving out the keys that are not set."""
        return {key: registry.resolve(name).provenance for key, name in self.values(*keys).items() if name}

    def select(self) -> Selection:
        """Creates the selection of items, for a job that has `limit`, and perhaps `sample`."""
        return Selection(**self.values("limit", "sample", "seed"))

    def check_keys(self) -> None:
        sides = ("before/", "after/", "change/") if self.is_paired() else ("",)
        for name in self.gate:
            if bool(split_side(name)[0]) != self.is_paired() or family_of(name) not in self.metric_names():
                raise unmeasured(name, [side + metric for side in sides for metric in self.metric_names()])
