"""Calls a user's function with retries, and decides how long any retry waits."""

import contextlib
import email.utils
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from fairjax.engine import progress
from fairjax.errors import InputError, first_line
from fairjax.scoring import parts

Function = Callable[[list[Any]], Any]
_FIRST_WAIT, _LONGEST_WAIT, LONGEST_RETRY_AFTER = 0.5, 8.0, 120.0  # seconds
_TRIED_ALONE = 4  # this many single inputs failing in a row means an outage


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


def backoff(attempt: int) -> float:
    return float(min(_FIRST_WAIT * 2**attempt, _LONGEST_WAIT))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that a response asks a client to wait, if it does."""
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, float(headers["Retry-After"]))
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(headers["Retry-After"]).timestamp() - time.time()) or None
    return None


def _one_by_one(function: Function, batch: list[Any]) -> list[Any]:
    outputs, failures_in_a_row = [], 0
    for item in batch:
        try:
            outputs += _outputs(function, [item])
            failures_in_a_row = 0
        except Exception as error:
            failures_in_a_row += 1
            if isinstance(error, InputError) or failures_in_a_row == _TRIED_ALONE:
                raise
            outputs.append(None)
    return outputs


def call(function: Function, batch: list[Any], retries: int, may_fail: bool) -> list[Any]:
    """Calls the function with retries. With `may_fail`, an input that raises gets None, but an outage raises."""
    for attempt in range(retries + 1):
        try:
            return _outputs(function, batch)
        except Exception as error:
            if attempt == retries or isinstance(error, InputError | NameError | ImportError):  # waiting cannot help
                if isinstance(error, InputError) or not may_fail:
                    raise
                break
            # The errors of requests, httpx and openai carry the response.
            asked = retry_after(getattr(getattr(error, "response", None), "headers", None) or {})
            wait = backoff(attempt) if asked is None else min(asked, LONGEST_RETRY_AFTER)
            progress.say(f"The function raised {type(error).__name__}: {first_line(error)}. Again in {wait:g} s.")
            time.sleep(wait)
    return _one_by_one(function, batch)
