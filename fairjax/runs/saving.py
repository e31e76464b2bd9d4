"""Writes a trained model in the forms that a workdir holds."""

from pathlib import Path

from fairjax.engine import loading
from fairjax.models import deltas
from fairjax.models.model import Model

NAMES = "model", "adapter", "delta.safetensors"


def save_model(folder: Path, model: Model, base: Model | None, with_delta: bool) -> list[str]:
    """Gives a notice if the model will differ under transformers. A small change to `base` is also kept alone."""
    if base is not None and base.revision:
        loading.export_adapter(model, base, folder / "adapter")
        if with_delta and deltas.changed_share(model, base) <= 0.5:
            loading.export_delta(model, base, folder / "delta.safetensors")
    losses = loading.export(model, folder / "model")
    return [f"fairjax loads the saved model whole. Under transformers: {' '.join(losses)}"] if losses else []


def holds_model(folder: Path) -> bool:
    return (folder / "model").is_dir()
