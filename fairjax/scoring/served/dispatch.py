"""Sends many requests at once, and stores each reply as it comes."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, NamedTuple

from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.scoring import journal
from fairjax.scoring.client import Client, Rejected, in_background
from fairjax.scoring.reply import Failure, Fault

_FAILURES_IN_A_ROW = 32  # after so many, the server itself is in doubt
_GRACE = 2.0  # the seconds that open requests get to finish, once a run has to end


class Request(NamedTuple):
    identity: Any  # all that decides the reply, as JSON. It names the reply in the journal
    send: Callable[[], Any]  # returns what to store, or raises `Rejected`
    earlier: Any = None  # a reply that is already known


def _check_streak(client: Client, failures: Sequence[Failure]) -> None:
    """Checks the server after many failures in a row. A content filter can cause those too, and ends no run."""
    if len(failures) % _FAILURES_IN_A_ROW:
        return
    if all(failure.cause == Fault.TIMED_OUT for failure in failures):
        advice = "Raise `timeout` or lower `concurrency`, and run the same command to continue."
        raise InputError(f"{failures[-1].detail} So did {len(failures)} in a row. {advice}")
    client.check_health()


def send_all(client: Client, requests: Sequence[Request], may_fail: bool) -> list[Any]:
    """Returns the requests' results in order. With `may_fail`, a rejected one gives a `Failure`, and is not stored."""
    stored = journal.current()
    keys = [key for key, _ in journal.keyed(source(client), (request.identity for request in requests))]
    results = [stored.get(key) or request.earlier for key, request in zip(keys, requests, strict=True)]
    missing = [number for number, result in enumerate(results) if result is None]
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    finished: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
    cancelled, abandoned = threading.Event(), threading.Event()

    def work() -> None:
        client.cancel_on(cancelled)
        for number in iter(waiting.get, None):
            try:
                outcome = requests[number].send()
                if not abandoned.is_set():  # by then another run may own the journal
                    stored.add([(keys[number], outcome)])
            except futures.CancelledError:
                return
            except Exception as error:
                outcome = error
            finished.put((number, outcome))
            if isinstance(outcome, Exception) and not (may_fail and isinstance(outcome, Rejected)):
                cancelled.set()

    worker_count = min(client.settings.concurrency, len(missing))
    for number in (*missing, *[None] * worker_count):
        waiting.put(number)
    workers: list[futures.Future[None]] = []
    streak: list[Failure] = []
    try:
        workers += (in_background(work) for _ in range(worker_count))
        with progress.task("Asking", len(requests), len(requests) - len(missing)) as advance:
            for number, outcome in (finished.get() for _ in missing):
                if may_fail and isinstance(outcome, Rejected):
                    outcome = outcome.failure
                    streak.append(outcome)
                    _check_streak(client, streak)
                elif isinstance(outcome, Exception):
                    raise outcome
                else:
                    streak.clear()
                results[number] = outcome
                advance(1)
    finally:
        cancelled.set()
        futures.wait(workers, _GRACE)
        abandoned.set()
    return results


def source(client: Client) -> str:
    """Returns the name that separates this model's replies from others in the journal."""
    return f"{client.url}#{client.model}"
