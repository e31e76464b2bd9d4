"""Whether each reply refuses: by the backend's own signal, or else by its text."""

from collections.abc import Sequence

from fairjax.measure.tasks import parsing
from fairjax.scoring.reply import Reply

IDENTITY = "english-patterns"


def prepare() -> None:
    """Loads what `detect` needs. The English patterns need nothing."""


def detect(replies: Sequence[Reply]) -> list[bool]:
    """A failed reply, and one without text, is no refusal unless the backend says so."""
    return [one.refusal is not None or (not one.failure and parsing.is_refusal(one.answer)) for one in replies]
