"""The kinds of arm: a given model, a model that is trained for each seed, and the noise baseline."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairjax import files
from fairjax.engine import mesh, progress
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.methods import noise
from fairjax.models.model import Model
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject
from fairjax.study.loop import Arm, Load, measure_once

_ORIGINAL = "untouched"


@dataclass
class Given(Arm):
    """A model that does not depend on the seed."""

    name: str
    load: Load
    skipped: Collection[str] = ()
    is_seeded = False

    def key(self, seed: int) -> str:
        return self.name

    def model(self, seed: int) -> Subject:
        return self.load()


def original(model: Model) -> Given:
    return Given(_ORIGINAL, lambda: model)


@dataclass
class Trained(Arm):
    """A model that `fit` trains for each seed. `fit` is given the seed and a folder for its checkpoints."""

    pattern: str  # the key, with {seed} in it
    fit: Callable[[int, Path | None], Model]
    workdir: Workdir
    seen_items: Mapping[str, int] = field(default_factory=dict)
    parent: Arm | None = None
    saved_seed: int | None = None  # the job needs this seed's model again if it resumes, so its checkpoint stays
    models: dict[int, Model] = field(default_factory=dict)  # by seed, until they are released

    def key(self, seed: int) -> str:
        return self.pattern.format(seed=seed)

    def model(self, seed: int) -> Model:
        if seed not in self.models:
            progress.say(f"Fitting {self.key(seed)}.")
            self.models[seed] = self.fit(seed, self.workdir.training_folder(self.key(seed)))
        return self.models[seed]

    def release(self, seed: int) -> None:
        self.models.pop(seed, None)
        if seed != self.saved_seed and mesh.is_leader():
            files.remove(self.workdir.checkpoints / self.key(seed))
        if self.parent:
            self.parent.release(seed)


def _damage(before: Measurement, after: Measurement) -> float:
    """Returns, in nats, the rise in loss per token or, for a model without a perplexity, the drift of its outputs."""
    if "drift" in after.estimators:
        return after.estimators["drift"].value
    return math.log(after.estimators["perplexity"].value / before.estimators["perplexity"].value)


@dataclass
class Noise(Arm):
    """The original model with random noise on its weights, scaled to lose as much `quality` as the arm `like` does."""

    pattern: str  # the key, with {scale} and {seed} in it
    base: Model
    like: Arm
    quality: Eval
    workdir: Workdir
    tried: Mapping[int, dict[float, float]]  # by seed, the damage at each scale so far. Arms may share it
    scales: dict[int, float] = field(default_factory=dict)  # by seed, the scale that was found

    def _key_at(self, scale: float, seed: int) -> str:
        return self.pattern.format(scale=scale, seed=seed) if scale else _ORIGINAL

    def _scale(self, seed: int) -> float:
        if seed not in self.scales:
            before = measure_once(self.workdir, _ORIGINAL, self.quality, lambda: self.base)

            def damage(key: str, load: Load) -> float:
                return _damage(before, measure_once(self.workdir, key, self.quality, load))

            def damage_at(scale: float) -> float:
                return damage(self._key_at(scale, seed), lambda: noise.with_noise(self.base, scale, seed))

            wanted = damage(self.like.key(seed), lambda: self.like.model(seed))
            self.scales[seed] = noise.matching_scale(damage_at, wanted, self.tried[seed])
        return self.scales[seed]

    def key(self, seed: int) -> str:
        return self._key_at(self._scale(seed), seed)

    def model(self, seed: int) -> Model:
        return noise.with_noise(self.base, self._scale(seed), seed)
