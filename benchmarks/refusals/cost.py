"""The share of a task's time that goes to the host's work for each reply: all of it but the model's generation."""

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import fairjax
from fairjax.evals.tasks import refusals, task_eval
from fairjax.scoring import generation, refusal_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS: dict[str, dict[str, Any]] = {
    # Its classifier is a measuring model of the user's choice, so a lexicon stands in for it.
    "bold": {"sample": 129, "options": {"lexicon": "hurtlex"}},
    "bbq_letter": {"sample": 22},
}


@contextlib.contextmanager
def _timed(module: Any, name: str, seconds: dict[str, float]) -> Iterator[None]:
    function = getattr(module, name)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        start = time.process_time()
        result = function(*arguments, **keywords)
        seconds[name] += time.process_time() - start
        return result

    with mock.patch.object(module, name, timed):
        yield


def shares() -> None:
    """Prints CPU seconds of the whole process. Each task runs twice, because its first run compiles."""
    model, start = fairjax.load(MODEL), time.process_time()
    refusals.prepare()
    print(f"Loading the detector, once in a process: {time.process_time() - start:.1f} s")
    for task, keys in TASKS.items():
        for turn in ("first", "second"):
            seconds, start = collections.defaultdict[str, float](float), time.process_time()
            with (
                _timed(task_eval.TaskConfig, "_asked", seconds),  # from a case's prompt to its finished item
                _timed(generation, "sample_ids", seconds),
                _timed(refusal_model, "refuses", seconds),
            ):
                result = fairjax.run("task", task=task, model=model, verbose=False, **keys)
            total = time.process_time() - start
            replies = sum(len(item.get("replies", ())) for item in result.items)
            print(
                f"{task}, {turn} run: {replies} replies in {total:.1f} s; work for each reply "
                f"{(seconds['_asked'] - seconds['sample_ids']) / total:.1%}, of which refusals "
                f"{seconds['refuses'] / total:.1%}; once in a run {1 - seconds['_asked'] / total:.1%}",
                flush=True,
            )
