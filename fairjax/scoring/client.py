"""Requests to an OpenAI-compatible server: several at once, within a rate, each reply stored as it comes."""

import contextlib
import re
import threading
import time
import urllib.parse
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from fairjax import notices, reads
from fairjax.engine import progress
from fairjax.engine.settings import Settings
from fairjax.errors import InputError, first_line
from fairjax.scoring import credentials, journal

Body = dict[str, Any]
CHAT, TEXT = "/chat/completions", "/completions"
_MOST_REJECTIONS_IN_A_ROW = 32
_LONGEST_PAUSE = 120.0  # seconds. The client gives up on a longer `Retry-After`


class Serving(Settings):
    served_model: str | None = None
    """Where a model is a server's URL: its name there. null: the only one that the server lists."""
    api_key_env: str | None = None
    """The environment variable that holds the server's key. null: OPENAI_API_KEY for OpenAI, and no key elsewhere."""
    concurrency: PositiveInt = 8
    """How many requests a server gets at once."""
    requests_per_minute: PositiveFloat | None = None
    """The most requests, retries included, that a server gets in a minute."""
    retries: NonNegativeInt = 4
    """How often a request to a server, or a call of your function, is tried again."""


class Rejected(InputError):
    """The server will not answer this request, though it may answer others."""


def is_url(name: object) -> bool:
    return isinstance(name, str) and re.match("https?://", name, re.IGNORECASE) is not None


def check_url(url: str) -> None:
    """A URL is written into configs and results."""
    if "@" in url.split("/")[2] or "?" in url:
        raise InputError("A server's URL may hold no password and no query. Name the key's variable in `api_key_env`.")


class _Pace:
    """Spaces requests evenly, and holds them all back while the server asks for a pause."""

    def __init__(self, per_minute: float | None) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self, request: object) -> None:
        with self._lock:
            while (left := self._next - time.monotonic()) > 0:
                time.sleep(left)
            self._next = max(self._next, time.monotonic() + self._gap)

    def note(self, response: Any) -> None:
        if response.status_code in (429, 503):
            with contextlib.suppress(KeyError, ValueError):  # the client itself waits for a date
                seconds = float(response.headers["Retry-After"])
                if seconds <= _LONGEST_PAUSE:
                    self._next = max(self._next, time.monotonic() + seconds)


class Client:
    """`URL#NAME` is the model NAME at URL."""

    def __init__(self, url: str, settings: Serving) -> None:
        import openai  # slow to import

        check_url(url)
        self.url, name = urllib.parse.urldefrag(url)
        self._concurrency = settings.concurrency
        self._key = credentials.key_for(self.url, settings.api_key_env)
        self._key_advice = credentials.advice(self.url, settings.api_key_env)
        pace = _Pace(settings.requests_per_minute)

        def set_headers(request: Any) -> None:
            credentials.set_headers(request, str(self._client.base_url), self._key, credentials.is_openai(self.url))

        hooks: dict[str, Any] = {"request": [pace.wait, set_headers], "response": [pace.note]}
        self._client: openai.OpenAI = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or credentials.NO_KEY,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(event_hooks=hooks),
        )
        self.model = name or settings.served_model or self._only_model()
        self.name = f"{self.model} at {self.url}"
        # A reply also names the model that an alias stands for, which shows a change where there is no fingerprint.
        self._builds, self._snapshots = reads.builds_of(self.name), reads.builds_of(f"the model behind {self.name}")
        self._builds.ask_again = self._snapshots.ask_again = self._ask_again
        self._answered: tuple[str, Body] | None = None  # the first such request, which is a short probe

    @property
    def fingerprints(self) -> list[str]:
        """Of the builds that have answered in this run, also before it was resumed."""
        return self._builds.names

    def _ask_again(self) -> None:
        if self._answered:
            self.send(*self._answered)

    def _request(self, call: Callable[[], Any]) -> Any:
        import openai

        try:
            return call()
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            said = first_line(error).replace(self._key, "[the key]") if self._key else first_line(error)
        message = f"{self.url}: {said[:300].rstrip('.')}."
        if status in (401, 403):
            raise InputError(f"{message} {self._key_advice}")
        if status in (None, 408, 429, 502, 503, 504):
            advice = "Lower `requests_per_minute` or `concurrency`" if status == 429 else "Check that it is running"
            raise InputError(f"{message} {advice}, and run the same command to continue.")
        raise Rejected(message)

    def _only_model(self) -> str:
        listing = self._request(lambda: self._client.get("/models", cast_to=object))
        names = [str(entry.get("id")) for entry in listing.get("data") or ()] if isinstance(listing, dict) else []
        if len(names) != 1:
            raise InputError(f"Set `served_model`. {self.url} lists these: {', '.join(names[:20]) or 'none'}.")
        return names[0]

    def send(self, route: str, body: Body) -> Body:
        reply = self._request(lambda: self._client.post(route, body=body | {"model": self.model}, cast_to=object))
        if not isinstance(reply, dict) or not reply.get("choices"):
            raise Rejected(f"{self.url}{route} gave a reply without choices.")
        self._answered = self._answered or (route, body)
        self._builds.note(str(reply.get("system_fingerprint") or ""))
        self._snapshots.note(str(reply.get("model") or ""))
        return reply

    def send_all(self, requests: Sequence[tuple[str, Body]], read: Callable[[Body], Any], may_fail: bool) -> list[Any]:
        """What `read` makes of each reply's first choice, in order. With `may_fail`, a rejected request gives None."""
        stored = journal.current()

        def ask(key: str, route: str, body: Body) -> Any:
            try:
                kept = read(self.send(route, body)["choices"][0])
            except (LookupError, TypeError):
                raise Rejected(f"{self.url}{route} gave a reply that lacks what was asked for.") from None
            stored.add([(key, kept)])
            return kept

        keyed = list(journal.keyed(f"{self.url}#{self.model}", requests))
        results = [stored.get(key) for key, _ in keyed]
        pool = futures.ThreadPoolExecutor(self._concurrency)
        asked = {pool.submit(ask, key, *request): n for n, (key, request) in enumerate(keyed) if results[n] is None}
        rejections_in_a_row = 0
        try:
            with progress.task("Asking", len(keyed), len(keyed) - len(asked)) as advance:
                for future in futures.as_completed(asked):
                    try:
                        results[asked[future]] = future.result()
                        rejections_in_a_row = 0
                    except Rejected as error:
                        rejections_in_a_row += 1
                        if not may_fail or rejections_in_a_row == _MOST_REJECTIONS_IN_A_ROW:
                            raise
                        notices.add(f"A request was rejected by {error}")
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)  # those in flight are waited for, and stored
        return results
