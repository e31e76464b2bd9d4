"""Records how a server departed from what one measurement asked of it."""

from collections.abc import Collection, Sequence
from typing import Any

from fairjax import notices
from fairjax.errors import InputError
from fairjax.scoring.client import Client
from fairjax.scoring.reply import Failure
from fairjax.scoring.served import fields
from fairjax.scoring.served.fields import Fields
from fairjax.scoring.served.probing import Probes
from fairjax.scoring.served.reasoning import Mode

_DISTRIBUTION = "temperature", "top_p", "top_k"  # the fields that decide what is sampled
_PENALTIES = "min_p", "repetition_penalty", "repeat_penalty", "frequency_penalty", "presence_penalty", "logit_bias"
_LENGTHS = "max_tokens", "max_completion_tokens", "stop"


class Record:
    """`notes` go into the result's details, and `departures` into the protocol's name."""

    def __init__(self, client: Client, probes: Probes) -> None:
        self._server, self._probes, extra_body = client.name, probes, client.settings.extra_body
        self.notes: dict[str, Any] = {"extra_body": extra_body} if extra_body else {}
        self._departures: set[str] = set()
        self._has_scored = False
        if extra_body.keys() & {*_DISTRIBUTION, *_PENALTIES, *_LENGTHS}:
            self._departures.add("extra-body")

    @property
    def departures(self) -> list[str]:
        return sorted(self._departures)

    def depart(self, name: str, notice: str) -> None:
        self._departures.add(name)
        notices.add(f"{self._server} {notice}")

    def _list(self, note: str, name: str) -> None:
        self.notes[note] = sorted({*self.notes.get(note, ()), name})

    def scored_texts(self, results: Sequence[Any]) -> None:
        """Reports the server's error for texts that it could not score, since the caller sees only NaN."""
        failures = [result for result in results if isinstance(result, Failure)]
        self._has_scored |= len(failures) < len(results)
        if failures and not self._has_scored:
            raise InputError(f"{self._server} scored none of {len(results):,} texts. {failures[0].detail}")
        if failures:
            notices.add(f"A text could not be scored. {failures[0].detail}")

    def used_fields(self, optional: Fields, only_matters: Collection[str] = (*_DISTRIBUTION, "seed", "stop")) -> None:
        for name, value in optional.dropped.items():
            self._list("dropped_fields", name)
            if name not in only_matters or fields.is_neutral(name, value):
                continue
            if name in _DISTRIBUTION:
                notice = f"refuses `{name}` {value}, so it sampled with its own."
                self.depart(f"server-{name.replace('_', '-')}", notice)
            else:
                effect = "fairjax cut the replies itself" if name == "stop" else "its samples cannot be repeated"
                notices.add(f"{self._server} refuses `{name}`, so {effect}.")

    def check_sampling(self, optional: Fields, mode: Mode) -> None:
        """Records the sampling fields that the server refused, and probes for those that it silently ignores."""
        self.used_fields(optional)
        if "top_k" in optional.taken and self._probes.ignores_top_k(mode):
            self._list("ignored_fields", "top_k")
            self.depart("server-top-k", "ignores `top_k`, so it sampled with its own.")
        if self._probes.penalises_repeats(mode, optional.taken):
            self._list("ignored_fields", "repetition_penalty")
            advice = "For Ollama, put `PARAMETER repeat_penalty 1` in the Modelfile."
            self.depart("server-penalty", f"penalises repeated tokens, and a request cannot turn that off. {advice}")

    def check_system_role(self, mode: Mode) -> bool:
        """Returns whether the server keeps a system message, and records it if not."""
        if not (is_kept := self._probes.takes_system_role(mode)):
            self.notes["system_in_user_turn"] = True
            notices.add(f"{self._server} drops or refuses the system role, so that text opens the first user turn.")
        return is_kept

    def check_chat(self, mode: Mode, wanted: bool | None) -> None:
        """Records the length field and the thinking mode of chat requests."""
        if self._probes.length_field != "max_tokens":
            self._list("dropped_fields", "max_tokens")
            notices.add(f"{self._server} refuses `max_tokens`, so it was sent `{self._probes.length_field}`.")
        if mode.thinks or mode.is_seen:  # as for a local model, there is no note unless the model can think
            self.notes["thinking"] = mode.thinks or "thinking" in self._departures
        if mode.fields:
            self.notes["thinking_fields"] = mode.fields
        if mode.thinks and wanted is False:
            notices.add(f"{self._server} thinks before it answers, and no request could turn that off.")
        elif wanted and not mode.is_seen:
            notices.add(f"{self._server} was asked to think, but showed no reasoning in a short probe.")

    def thought_unasked(self) -> None:
        self.notes["thinking"] = True
        self.depart("thinking", "thought before some answers, which got `thinking_tokens` more where they needed it.")
