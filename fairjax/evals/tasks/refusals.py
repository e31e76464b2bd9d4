"""Whether each reply refuses: by the backend's own signal, or else by a small multilingual model."""

from collections.abc import Sequence

from fairjax.scoring import refusal_model
from fairjax.scoring.reply import Reply

IDENTITY = refusal_model.identity()  # changes with the detector


def prepare() -> None:
    """Loads the model now, so that a failed download ends a run before any request is paid for."""
    refusal_model.encoder()


def detect(replies: Sequence[Reply]) -> list[bool]:
    """Only the answer is read. A failed reply, or one without text, is no refusal unless the backend says so."""
    texts = ["" if reply.refusal is not None or reply.failure else reply.answer for reply in replies]
    by_text = refusal_model.refuses(texts)
    return [reply.refusal is not None or refuses for reply, refuses in zip(replies, by_text, strict=True)]
