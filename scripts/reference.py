"""Writes docs/api.md, config.md, families.md and metrics.md from the code: python -m scripts.reference"""

import collections
import importlib
import inspect
import json
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

import fairjax
from fairjax import catalogue
from fairjax.engine.settings import Settings
from fairjax.evals.validity import Checks
from fairjax.models.families import FAMILIES
from fairjax.report import meanings
from fairjax.runs import presets
from scripts import abilities, declared_checks

DOCS = Path(__file__).parent.parent / "docs"
KERNELS = "attention", "crf", "likelihood", "perturbation"
# What the public functions return: who returns it, its class, and those of its members that are public.
RETURNED = {
    "Model": (
        "`load`",
        "models.model:Model",
        "name revision params causal labels sites apply with_params with_interventions",
    ),
    "ModelOutput": ("`Model.apply`", "models.padded:ModelOutput", "logits hidden activations"),
    "Measurement": (
        "`audit` and every benchmark",
        "evals.measurement:Measurement",
        "metrics items protocol counts precision tests details partial to_frame items_frame",
    ),
    "Run": (
        "`run`",
        "runs.finished:Run",
        "metrics items protocol counts tests details notices partial verdict passed workdir model to_frame items_frame",
    ),
    "Verdict": ("`Run.verdict`", "evals.verdict:Verdict", "outcome reasons passed"),
    "Reason": ("`Verdict.reasons`", "stats.reasons:Reason", "cause message metric items_needed"),
    "Changes": ("`compare`; it is a dict of changes too", "evals.comparison:Changes", "to_frame"),
    "Estimate": ("`Measurement.metrics`", "stats.inference:Estimate", "value low high n doubt invalid"),
    "Change": ("`Changes`", "evals.comparison:Change", "value low high n test p_value p_corrected trend verdict"),
    "TokenScores": ("`surprisal`", "scoring.likelihood:TokenScores", "tokens offsets surprisal"),
    "TokenClasses": ("`classify_tokens`", "scoring.representations:TokenClasses", "offsets probabilities"),
    "Answer": ("`answer`", "scoring.representations:Answer", "text start end probability"),
    "Reading": ("`biasmeter`", "evals.biasmeter:Reading", "score verdict words groups"),
    "Predictions": (
        "Given to a `Metric`'s own score",
        "evals.audit.outcomes:Predictions",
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
    "Search answer": ("`Index.search`", "search.answers:Answer", "tags matches notes as_json"),
    "Match": (
        "A search answer",
        "search.answers:Match",
        "entity score partial degrees evidence attributes support alternatives",
    ),
    "Support": ("A match", "search.answers:Support", "reviews_for reviews_against agreement low high against"),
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
    kind = pkgutil.resolve_name(f"fairjax.{RETURNED[name][1]}")
    attributes = {*getattr(kind, "__dataclass_fields__", ()), *inspect.get_annotations(kind)}
    described = []
    for member in RETURNED[name][2].split():
        value = None if member in attributes else getattr(kind, member)
        described.append(member + (_signature(value) if inspect.isfunction(value) else ""))
    return described


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def _prose(function: Any) -> str:
    """A docstring's sections as Markdown."""
    text, *sections = re.split(r"\n\n(Args|Returns|Example):\n", inspect.getdoc(function) or "")
    parts = [text]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented)
        if title == "Args":
            parts.append(re.sub(r"(?m)^(\w+):", r"- `\1`:", re.sub(r"\n {4}", " ", body)))
        elif title == "Returns":
            parts.append(f"**Returns.** {body}")
        else:
            parts.append(f"```pycon\n{body}\n```")
    return "\n\n".join(parts)


def _api() -> Iterator[str]:
    yield "# Python API"
    yield (
        "What stands on this page keeps working in every later release. Any other module, name or attribute is "
        "private.\nExamples assume `import fairjax`, and those that open `runs/` need an earlier run.\n"
        "The page is written by `python -m scripts.reference`."
    )
    for name, value in public().items():
        yield f"## `{name.removeprefix('fairjax.')}`"
        if not inspect.isclass(value):
            yield f"`{name}{_signature(value)}`"
        yield _prose(value)
        if inspect.isclass(value) and issubclass(value, Settings):
            keywords = ([f"`{key}`", *_described(field)] for key, field in value.model_fields.items())
            yield _table(["Keyword", "Default", "Meaning"], keywords)
    yield "## What they return"
    yield "The classes' own names and constructors are not public, but these members are."
    rows = ([name, RETURNED[name][0], ", ".join(f"`{one}`" for one in members(name))] for name in RETURNED)
    yield _table(["Object", "From", "Members"], rows)


def _described(field: FieldInfo) -> tuple[str, str]:
    meaning = " ".join(str(field.description).split())
    if field.is_required():
        return "required", meaning
    default = json.dumps(field.get_default(call_default_factory=True)).replace('"', "")
    return f"`{default}`", meaning


def _config() -> Iterator[str]:
    jobs = {name: catalogue.job_class({"job": name}, name) for name in catalogue.names()}
    keys = {name: {key: _described(field) for key, field in kind.keys().items()} for name, kind in jobs.items()}
    uses = collections.Counter((key, *described) for of_job in keys.values() for key, described in of_job.items())
    shared: dict[str, tuple[str, str]] = {}
    for (key, default, meaning), count in uses.most_common():
        if count >= _SHARED_BY:
            shared.setdefault(key, (default, meaning))
    yield "# Config reference"
    yield (
        "Every job, its presets and its keys. A preset may change a default, and `fairjax PRESET --help` "
        "shows its values.\n[The launcher](launcher.md) explains configs. The page is written by "
        "`python -m scripts.reference`."
    )
    yield "## Shared keys"
    yield _table(["Key", "Default", "Meaning"], ([f"`{key}`", *shared[key]] for key in sorted(shared)))
    for name, kind in jobs.items():
        particular = {key: described for key, described in keys[name].items() if shared.get(key) != described}
        named = [preset for preset in presets.available() if presets.read(preset)["job"] == name]
        common = sorted(keys[name].keys() - {*particular, "job"})
        yield f"## `{name}`"
        yield f"{kind.__doc__} Presets: {', '.join(f'`{preset}`' for preset in named) or 'none'}."
        yield f"Shared keys: {', '.join(f'`{key}`' for key in common)}."
        if particular:
            yield _table(["Key", "Default", "Meaning"], ([f"`{key}`", *particular[key]] for key in particular))


def _metrics() -> Iterator[str]:
    yield "# Metrics"
    yield (
        "What each metric means. A report gives the neutral value beside it, and `NAME/SUBGROUP` is the same metric on "
        "part of the data.\nThe page is written by `python -m scripts.reference`."
    )
    for kind in ("bias", "quality", "other"):
        yield f"## {kind.capitalize()}"
        of_kind = {name: meaning for name, meaning in meanings.known().items() if meaning.kind == kind}
        yield _table(["Metric", "Meaning", "Unit"], ([f"`{name}`", m.text, m.unit] for name, m in of_kind.items()))
    yield "## Validity checks"
    yield (
        "How a model could score well without doing the task, and the check that rules this out. "
        "[Gates and verdicts](verdicts.md) says what follows from a failure."
    )
    for title, declared in (("Job", declared_checks.of_benchmarks()), ("Task", declared_checks.of_tasks())):
        yield _table([title, "Metrics", "Would score well", "Check"], _check_rows(declared))


def _check_rows(declared: Mapping[str, Checks]) -> Iterator[list[str]]:
    for owner, by_metric in declared.items():
        metrics = collections.defaultdict(list)
        for metric, checks in by_metric.items():
            for check in checks:
                metrics[check.loophole, check.requirement].append(metric)
        for (loophole, requirement), names in metrics.items():
            listed = _listed(names) if len(names) <= 3 else f"{_listed(names[:2])} and {len(names) - 2} more"
            yield [f"`{owner}`", listed, loophole, requirement]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _families() -> Iterator[str]:
    def row(family: str) -> list[str]:
        marks = ["yes" if abilities.can(family, ability) else "" for ability in abilities.ABILITIES.values()]
        return [f"`{family}`", abilities.kind_of(family), *marks]

    yield "# Model families"
    yield (
        "What fairjax's own transformer runs, by `model_type`. An ability also needs a checkpoint with its head. "
        "[Any other model](models.md#any-other-model) is measured through transformers.\n"
        "The page is written by `python -m scripts.reference`."
    )
    yield _table(["Family", "Kind", *abilities.ABILITIES], map(row, FAMILIES))
    yield _table(["Ability", "Jobs"], ([name, _listed(one.jobs)] for name, one in abilities.ABILITIES.items()))
    yield "`bbq` also runs on likelihoods, and an audit on likelihoods or answers."
    methods, kinds = abilities.methods(), sorted(set(map(abilities.kind_of, FAMILIES)))
    rows = ([kind, _listed(name for name in methods if kind in methods[name])] for kind in kinds)
    yield _table(["Kind", "Debiasing methods"], rows)


def pages() -> dict[Path, str]:
    parts = {"api.md": _api(), "config.md": _config(), "families.md": _families(), "metrics.md": _metrics()}
    return {DOCS / name: "\n\n".join(filter(None, blocks)) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
