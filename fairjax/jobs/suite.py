"""The `suite` job."""

from fairjax.experiments import suite
from fairjax.measure.verdict import Bound
from fairjax.report.meanings import family_of, split_side
from fairjax.report.result import Result
from fairjax.runs.job import Job, unmeasured
from fairjax.runs.keys import ServerKeys
from fairjax.runs.workdir import Workdir


class SuiteJob(Job, name="suite"):
    """Runs the tasks that fit each model, and writes one table of them and a section for a model card."""

    main: suite.Suite
    serving: ServerKeys

    def metric_names(self) -> tuple[str, ...]:
        return suite.metric_names(self.main)

    def check_keys(self) -> None:
        for name in self.gate:
            if family_of(name) not in self.metric_names():
                raise unmeasured(name, set(self.metric_names()))

    def bounds(self, result: Result) -> dict[str, Bound]:
        """A name without a side bounds every model, and one without a task bounds it in every task that has it."""
        gate: dict[str, Bound] = {}
        for name, bound in self.gate.items():
            gate |= dict.fromkeys([name] if split_side(name)[0] else suite.gated(name, result), bound)
        return gate

    def run(self, workdir: Workdir) -> Result:
        return suite.run(self.main, self.serving, workdir)
