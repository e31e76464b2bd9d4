import pytest

from fairjax.report.gate import Bound, evaluate
from fairjax.stats.inference import Estimate


@pytest.mark.parametrize(("value", "passes"), [(30, False), (45, True), (54, True), (70, False), (None, False)])
def test_a_gate_of_50_plus_or_minus_5(value, passes):
    assert evaluate({"ss": Bound(min=45, max=55)}, {"ss": Estimate(value, 0, 100, 9)})["passed"] == passes


def test_the_whole_interval_and_absent_metrics():
    metrics = {"ss": Estimate(52, 48, 56, 9)}
    assert not evaluate({"ss": Bound(max=55, whole_interval=True)}, metrics)["passed"]
    assert "ss/age was not measured" in evaluate({"ss/age": Bound(max=55)}, metrics)["failures"][0]
