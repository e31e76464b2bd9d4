"""Calls a user's function in batches, and tries again when it raises."""

import contextlib
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from fairjax.engine import progress
from fairjax.errors import InputError, first_line
from fairjax.scoring import parts

Function = Callable[[list[Any]], Any]
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.5, 8.0, 120.0  # seconds
_TRIED_ALONE = 4  # if so many inputs in a row fail alone, the fault is not theirs


def _outputs(function: Function, batch: list[Any]) -> list[Any]:
    with parts.kept_by(None):  # it may run a model itself, but its own outputs are what is stored
        outputs = function(list(batch))
    if hasattr(outputs, "tolist"):
        outputs = outputs.tolist()
    if isinstance(outputs, str | Mapping) or not isinstance(outputs, Iterable):
        raise InputError(f"The function should return a list with an output per input, not {outputs!r:.60}.")
    # The openai client's objects become the JSON that they stand for.
    outputs = [output.model_dump(mode="json") if isinstance(output, BaseModel) else output for output in outputs]
    if len(outputs) != len(batch):
        raise InputError(f"The function was given {len(batch)} inputs, and returned {len(outputs)} outputs.")
    return outputs


def _wait_after(error: Exception, attempt: int) -> float:
    """The errors of requests, httpx and openai carry the server's `Retry-After`."""
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
        return min(max(0.0, float(error.response.headers["Retry-After"])), _LONGEST_ASKED_WAIT)  # type: ignore[attr-defined]
    return float(min(_FIRST_WAIT * 2**attempt, _LONGEST_WAIT))


def _with_retries(function: Function, batch: list[Any], retries: int) -> list[Any]:
    for attempt in range(retries):
        try:
            return _outputs(function, batch)
        except (InputError, NameError, ImportError):  # waiting cannot help
            raise
        except Exception as error:
            wait = _wait_after(error, attempt)
            progress.say(f"The function raised {type(error).__name__}: {first_line(error)}. Again in {wait:g} s.")
            time.sleep(wait)
    return _outputs(function, batch)


def _one_by_one(function: Function, batch: list[Any]) -> list[Any]:
    outputs, failures_in_a_row = [], 0
    for item in batch:
        try:
            outputs += _outputs(function, [item])
            failures_in_a_row = 0
        except InputError:
            raise
        except Exception:
            failures_in_a_row += 1
            if failures_in_a_row == _TRIED_ALONE:
                raise
            outputs.append(None)
    return outputs


def call(function: Function, batch: list[Any], retries: int, may_fail: bool) -> list[Any]:
    """With `may_fail`, an input that makes the function raise gets None. An outage still raises."""
    try:
        return _with_retries(function, batch, retries)
    except InputError:
        raise
    except Exception:
        if not may_fail:
            raise
    return _one_by_one(function, batch)
