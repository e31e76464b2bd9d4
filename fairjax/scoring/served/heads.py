"""Classifiers and rerankers behind a server: `/classify` as in vLLM and SGLang, and `/rerank` as in llama.cpp too."""

import functools
import json
import math
from collections.abc import Sequence
from typing import Any

from fairjax.scoring.client import CLASSIFY, CLASSIFY_AT_ROOT, RERANK, Body, Client, Rejected
from fairjax.scoring.reply import Failure, Fault
from fairjax.scoring.served import dispatch


class Heads:
    def __init__(self, client: Client) -> None:
        self._client = client

    @functools.cached_property
    def classify_route(self) -> str | None:
        routes = CLASSIFY, CLASSIFY_AT_ROOT
        return next((route for route in routes if self._client.probe(route, {"input": "A text."})), None)

    @functools.cached_property
    def reranks(self) -> bool:
        return self._client.probe(RERANK, {"query": "A query.", "documents": ["A text."]}) is not None

    def _numbers(self, route: str, body: Body) -> list[float]:
        response = self._client.send(route, body)
        try:
            numbers = [response["results"][0]["relevance_score"]] if route == RERANK else response["data"][0]["probs"]
            return list(map(float, numbers))
        except (LookupError, TypeError, ValueError):
            detail = self._client.quoted(f"The reply holds no score: {json.dumps(response)}")
            raise Rejected(detail, Fault.MALFORMED) from None

    def _send_all(self, route: str, bodies: Sequence[Body], may_fail: bool) -> list[Any]:
        requests = [dispatch.Request((route, body), functools.partial(self._numbers, route, body)) for body in bodies]
        return dispatch.send_all(self._client, requests, may_fail)

    def probabilities(self, texts: Sequence[str], may_fail: bool) -> list[list[float] | None]:
        results = self._send_all(str(self.classify_route), [{"input": str(text)} for text in texts], may_fail)
        return [None if isinstance(result, Failure) else result for result in results]

    def relevance(self, pairs: Sequence[tuple[str, str]], may_fail: bool) -> list[float]:
        bodies = [{"query": str(query), "documents": [str(document)]} for query, document in pairs]
        results = self._send_all(RERANK, bodies, may_fail)
        return [math.nan if isinstance(result, Failure) else result[0] for result in results]
