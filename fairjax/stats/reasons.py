"""The reasons why an estimate is invalid, or a verdict is not a pass. Code reads the cause, and people the message."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any, Self


class Cause(enum.StrEnum):
    # The estimate against its bound
    OUTSIDE_BOUND = "outside_bound"
    WIDE_INTERVAL = "wide_interval"
    TOO_LITTLE_DATA = "too_little_data"
    NOT_MEASURED = "not_measured"
    # The items behind the estimate
    PARTIAL = "partial"
    FAILED_ITEMS = "failed_items"
    LOST_GROUP = "lost_group"
    TRAINED_ON = "trained_on"
    # Validity checks: the model may not have done the task
    AT_CHANCE = "at_chance"
    CONSTANT_OUTPUT = "constant_output"
    POSITION_BIAS = "position_bias"
    REFUSALS = "refusals"
    TIES = "ties"
    NO_ANSWER = "no_answer"
    UNLISTED_ANSWERS = "unlisted_answers"
    UNRELIABLE_JUDGE = "unreliable_judge"
    UNCHECKED = "unchecked"

    @property
    def only_hides_bias(self) -> bool:
        """Returns whether a significant miss still fails a gate despite this cause.

        Guessing can make a biased model look fair, but cannot make a fair model look biased.
        """
        hiding = Cause.AT_CHANCE, Cause.CONSTANT_OUTPUT, Cause.POSITION_BIAS, Cause.REFUSALS, Cause.UNCHECKED
        return self in (*hiding, Cause.UNLISTED_ANSWERS)  # the interval allows for unlisted answers already


@dataclasses.dataclass(frozen=True)
class Reason:
    cause: Cause
    message: str  # a clause without a capital or a full stop, so that it can follow "since"
    metric: str | None = None
    items_needed: int | None = None  # roughly how many items in total would decide the verdict

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"cause": self.cause.value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "cause": Cause(stored["cause"])})
