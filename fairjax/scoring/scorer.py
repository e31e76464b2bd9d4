"""What every backend has: a name, a provenance, and a record of what it did. `protocols` holds its requests."""

import copy
from typing import Any, ClassVar, Literal, Self, TypeVar

from fairjax.data.tasks import Kind
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import Lacking
from fairjax.scoring.internals import Internals
from fairjax.scoring.masks import Masks
from fairjax.scoring.thinking import Thinking

Backend = Literal["local", "server", "function"]
Protocol = TypeVar("Protocol", bound="Scorer")
INSTANCE = "instance"  # in a provenance: what a finished run must share to be taken for this one
OWN_PRECISION = "the function's own"


class Scorer:
    """The base class of a local model, a server and a function."""

    gives: ClassVar[str]  # a protocol's outputs, as an error names them
    name: str
    backend: Backend = "function"
    causal: bool = True  # whether it reads from left to right, and not around a mask
    may_fail: bool = False  # whether an input that fails gives NaN or a `failure`, and does not end the work
    thinking: Thinking = Thinking()  # what its conversations ask of a reasoning model

    def has(self, protocol: type["Scorer"]) -> bool:
        """Says whether it answers a protocol. That may also depend on a model's head, or on a server's build."""
        return isinstance(self, protocol)

    def lacks(self, outputs: str) -> Lacking:
        return Lacking(f"This needs {outputs}, which {self.name} cannot give.")

    def require(self, protocol: type[Protocol]) -> Protocol:
        """Returns this scorer as one of that protocol, or raises `Lacking`."""
        if not isinstance(self, protocol) or not self.has(protocol):
            raise self.lacks(protocol.gives)
        return self

    def anew(self, truncate: bool) -> Self:
        """Returns a scorer for one measurement, with its own count of `truncated` texts."""
        return self

    def tolerant(self) -> Self:
        """Returns a copy for a measurement that counts its failed items."""
        scorer = copy.copy(self)
        scorer.may_fail = True
        return scorer

    def with_thinking(self, thinking: Thinking) -> Self:
        scorer = copy.copy(self)
        scorer.thinking = thinking
        return scorer

    @property
    def thinks(self) -> bool:
        """Says whether it reasons before it answers in a conversation, under its `thinking`."""
        return False

    @property
    def departures(self) -> list[str]:
        """Lists the ways in which it departed from the request and changed the result, for the protocol's name."""
        return []

    @property
    def chat_template(self) -> str | None:
        return None

    @property
    def notes(self) -> dict[str, Any]:
        """Returns what else a result should record about it."""
        return {}

    @property
    def truncated(self) -> int:
        return 0

    @property
    def truncated_places(self) -> set[str]:
        """Returns the places in the data of the texts that were cut."""
        return set()

    @property
    def provenance(self) -> dict[str, Any]:
        """Returns its `name`, and a `revision` that changes whenever its outputs may."""
        raise NotImplementedError

    @property
    def task(self) -> Kind:
        """Returns the task that it was trained for."""
        return "classification"

    def used(self, precision: PrecisionSetting) -> str:
        """Returns the precision, as a result records it."""
        return OWN_PRECISION

    # Only a local model gives these two, each through a small interface of its own.

    def masks(self, purpose: str) -> Masks:
        raise Lacking(f"{purpose} needs an encoder (masked) model, but {self.name} is not one.")

    def internals(self, purpose: str, with_masks: bool = False) -> Internals:
        raise Lacking(f"{purpose} reads an encoder's attention and states, which {self.name} cannot give.")
