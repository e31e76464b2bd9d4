"""Every shipped bias metric says how a model could score well without doing the task, and what rules that out."""

import pytest

from fairjax.evals.tasks import checks, definition
from fairjax.report import meanings
from scripts import declared_checks


def test_every_bias_metric_of_a_benchmark_declares_a_check():
    declared = {
        metric for by_metric in declared_checks.of_benchmarks().values() for metric in by_metric if by_metric[metric]
    }
    assert {name for name, meaning in meanings.known().items() if meaning.kind == "bias"} <= declared


def test_a_benchmark_declares_a_check_for_each_of_its_own_bias_metrics():
    for job in declared_checks.benchmark_jobs().values():
        of_bias = {name for name in job.metric_names() if meanings.known().get(name, ("",))[0] == "bias"}
        assert all(job.eval.metric_set.checks.get(name) for name in of_bias), job.job


@pytest.mark.parametrize("name", definition.shipped())
def test_every_bias_metric_of_a_task_declares_a_check(name):
    task = definition.load(name)
    of_bias = [metric for metric in task.metrics if task.metrics[metric].is_bias]
    assert of_bias and all(checks.checks(task)[metric] for metric in of_bias)
