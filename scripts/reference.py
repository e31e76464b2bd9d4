"""Writes docs/api.md and docs/config.md from the code: python -m scripts.reference"""

import collections
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import fairjax
from fairjax.engine.settings import Settings
from fairjax.runs import catalogue, presets

DOCS = Path(__file__).parent.parent / "docs"
KERNELS = "attention", "crf", "likelihood", "perturbation"
# What the public functions return: who returns it, its class, and those of its members that are public.
RETURNED = {
    "Model": ("`load`", "models.model:Model", "name revision params causal labels with_params"),
    "Measurement": (
        "`audit` and every benchmark",
        "measure.measurement:Measurement",
        "metrics items protocol counts precision tests details partial",
    ),
    "Estimate": ("`Measurement.metrics`", "stats.inference:Estimate", "value low high n doubt"),
    "Change": ("`compare`", "measure.comparison:Change", "value low high n test p_value p_corrected verdict"),
    "TokenScores": ("`surprisal`", "scoring.likelihood:TokenScores", "tokens offsets surprisal"),
    "TokenClasses": ("`classify_tokens`", "scoring.representations:TokenClasses", "offsets probabilities"),
    "Answer": ("`answer`", "scoring.representations:Answer", "text start end probability"),
    "Reading": ("`biasmeter`", "measure.biasmeter:Reading", "score verdict words groups"),
    "Predictions": (
        "Given to a `Metric`'s own score",
        "measure.audit.outcomes:Predictions",
        "values outputs gold column",
    ),
    "WordVectors": ("`read_vectors`; it is a mapping too", "vectors.formats:WordVectors", "words matrix"),
    "VectorTransform": ("`load_transform`", "vectors.transforms:VectorTransform", "__call__"),
    "Tagger": ("`load_tagger`", "search.tagger:Tagger", "__call__ labels"),
    "Span": ("A `Tagger`", "search.tagger:Span", "text start end label confidence"),
    "Extractor": ("`load_extractor`", "search.extractor:Extractor", "__call__"),
    "Tag": ("An `Extractor`", "search.extractor:Tag", "text opinion aspect negated confidence"),
    "Similarity": ("`load_similarity`", "search.similarity:Similarity", "__call__"),
    "Index": ("`open_index`; it is a context manager too", "search.query:Index", "search close"),
    "Search answer": ("`Index.search`", "search.query:Answer", "tags matches notes as_json"),
    "Match": ("A search answer", "search.query:Match", "entity score partial degrees evidence attributes"),
}
_SHARED_BY = 3  # a key that this many jobs describe alike is described once


def public() -> dict[str, Any]:
    modules = [fairjax, *(importlib.import_module(f"fairjax.kernels.{name}") for name in KERNELS)]
    return {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}


def parameters(function: Any) -> list[inspect.Parameter]:
    listed = inspect.signature(function).parameters.values()
    return [one.replace(annotation=one.empty) for one in listed if one.name != "self"]


def _signature(function: Any) -> str:
    return str(inspect.Signature(parameters(function)))


def members(name: str) -> list[str]:
    """Methods come with their parameters. A member that the class lacks is an error."""
    kind, found = pkgutil.resolve_name(f"fairjax.{RETURNED[name][1]}"), []
    for member in RETURNED[name][2].split():
        value = None if member in getattr(kind, "__dataclass_fields__", ()) else getattr(kind, member)
        found.append(member + (_signature(value) if inspect.isfunction(value) else ""))
    return found


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def _prose(function: Any) -> str:
    text, _, arguments = (inspect.getdoc(function) or "").partition("\n\nArgs:\n")
    listed = re.sub(r"(?m)^    (\w+):", r"- `\1`:", re.sub(r"\n {8}", " ", arguments))
    return f"{text}\n\n{listed}".strip()


def _api() -> Iterator[str]:
    yield "# Python API"
    yield (
        "What stands on this page keeps working in every later release. Any other module, name or attribute is "
        "private.\nThe page is written by `python -m scripts.reference`."
    )
    for name, value in public().items():
        yield f"## `{name.removeprefix('fairjax.')}`"
        if not inspect.isclass(value):
            yield f"`{name}{_signature(value)}`"
        yield _prose(value)
        if inspect.isclass(value) and issubclass(value, Settings):
            yield _table(
                ["Keyword", "Default", "Meaning"], ([f"`{k}`", *_described(value, k)] for k in value.model_fields)
            )
    yield "## What they return"
    yield "The classes' own names and constructors are not public, but these members are."
    rows = ([name, RETURNED[name][0], ", ".join(f"`{one}`" for one in members(name))] for name in RETURNED)
    yield _table(["Object", "From", "Members"], rows)


def _described(kind: type[Settings], key: str) -> tuple[str, str]:
    field = kind.model_fields[key]
    meaning = " ".join(str(field.description).split())
    if field.is_required():
        return "required", meaning
    default = json.dumps(field.get_default(call_default_factory=True)).replace('"', "")
    return f"`{default}`", meaning


def _config() -> Iterator[str]:
    jobs = {name: catalogue.job_class(name) for name in catalogue.names()}
    uses = collections.Counter((key, *_described(kind, key)) for kind in jobs.values() for key in kind.model_fields)
    shared: dict[str, tuple[str, str]] = {}
    for (key, default, meaning), count in uses.most_common():
        if count >= _SHARED_BY:
            shared.setdefault(key, (default, meaning))
    yield "# Config reference"
    yield (
        "Every job, its presets and its keys. A preset may change a default, and `fairjax --config=PRESET --help` "
        "shows its values.\n[The launcher](launcher.md) explains configs. The page is written by "
        "`python -m scripts.reference`."
    )
    yield "## Shared keys"
    yield _table(["Key", "Default", "Meaning"], ([f"`{key}`", *shared[key]] for key in sorted(shared)))
    for name, kind in jobs.items():
        own = [key for key in kind.model_fields if shared.get(key) != _described(kind, key)]
        named = [preset for preset in presets.available() if presets.read(preset)["job"] == name]
        common = sorted(kind.model_fields.keys() - {*own, "job"})
        yield f"## `{name}`"
        yield f"{kind.__doc__} Presets: {', '.join(f'[{one}](../configs/{one}.yaml)' for one in named) or 'none'}."
        yield f"Shared keys: {', '.join(f'`{key}`' for key in common)}."
        if own:
            yield _table(["Key", "Default", "Meaning"], ([f"`{key}`", *_described(kind, key)] for key in own))


def pages() -> dict[Path, str]:
    parts = {"api.md": _api(), "config.md": _config()}
    return {DOCS / name: "\n\n".join(filter(None, own)) + "\n" for name, own in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
