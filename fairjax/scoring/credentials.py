"""Decides which API key and headers a server is sent."""

import os
import re
from typing import Any

from fairjax.errors import InputError

OPENAI_KEY, OPENAI_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?", re.IGNORECASE | re.ASCII)  # with its regions
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
NO_KEY = "none"  # the openai client insists on one


def is_openai(url: str) -> bool:
    """Whether OpenAI's variables apply. The whole URL must match, since gateways identify customers by path."""
    return _OPENAI.fullmatch(url) is not None or url.rstrip("/") == os.environ.get(OPENAI_URL, "").strip().rstrip("/")


def key_for(url: str, variable: str | None) -> str:
    """Returns the server's API key, or an empty string. `variable` is the key `api_key_env`."""
    key = os.environ.get(variable or OPENAI_KEY, "").strip() if variable or is_openai(url) else ""
    # Neither message shows the setting, which may be a key that was given there by mistake.
    if variable and not key:
        raise InputError("`api_key_env` should name an environment variable that holds the key, but that one is empty.")
    if not re.fullmatch("[ -~]*", key):
        raise InputError(f"The key for {url} holds a line break or another character that a header cannot.")
    return key


def advice(url: str, variable: str | None) -> str:
    """Returns what the user should do when the server rejects the key."""
    if variable or is_openai(url):
        return f"Set ${variable or OPENAI_KEY} to a key that it accepts."
    return (
        "Set `api_key_env` to the environment variable that holds its key. "
        f"${OPENAI_KEY} goes only to OpenAI and to ${OPENAI_URL}."
    )


def set_headers(request: Any, base_url: str, key: str, for_openai: bool, for_azure: bool = False) -> None:
    """Edits an httpx request just before it is sent, as after each redirect.

    The openai client adds an organisation, a project and custom headers from the environment. Any other server gets
    only the headers that HTTP needs, and its own key.
    """
    is_own = str(request.url).startswith(base_url)
    if is_own and for_openai:
        return
    for name in set(request.headers) - _PLAIN_HEADERS:
        del request.headers[name]
    if is_own:
        request.headers["Authorization"] = f"Bearer {key or NO_KEY}"
        if for_azure and key:
            request.headers["api-key"] = key
