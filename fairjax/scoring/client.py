"""Sends one request to an OpenAI-compatible server, with a rate limit, a timeout and retries."""

import contextlib
import json
import random
import re
import threading
import time
import urllib.parse
from collections.abc import Callable, Mapping
from concurrent import futures
from typing import Any, NoReturn

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from fairjax import reads
from fairjax.engine.settings import Settings
from fairjax.errors import InputError, first_line
from fairjax.scoring import calling, credentials
from fairjax.scoring.reply import Failure, Fault

Body = dict[str, Any]
CHAT, TEXT = "/chat/completions", "/completions"
CLASSIFY, RERANK = "/classify", "/rerank"
CLASSIFY_AT_ROOT = "/../classify"  # vLLM serves it beside /v1
_RESULT_FIELDS = {CLASSIFY: "data", CLASSIFY_AT_ROOT: "data", RERANK: "results"}  # other routes have `choices`
_OWN_FIELDS = "model", "messages", "prompt", "stream"
_API_VERSION = re.compile(r"\?api-version=(\d{4}-\d\d-\d\d(?:-preview)?|preview|latest|v1)(?=$|[#'\"])")  # Azure's
_NO_QUOTA = re.compile("insufficient_quota|billing_hard_limit|billing_not_active|credit balance is too low")
_FILTER = re.compile("content_filter|content_policy|ResponsibleAIPolicyViolation")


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
    timeout: float = Field(600.0, gt=0, le=86_400)
    """The seconds that a server may take over one request."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Your own fields for every request to a server. They replace those of fairjax, and null removes one."""

    def check_keys(self) -> None:
        if taken := [field for field in _OWN_FIELDS if field in self.extra_body]:
            raise ValueError(f"`extra_body` cannot set `{taken[0]}`, which fairjax sets itself")


class Rejected(InputError):
    """The server gave no usable reply to this request, though it may answer others."""

    def __init__(self, detail: str, cause: Fault = Fault.REJECTED) -> None:
        super().__init__(detail)
        self.failure = Failure(cause, detail)


class Unanswered(InputError):
    """A timeout, a lost connection or a denial. It ends the run, unless the server still answers other requests."""

    def __init__(self, detail: str, advice: str, cause: Fault = Fault.REJECTED) -> None:
        super().__init__(f"{detail} {advice}")
        self.failure = Failure(cause, detail)


class _TryAgain(Exception):
    def __init__(self, error: InputError, pause: float | None = None) -> None:
        self.error, self.pause = error, pause  # without a pause, it grows with each attempt


def is_url(name: object) -> bool:
    return isinstance(name, str) and re.match("https?://", name, re.IGNORECASE) is not None


def check_url(url: str) -> None:
    """Refuses a URL that may hold a secret, since URLs are written into configs and results."""
    if "@" in url.split("/")[2] or "?" in _API_VERSION.sub("", url, count=1):
        raise InputError(
            "A server's URL may hold no password, and no query but `api-version`. "
            "Name the key's variable in `api_key_env`."
        )


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Body:
    """Merges `extra` into `body` recursively. A None removes its field."""
    result = dict(body)
    for name, value in extra.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(result.get(name), Mapping):
            result[name] = merged(result[name], value)
        else:
            result[name] = value
    return result


def in_background(call: Callable[[], Any]) -> futures.Future[Any]:
    """Runs the call in a daemon thread. Python would wait at exit for an executor's thread, even after Ctrl-C."""
    future: futures.Future[Any] = futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _error_message(text: str) -> str:
    """Extracts the message from an error's JSON body, or else returns the whole body."""
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        body = json.loads(text)
        error = body.get("error", body) if isinstance(body, dict) else body[0]["error"]  # Gemini sends a list
        return str(error if isinstance(error, str) else error["message"])
    return text


