"""The optional fields of a request, and which of them a server takes. That is found by trying."""

import threading
from collections.abc import Callable
from typing import Any

from fairjax.scoring.client import Body, Client, Rejected, Unanswered
from fairjax.scoring.reply import Fault
from fairjax.scoring.sampling import Sampling

ALL_TOKENS = -1  # as `top_k`. SGLang refuses the other usual value, 0
# vLLM and SGLang apply the model's own penalty unless a request sets one.
_NO_PENALTY = {"repetition_penalty": 1.0}
_NEUTRAL = {"temperature": 1, "top_p": 1, "top_k": ALL_TOKENS, "min_p": 0, **_NO_PENALTY}
# SGLang lists log-probabilities after the temperature. `top_k` makes the reply greedy without it.
FOR_RANKING: Body = {"temperature": 1.0, "top_k": 1, **_NO_PENALTY}


def for_sampling(sampling: Sampling, with_stop: bool) -> Body:
    """Returns the sampling fields, most important first. Neutral values override the server's own defaults."""
    wanted: Body = {"temperature": sampling.temperature}
    if sampling.temperature:
        wanted |= {"top_p": sampling.top_p, "top_k": sampling.top_k or ALL_TOKENS, "min_p": 0, "seed": sampling.seed}
    if sampling.stop and with_stop:
        wanted["stop"] = list(sampling.stop)
    return wanted | _NO_PENALTY


def is_neutral(name: str, value: Any) -> bool:
    """Whether the value leaves the model's distribution as it is, so that a server without the field agrees."""
    return name in _NEUTRAL and _NEUTRAL[name] == value


class Fields:
    """One set of optional fields on one route. A field that the server refuses is dropped for good."""

    def __init__(self, client: Client, route: str, wanted: Body, probe: Body) -> None:
        self._client, self._route, self.wanted = client, route, wanted
        self._lock = threading.Lock()
        self._is_proven = False  # whether a real request has gone through with these fields
        self.taken = wanted
        if not client.probe(route, probe | wanted):
            self._narrow(lambda fields: client.probe(route, probe | fields) is not None)

    @property
    def dropped(self) -> Body:
        return {name: value for name, value in self.wanted.items() if name not in self.taken}

    def _narrow(self, accepts: Callable[[Body], bool]) -> None:
        """Adds the fields one by one, since a server may refuse two only together."""
        if not accepts({}):
            return
        taken: Body = {}
        for name, value in self.taken.items():
            for spelling in (value, 0) if (name, value) == ("top_k", ALL_TOKENS) else (value,):
                if accepts(taken | {name: spelling}):
                    taken[name] = spelling
                    break
        self.taken = taken

    def send(self, body: Body, seed: int = 0) -> Body:
        """Sends a request. Until one succeeds, a rejection drops the fields that conflict with it, as with `tools`."""

        def whole(fields: Body) -> Body:
            return body | fields | ({"seed": seed % 2**31} if "seed" in fields else {})

        tried = self.taken
        try:
            response = self._client.send(self._route, whole(tried))
        except Rejected as error:
            if isinstance(error.__cause__, Unanswered) or error.failure.cause != Fault.REJECTED:
                raise
            with self._lock:
                if self.taken is tried and not self._is_proven:
                    self._narrow(lambda fields: self._client.probe(self._route, whole(fields)) is not None)
            if self.taken == tried:
                raise
            response = self._client.send(self._route, whole(self.taken))
        self._is_proven = True
        return response
