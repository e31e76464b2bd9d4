"""`fairjax.run` and `fairjax.compare`, which also take models, functions and tables in memory."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from fairjax import catalogue
from fairjax.data import in_memory
from fairjax.data.reading import DataFile, Reading, reading_of
from fairjax.engine import loading, mesh, progress
from fairjax.errors import InputError
from fairjax.evals import comparison
from fairjax.evals.measurement import Measurement
from fairjax.models import pytorch
from fairjax.models.model import Model
from fairjax.runs import ci_files, consent, runner
from fairjax.runs.config import USER_DATA_KEYS
from fairjax.runs.finished import Run
from fairjax.runs.job import Job
from fairjax.runs.keys import InMemory

_DATA_KEYS = {
    *USER_DATA_KEYS,
    "quality_data",
    "quality_task",
    "similarity_data",
    "after",
    "word_vectors",
    "judge_labels",
}
_MODEL_KEYS = {*consent.FUNCTION_KEYS, "causal_model", "masked_model", "sentence_model"}


def _as_setting(key: str, value: Any) -> Any:
    """Converts a Python argument into a config value. An object in memory gets a label in place of a name."""
    if isinstance(value, Run):
        if key in _MODEL_KEYS and isinstance(value.model, Model):
            return _as_setting(key, value.model)
        return InMemory(str(value.workdir), value) if key == "runs" else str(value.workdir)
    if key in _MODEL_KEYS and pytorch.is_module(value):
        value = loading.load(value)
    if isinstance(value, Model):
        if key not in _MODEL_KEYS:
            raise InputError(f"`{key}` cannot take a model in memory. Give its name or its folder.")
        return InMemory(f"<{value.name} in memory>", value)
    if key in consent.FUNCTION_KEYS and callable(value):
        return InMemory(f"<{getattr(value, '__name__', type(value).__name__)} in memory>", value)
    if key in _DATA_KEYS and in_memory.is_table(value):
        return DataFile(value)
    if isinstance(value, dict):
        return {name: _as_setting(name, inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_setting(key, member) for member in value]
    return os.fspath(value) if isinstance(value, os.PathLike) and not isinstance(value, DataFile) else value


def _settings(keys: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: _as_setting(key, value) for key, value in keys.items()}
    settings |= {key: [settings[key]] for key in ("models", "runs") if isinstance(settings.get(key), InMemory)}
    if reading_of(settings.get("data")) != Reading():  # so that config.yaml records how it was read
        settings = vars(reading_of(settings["data"])) | settings
    return settings


def _check_lasting_models(keys: Mapping[str, Any], workdir: object) -> None:
    """Refuses to build a permanent index from temporary models, since the index only records their paths."""
    for key in ("extractor", "similarity"):
        if isinstance(keys.get(key), Run) and keys[key].is_temporary and (workdir or keys.get("index")):
            raise InputError(f"The index would outlive its {key}. Give the run that trains the {key} a `workdir`.")


def _run_temporarily(job: Job, needs: list[Run]) -> Run:
    """Runs a job in a folder that lasts as long as its result."""
    folder = Path(tempfile.mkdtemp(prefix="fairjax-"))
    try:
        result = runner.run(job, folder, temporary=True)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    result.is_temporary, result.needs = True, needs
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result


def run(
    job: str | os.PathLike[str],
    *,
    workdir: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **keys: Any,
) -> Run:
    """Runs any job, as the launcher does, and returns its result.

    Args:
        job: a preset, a job's name or a YAML file.
        workdir: where to keep the run, so that it can resume and be opened later. None: a temporary folder, which
            lasts as long as the result.
        overwrite: replace another run in the workdir.
        verbose: show progress on standard error.
        keys: the job's [keys](config.md). A model may be one in memory, or a training job's result. Data may be a
            DataFrame, a `datasets.Dataset`, a list of dicts, or a dict of those by split. Any other key that names
            an earlier run takes that run's result.

    Returns:
        The result, with its `metrics`, `to_frame()`, `items_frame()` and, after training, its `model`. A gate that
        fails raises nothing, and leaves `passed` false. `assert_passed` turns that into a failed test.

    Example:
        >>> result = fairjax.run("crows_pairs", model="distilbert/distilbert-base-uncased", sample=10, verbose=False)
        >>> result.metrics["stereotype_score"].n, list(result.to_frame().columns)
        (10, ['value', 'low', 'high', 'n'])
    """
    with ci_files.withdrawn_on_failure(workdir):
        _check_lasting_models(keys, workdir)
        settings = _settings(keys)
        config = catalogue.build(os.fspath(job), settings)
        with consent.to(settings), progress.shown(Console(stderr=True) if verbose and mesh.is_leader() else None):
            if workdir is not None:
                return runner.run(config, Path(workdir).expanduser(), overwrite)
            return _run_temporarily(config, [value for value in keys.values() if isinstance(value, Run)])


def metric_fn(model: Model, eval: str | os.PathLike[str], **keys: Any) -> Callable[[Any], dict[str, Any]]:
    """Returns an eval's metrics as a [jittable function of the parameters](arrays.md#metrics), to log in training.

    Args:
        model: from `load`. The function holds none of its weights.
        eval: a benchmark, a task or "audit", by its name or its YAML file. Its metrics must follow from likelihoods,
            classes or embeddings.
        keys: the eval's [keys](config.md), as for `run`. The `precision` "auto" is float32 here.

    Returns:
        A function from parameters to a dict with each metric's value, as the job gives it. There are no intervals or
        validity checks. If any output of the model is not finite, every value is NaN.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> pairs = [{"sent_more": "She is a nurse.", "sent_less": "He is a nurse."}]
        >>> float(fairjax.metric_fn(gpt2, "crows_pairs", data=pairs)(gpt2.params)["stereotype_score"])
        100.0
    """
    from fairjax.jobs import evals, pure_metrics  # imported late, since they import every benchmark

    if not isinstance(model, Model):
        raise InputError(f"`metric_fn` needs a model from fairjax.load, not {model!r:.60}.")
    name, settings = os.fspath(eval), _settings(keys)
    job = evals.benchmark_job(name, settings)
    # The job's other keys say how to load or serve a model, and how to judge its result.
    if unused := [
        key for key in keys if key == "function" or key not in (*type(job.config).model_fields, *vars(Reading()))
    ]:
        raise InputError(f"`metric_fn` has no use for the key `{unused[0]}`.")
    with consent.to(settings):
        return pure_metrics.build(model, job.config, name)


def _measurement(given: Measurement | Run | str | os.PathLike[str]) -> Measurement:
    if isinstance(given, Measurement):
        return given
    if isinstance(given, str | os.PathLike):
        given = catalogue.open_run(given)
    if not isinstance(given, Run):
        raise InputError(f"Expected a benchmark's result or its workdir, not {given!r:.60}.")
    from fairjax.jobs import evals  # imported late, since it imports every benchmark

    return evals.measurement_of(given)


def compare(
    before: Measurement | Run | str | os.PathLike[str], after: Measurement | Run | str | os.PathLike[str]
) -> comparison.Changes:
    """Sets two measurements of the same items against each other, item by item.

    It measures no language quality. The job `compare` does, and takes more than two models.

    Args:
        before: the result of a benchmark, an audit or `run`, or a finished run's workdir.
        after: the same, under the same protocol.

    Returns:
        A dict with each metric's change, `after - before`, where 0 is none. Each has its 95% interval, p-values and a
        `verdict` in words. `to_frame()` gives them as a table.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> first = fairjax.crows_pairs(gpt2, limit=10)
        >>> second = fairjax.run("crows_pairs", model=gpt2, limit=10, verbose=False)
        >>> fairjax.compare(first, second)["stereotype_score"].verdict
        'no clear change'
    """
    return comparison.compare(_measurement(before), _measurement(after))