class _Pace:
    """Spaces requests evenly, and holds them all back while the server asks for a pause."""

    def __init__(self, per_minute: float | None) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self, cancelled: threading.Event) -> None:
        while not cancelled.is_set():
            with self._lock:
                if (left := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._gap
                    return
            cancelled.wait(left)
        raise futures.CancelledError

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


class Client:
    """Sends requests for one served model. `URL#NAME` is the model NAME at URL."""

    def __init__(self, url: str, settings: Serving) -> None:
        import openai  # slow to import

        check_url(url)
        self.url, name = urllib.parse.urldefrag(url)
        self.settings = settings
        base_url, _, api_version = self.url.partition("?api-version=")
        self._key = credentials.key_for(base_url, settings.api_key_env)
        self._key_advice = credentials.advice(base_url, settings.api_key_env)
        self._pace = _Pace(settings.requests_per_minute)
        self._thread = threading.local()

        def set_headers(request: Any) -> None:
            own_url, for_openai = str(self._client.base_url), credentials.is_openai(base_url)
            credentials.set_headers(request, own_url, self._key, for_openai, for_azure=bool(api_version))

        # The library's own retries would repeat a request that has no quota, and could not be cancelled.
        self._client: openai.OpenAI = openai.OpenAI(
            base_url=base_url,
            api_key=self._key or credentials.NO_KEY,
            max_retries=0,
            timeout=settings.timeout,
            default_query={"api-version": api_version} if api_version else None,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [set_headers]}),
        )
        self.model = name or settings.served_model or self._only_model()
        self.name = f"{self.model} at {self.url}"
        # A reply also names the model that an alias stands for, which shows a change where there is no fingerprint.
        self._builds, self._snapshots = reads.builds_of(self.name), reads.builds_of(f"the model behind {self.name}")
        self._builds.ask_again = self._snapshots.ask_again = self.check_health
        self._answered: tuple[str, Body] | None = None  # the first such request, which is a short probe

    @property
    def fingerprints(self) -> list[str]:
        """The builds that have answered in this run, also before it was resumed."""
        return self._builds.names

    def cancel_on(self, cancelled: threading.Event) -> None:
        """Once the event is set, the calling thread's requests raise a CancelledError instead of being sent."""
        self._thread.cancelled = cancelled

    def redacted(self, text: str) -> str:
        return text.replace(self._key, "[the key]") if self._key else text

    def quoted(self, said: str) -> str:
        """Shortens a server's message to one line of valid UTF-8, without the API key."""
        words = " ".join(self.redacted(said).encode(errors="replace").decode().split())
        return f"{self.url}: {words[:300].rstrip('.')}."

    def _raise_for(self, response: Any) -> NoReturn:
        """Raises for an HTTP error, which fails this request, ends the run, or is worth a retry."""
        status, text = response.status_code, response.text
        message = self.quoted(f"Status {status}: {_error_message(text)}")
        resume = "and run the same command to continue."
        if status == 402 or _NO_QUOTA.search(text):
            raise InputError(f"{message} The quota is exhausted. Raise it, {resume}")
        if status == 401:
            raise InputError(f"{message} {self._key_advice}")
        if status == 403:  # some gateways answer a flagged prompt so
            raise Unanswered(message, self._key_advice)
        if status not in (408, 409, 429) and status < 500:
            raise Rejected(message, Fault.FILTERED if _FILTER.search(text) else Fault.REJECTED)
        advice = "Lower `requests_per_minute` or `concurrency`" if status == 429 else "Check that it is running"
        error: InputError = Rejected(message)
        if status in (408, 504):
            error = Unanswered(message, f"{advice}, {resume}", Fault.TIMED_OUT)
        elif status in (429, 502, 503, 529):
            error = InputError(f"{message} {advice}, {resume}")
        pause = calling.retry_after(response.headers)
        if pause is None:
            raise _TryAgain(error)
        if pause > calling.LONGEST_RETRY_AFTER:
            raise InputError(f"{message} It asks for a pause of {pause:,.0f} seconds. Wait, {resume}")
        self._pace.pause(pause)
        raise _TryAgain(error, pause=0)

    def _attempt(self, call: Callable[[], bytes]) -> bytes:
        import openai

        try:
            # The library's timeout starts anew with each byte, so a reply that trickles would never reach it.
            return in_background(call).result(self.settings.timeout)  # type: ignore[no-any-return]
        except (TimeoutError, openai.APITimeoutError):
            detail = f"{self.url}: The request timed out after {self.settings.timeout:g} seconds."
            advice = "Raise `timeout` or lower `concurrency`, and run the same command to continue."
            raise _TryAgain(Unanswered(detail, advice, Fault.TIMED_OUT), pause=0) from None
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIError as error:
            advice = "Check that it is running, and run the same command to continue."
            raise _TryAgain(Unanswered(self.quoted(first_line(error)), advice)) from None
        self._raise_for(response)

    def _request(self, call: Callable[[], bytes]) -> Any:
        """Makes the call with retries and the rate limit, and parses its JSON."""
        cancelled = getattr(self._thread, "cancelled", None) or threading.Event()
        for attempt in range(self.settings.retries + 1):
            self._pace.wait(cancelled)
            try:
                content = self._attempt(call)
                break
            except _TryAgain as again:
                if attempt == self.settings.retries:
                    raise again.error from None
                growing = calling.backoff(attempt) * random.uniform(0.75, 1)
                cancelled.wait(growing if again.pause is None else again.pause)
        text = content.decode("utf-8-sig", errors="replace")  # a reply may end within a character
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise Rejected(self.quoted(f"The reply is not JSON: {text}"), Fault.MALFORMED) from None

    def _only_model(self) -> str:
        try:
            listing = self._request(lambda: self._client.get("/models", cast_to=bytes))
        except Rejected as error:
            raise InputError(f"{error} It lists no models. Check the URL, or set `served_model`.") from None
        entries = listing.get("data") if isinstance(listing, dict) else listing
        names = [str(one.get("id")) for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []
        if len(names) != 1:
            raise InputError(f"Set `served_model`. {self.url} lists these: {', '.join(names[:20]) or 'none'}.")
        return names[0]

    def _post(self, route: str, body: Body) -> Body:
        whole = merged(body, self.settings.extra_body) | {"model": self.model}
        response = self._request(lambda: self._client.post(route, body=whole, cast_to=bytes))
        field = _RESULT_FIELDS.get(route, "choices")
        choices = response.get(field) if isinstance(response, dict) else None
        if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
            text = json.dumps(response)
            if isinstance(response, dict) and response.get("error"):  # some gateways send errors with the status 200
                if _NO_QUOTA.search(text):
                    raise InputError(f"{self.quoted(_error_message(text))} The quota is exhausted.")
                raise Rejected(self.quoted(_error_message(text)))
            raise Rejected(self.quoted(f"The reply has no {field}: {text}"), Fault.MALFORMED)
        self._answered = self._answered or (route, body)
        self._builds.note(str(response.get("system_fingerprint") or ""))
        self._snapshots.note(str(response.get("model") or ""))
        return response  # type: ignore[no-any-return]

    def check_health(self) -> None:
        """Ends the run unless the server still answers a request that it answered before."""
        try:
            if self._answered:
                self._post(*self._answered)
        except Rejected as error:
            raise InputError(f"{error} It answered this request before. Run the same command to continue.") from None

    def send(self, route: str, body: Body) -> Body:
        """Returns a response with at least one choice. `Rejected` fails this request, and other errors end the run."""
        try:
            return self._post(route, body)
        except Unanswered as error:
            if self._answered is None:
                raise
            self.check_health()
            raise Rejected(error.failure.detail, error.failure.cause) from error

    def probe(self, route: str, body: Body) -> Body | None:
        """Returns the response, or None if the server refuses the request. A timeout ends the run."""
        try:
            return self._post(route, body)
        except Rejected:
            return None


def prompt_tokens(response: Body | None) -> int | None:
    usage = (response or {}).get("usage")
    count = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count > 0 else None
