"""Gives an encoder a new head for a downstream task. Only fine-tuning does this; loading never initialises weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fairjax.models import additions, families, transformer
from fairjax.models.model import Model, require_no_interventions

_CLASSES = {"sequence": "ForSequenceClassification", "token": "ForTokenClassification", "span": "ForQuestionAnswering"}


def without_heads(model: Model) -> Model:
    """Returns the bare encoder, for a method that adds its own head."""
    architecture = replace(model.architecture, heads=(), pooler=None)
    kept = {*transformer.param_shapes(architecture), "output_layer"}
    bare = model.with_params({name: tree for name, tree in model.params.items() if name in kept})
    config = model.config | {"architectures": [families.class_name(model.config, "Model")]}
    return replace(bare, architecture=architecture, config=config, self_debias=None, sentence_encoder=None)


def first_layers(model: Model, count: int) -> Model:
    """Returns the model without its later layers, for a head that reads a middle one."""
    unused = model.architecture.layer_names[count:]
    architecture = replace(model.architecture, layers=model.architecture.layers[:count])
    params = {name: tree for name, tree in model.params.items() if name not in unused}
    return replace(model, architecture=architecture, params=params)


def with_new_head(
    model: Model,
    name: Literal["sequence", "token", "span"],
    labels: Sequence[str],
    problem_type: str | None,
    seed: int,
    place: Callable[[np.ndarray], Any],
) -> Model:
    """Replaces the model's heads with a new one. A pooler, or a head with the same labels, keeps its weights."""
    require_no_interventions(model, "A new head")
    config = {key: value for key, value in model.config.items() if key not in ("num_labels", "_num_labels")}
    config |= {
        "architectures": [families.class_name(model.config, _CLASSES[name])],
        "id2label": {str(index): label for index, label in enumerate(labels)},
        "label2id": {label: index for index, label in enumerate(labels)},
        "problem_type": problem_type,
    }
    described = families.describe(config, model.name)
    head = next(layout.head for layout in described.heads if layout.head.name == name)
    pooler = head.transform if head.transform == described.architecture.pooler else None
    architecture = replace(described.architecture, heads=(head,), pooler=pooler)

    leaves, random = additions.flatten(model.params), np.random.default_rng(seed)
    if name != "span" and [label.lower() for label in model.labels] != [label.lower() for label in labels]:
        leaves = {path: leaf for path, leaf in leaves.items() if not path.startswith(f"{name}/")}
    shapes = additions.flatten(transformer.param_shapes(architecture))
    for path in sorted(shapes.keys() - leaves.keys()):
        shape = shapes[path].shape
        fresh = random.normal(0, 0.02, shape) if len(shape) == 2 else np.full(shape, path.endswith("norm/weight"))
        leaves[path] = place(fresh.astype(np.float32))
    kept = {path.partition("/")[0] for path in shapes} | {"output_layer"}
    params = additions.unflatten({path: leaf for path, leaf in leaves.items() if path.partition("/")[0] in kept})
    return replace(
        model.with_params(params), architecture=architecture, config=config, self_debias=None, sentence_encoder=None
    )
