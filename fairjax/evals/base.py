"""The interface through which a study uses any evaluation."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.scoring.subjects import Subject

Inputs = dict[str, Any]  # the provenance of each file or dataset that is read, by its role
Measurements = Mapping[str, Measurement]  # one model's measurements, by the eval's name


@dataclass(frozen=True)
class Eval:
    name: str
    benchmark: Benchmark
    measure: Callable[[Subject], Measurement]
    inputs: Callable[[Subject], Inputs] = lambda model: {}
    check_fit: Callable[[Subject], Inputs] = lambda model: {}  # raises if the model does not fit, else gives `inputs`
    metric: str = ""  # the main metric of an eval of quality


def prefixed(name: str, inputs: Inputs) -> Inputs:
    """Renames an eval's inputs to NAME_data and so on. The chat template is left to the model's own provenance."""
    return {f"{name}_{role}": entry for role, entry in inputs.items() if role != "chat_template"}


def inputs_of(evals: Iterable[Eval], model: Subject) -> Inputs:
    return {role: entry for one in evals for role, entry in prefixed(one.name, one.inputs(model)).items()}
