"""Finds out whether a saved model was trained on the items that it is now measured on."""

from pathlib import Path

from fairjax import notices
from fairjax.errors import InputError, first_line
from fairjax.measure.measurement import Measurement
from fairjax.measure.overlap import overlapping_items
from fairjax.runs import finished, saving


def _workdir_of(model_name: str) -> Path | None:
    """The finished run that saved the model, if it still lies there."""
    path = Path(model_name).expanduser()
    return path.parent if path.name in saving.NAMES and (path.parent / "result.json").is_file() else None


def checked(measurement: Measurement, model_name: str) -> Measurement:
    """The measurement, with the count of its items that stand in the text from which the model was debiased."""
    if (workdir := _workdir_of(model_name)) is None:
        return measurement
    try:
        with notices.collected():  # those about the training data belong to the training run
            run = finished.open_run(workdir)
            seen = overlapping_items(measurement, run.job.training_texts(run.document["inputs"]))
    except InputError as error:
        notices.add(f"The training text of {model_name} could not be searched for these items: {first_line(error)}")
        return measurement
    if seen:
        count = f"{len(seen):,} of the {len(measurement.items):,} items"
        notices.add(f"{count} of {measurement.benchmark.title} stand in the training text of {model_name}.")
    return measurement.trained_on(len(seen))
