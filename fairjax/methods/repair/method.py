"""Fits a repair at full strength. `study.repair` then chooses how much of the change to keep, and verifies it."""

import itertools
from pathlib import Path
from typing import Self

from fairjax.methods import concept_editing, confinement, counterfactuals, pairing, projections
from fairjax.methods.base import Fitted
from fairjax.methods.leace import Leace
from fairjax.methods.repair import locating, mentions
from fairjax.methods.repair.config import RepairConfig
from fairjax.methods.repair.data import RepairData
from fairjax.models.model import Model
from fairjax.scoring.encoding import TextTokenizer
from fairjax.scoring.patching.components import Component

# The keys that only some of the methods read.
OWN_KEYS = {
    "pairing": {"located", *pairing.Pairing.model_fields} - {"precision", "seed"},
    "leace": {"fitting_templates"},
    "blinding": {"blinding_layer"},
    "concept_editing": {"components", "fitting_templates"},
}


class Repair(RepairConfig, name="repair"):
    title = "Repair"

    def control(self) -> Self | None:
        """Without labels, the loss without pairing is only the anchor, so the control is the original model."""
        is_pairing = self.method in (None, "pairing")
        return self.replace(pairing_weight=0.0) if is_pairing and self.label_weight > 0 else None

    def caution(self) -> str:
        return (
            "it learns from the audit's terms and nearly half of the templates of audit, ranking or discrim_eval, "
            "so those do not test it fairly. Its own preset does."
        )

    def unused_keys(self) -> dict[str, str]:
        unused = set().union(*OWN_KEYS.values()) - OWN_KEYS[self.method or "pairing"]
        reason = f"`method` is {self.method or 'not set'}"
        return super().unused_keys() | dict.fromkeys(sorted(unused), reason)

    def prepare(self, model: Model) -> RepairData:
        """Reads and splits the data, and checks the config against the model."""
        data = RepairData(model, self)
        if self.located is not None:
            confinement.check(model, [] if isinstance(self.located, int) else locating.named(model, self.located), self)
        return data

    def check(self, model: Model) -> None:
        self.prepare(model)

    def editable(self, data: RepairData) -> list[Component]:
        """Returns the components to which `located` confines the edit. It is empty if nothing is confined."""
        if isinstance(self.located, int):
            return locating.find(data, self.located)
        return [] if self.located is None else locating.named(data.model, self.located)

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        return self.fit_on(self.prepare(model), checkpoints)

    def fit_on(self, data: RepairData, checkpoints: Path | None) -> Fitted:
        """Does the work of `fit` on data that is already prepared."""
        model, role = data.model, data.role
        if data.method == "pairing":
            state_weight = role.state_weight if self.state_weight is None else self.state_weight
            return role.pair(data.pool, self.replace(state_weight=state_weight), checkpoints, self.editable(data))
        if data.method == "blinding":
            return mentions.blinded(data, self.blinding_layer, self.seed)
        filled = {}
        for name, groups in data.audited.items():
            terms = list(itertools.chain(*groups.values()))
            filled[name] = counterfactuals.by_term(data.pool, name, terms, self.fitting_templates, self.seed)
        if data.method == "concept_editing":
            encoded = {name: list(map(role.readout().encode, sets)) for name, sets in filled.items()}
            return concept_editing.fit(model, encoded, self.components, role.precision)
        tokenizer, by_type = TextTokenizer(model, truncate=True), {}
        for name, sets in filled.items():
            tuples = [dict(enumerate(map(counterfactuals.text_or_pair, versions))) for versions in sets]
            by_type[name] = projections.embed_groups(tokenizer, tuples, role.precision)
        return projections.apply(model, Leace().eraser(by_type), by_type)
