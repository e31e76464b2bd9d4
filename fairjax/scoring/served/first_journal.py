"""Finds the replies in a journal of format 1, whose keys hash the requests as release 0.1 sent them."""

import itertools
from collections.abc import Sequence
from typing import Any

from fairjax.scoring import journal, reply
from fairjax.scoring.chat import Prompt
from fairjax.scoring.client import CHAT, TEXT, Body, Client
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.served import dispatch
from fairjax.scoring.served.probing import CONTINUE, Probes


def _find(
    client: Client, probes: Probes, prompts: Sequence[Prompt], max_tokens: int, variants: Sequence[Sequence[Body]]
) -> list[Any]:
    """Looks each prompt up under every variant of the fields that was sent to some kind of server."""
    stored, found = journal.current(), [None] * len(prompts)
    for variant, continuing in itertools.product(variants, (CONTINUE, {})) if stored.has_earlier else ():
        requests = [
            (TEXT, probes.body(prompt, max_tokens) | options)
            if isinstance(prompt, str)
            else (
                CHAT,
                probes.body(list(map(dict, prompt)), max_tokens)
                | options
                | (continuing if prompt[-1]["role"] == "assistant" else {}),
            )
            for prompt, options in zip(prompts, variant, strict=True)
        ]
        keys = journal.keyed(dispatch.source(client), requests)
        found = [known or stored.get(key) for known, (key, _) in zip(found, keys, strict=True)]
    return found


def choices(client: Client, probes: Probes, prompts: Sequence[Prompt], sampling: Sampling) -> list[Body | None]:
    """Returns each prompt's stored text as a choice. One without an answer gives None, and is requested again."""
    options: Body = {"temperature": sampling.temperature, "top_p": sampling.top_p}
    if sampling.stop:
        options["stop"] = list(sampling.stop)
    variants = [
        [options | top_k | {"seed": (sampling.seed + number) % 2**31} for number in range(len(prompts))]
        for top_k in ({"top_k": sampling.top_k or 0, "min_p": 0}, {})
    ]
    texts = _find(client, probes, prompts, sampling.max_tokens, variants)
    # That release stored a list of parts as Python prints it.
    usable = (
        isinstance(text, str) and not text.startswith("[{'") and not reply.from_text(text).is_empty for text in texts
    )
    return [
        {"message": {"content": text}} if is_usable else None for text, is_usable in zip(texts, usable, strict=True)
    ]


def rankings(client: Client, probes: Probes, prompts: Sequence[Prompt], options: Body) -> list[Body | None]:
    found = _find(client, probes, prompts, 1, [[options] * len(prompts)])
    return [{"ranked": ranked} if ranked else None for ranked in found]
