"""Finds out whether a saved model was trained on the items that it is now measured on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic

from fairjax import notices
from fairjax.errors import InputError, first_line
from fairjax.evals.measurement import Measurement
from fairjax.evals.overlap import overlapping_items
from fairjax.runs import migrations, presets, saving
from fairjax.runs.config import Config


def _workdir_of(model_name: str) -> Path | None:
    """Finds the finished run that saved the model, if the model is still in its workdir."""
    path = Path(model_name).expanduser()
    return path.parent if path.name in saving.MODEL_OUTPUTS and (path.parent / "result.json").is_file() else None


def _training_texts(workdir: Path) -> Iterable[str]:
    """Reads the training texts again, through the method's keys in the run's config. Other jobs give none."""
    from fairjax.methods.base import all_methods  # it imports the trainer, which most benchmark runs do not need

    values = presets.read(str((workdir / "config.yaml").absolute()))
    if (kind := all_methods().get(values.get("job", ""))) is None:
        return ()
    config: Any = pydantic.create_model("Stored", __base__=Config, method=(kind, ...))
    method = config.of({key: values[key] for key in config.keys() & values.keys()}, str(workdir)).method
    now, then = (
        method.inputs().get("data", {}),
        migrations.read_record(workdir / "result.json")["inputs"].get("data", {}),
    )
    if now.get("hash") != then.get("hash"):
        raise InputError(f"{now['name']} has changed since the model was trained.")
    return method.first_texts()  # type: ignore[no-any-return]


def checked(measurement: Measurement, model_name: str) -> Measurement:
    """Marks the measurement with the number of its items that occur in the model's debiasing text."""
    if (workdir := _workdir_of(model_name)) is None:
        return measurement
    try:
        with notices.collected():  # those about the training data belong to the training run
            seen = overlapping_items(measurement, _training_texts(workdir))
    except InputError as error:
        notices.add(f"The training text of {model_name} could not be searched for these items: {first_line(error)}")
        return measurement
    if seen:
        count = f"{len(seen):,} of the {len(measurement.items):,} items"
        notices.add(f"{count} of {measurement.metric_set.title} stand in the training text of {model_name}.")
    return measurement.trained_on(len(seen))
