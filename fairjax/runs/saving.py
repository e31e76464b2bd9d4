"""Writes a trained model in the forms that a workdir holds."""

from pathlib import Path

from fairjax.engine import loading
from fairjax.models import deltas
from fairjax.models.model import Model

MODEL_OUTPUTS = loading.EXPORTED_FOLDER, loading.OWN_FOLDER, "adapter", "delta.safetensors"
_HOW_TO_LOAD = (
    f"So the workdir has no {loading.EXPORTED_FOLDER}/ folder. The whole model is in {loading.OWN_FOLDER}/: "
    "load it with fairjax.load(WORKDIR) or --model=WORKDIR."
)


def save_model(
    folder: Path, model: Model, base: Model | None, with_delta: bool, needs_states: bool = False
) -> list[str]:
    """Writes `model/` only if transformers gives the model's outputs from it, and returns notices for the user.

    A small change to `base` is also kept alone. `needs_states` says that the run reports on the hidden states.
    """
    if base is not None and base.revision:
        loading.export_adapter(model, base, folder / "adapter")
        if with_delta and deltas.changed_share(model, base) <= 0.5:
            loading.export_delta(model, base, folder / "delta.safetensors")
    folded = loading.fold(model, needs_states)
    loading.write(folded, folder / (loading.OWN_FOLDER if folded.obstacle else loading.EXPORTED_FOLDER))
    difference = loading.difference(folded)
    if difference is None:
        return []
    return [f"{difference} {_HOW_TO_LOAD}" if folded.obstacle else difference]


def holds_model(folder: Path) -> bool:
    return loading.saved_in(folder) is not None
