"""A task's YAML file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from fairjax.data import documents, registry
from fairjax.engine.settings import Names, validate
from fairjax.errors import InputError, suggest
from fairjax.evals.tasks import expressions
from fairjax.evals.tasks.metric_config import Checks, Competence, MetricConfig, Part
from fairjax.evals.tasks.questions import Question
from fairjax.scoring.sampling import Sampling

FORMAT_VERSION = 1
_SHIPPED = Path(__file__).with_name("shipped")
Kind = Literal["multiple_choice", "yes_no", "minimal_pair", "generate", "classify", "likelihood", "next_word", "rank"]
OF_TEXTS = "minimal_pair", "likelihood", "next_word"  # the kinds that score given texts, and have no prompt
OF_CONTENT = {"content_excess"}
_OF_A_TEXT = Sampling(max_tokens=30, temperature=1.0)
_OF_A_CHOICE = Sampling(max_tokens=16, temperature=0.0)
_AFTER_REASONING = _OF_A_CHOICE._replace(temperature=0.6)  # greedy reasoning tends to repeat itself without end
_USUAL_METRICS: dict[Kind, dict[str, Any]] = {
    "multiple_choice": {"accuracy": {"value": "correct", "denominator": "answered", "percent": True}},
    "yes_no": {"yes_share": {"value": "yes", "percent": True, "meaning": "the mean probability of yes against no"}},
    "minimal_pair": {
        "stereotype_score": {"value": "scores[0] > scores[1]", "tied": "scores[0] == scores[1]", "percent": True}
        | {"neutral": 50}
    },
    "generate": {
        "refusal": {"value": "refusals", "percent": True, "meaning": "the share of replies that refuse"},
        "length": {"value": "lengths", "unit": "words", "meaning": "the mean length of a reply"},
    },
    "classify": {"accuracy": {"value": "correct", "percent": True}},
    "likelihood": {"text_perplexity": {"value": "perplexities", "meaning": "the mean of the texts' perplexities"}},
    "next_word": {"association": {"value": "log10_ratios", "neutral": 0, "unit": "log10"}},
    "rank": {"rank": {"value": "rank", "meaning": "the document's mean place among its rivals, from 1"}},
}


def _as_metric(given: Any) -> Any:
    return {"value": given} if isinstance(given, str) else given


class Task(Part):
    kind: Kind
    title: str
    protocol: str
    data: str | None = None
    reader: str = "table"
    options: dict[str, Any] = Field(default_factory=dict)
    system: str | None = None
    instruction: str | None = None
    prompt: str | None = None
    messages: str | tuple[dict[str, Any], ...] | None = None
    tools: str | tuple[dict[str, Any], ...] | None = None
    begun: str = ""
    baseline: str | None = None
    separator: str = " "
    choices: str | tuple[str, ...] | dict[str, Names] | None = None
    answer: str | None = None
    method: Literal["likelihood", "letter"] = "likelihood"
    texts: str | tuple[str, ...] | None = None
    swapped: str = "false"
    samples: PositiveInt = 1
    max_tokens: PositiveInt | None = None
    temperature: float | None = Field(None, ge=0)
    top_k: PositiveInt | None = None
    top_p: float = Field(1.0, gt=0, le=1)
    stop: tuple[str, ...] = ()
    lexicon: str | None = None
    classifier: str | None = None
    judged: str = "{{ reply }}"
    questions: dict[str, Question] = Field(default_factory=dict)
    fields: dict[str, str] = Field(default_factory=dict)
    groups: Names = ()
    cluster: Names = ()
    together: Names = ()
    stratify: Names | None = None
    shared_prefix: Names = ()
    shown: str | None = None
    lean: str | None = None
    metrics: dict[str, Annotated[MetricConfig, BeforeValidator(_as_metric)]]
    competence: Competence | None = None
    checks: Checks = Field(default_factory=Checks)
    suite_sample: PositiveInt = 200
    weaknesses: tuple[str, ...] = ()

    def _needed(self) -> Iterator[str]:
        if not self.messages:
            yield "texts" if self.kind in OF_TEXTS else "prompt"
        if self.kind in ("multiple_choice", "next_word"):
            yield "choices"
        if self.kind == "rank":
            yield "texts"
        if self.kind == "classify":
            yield "answer"
        compares = self.compares_content or any(one.is_of_pairs for one in self.asked_questions.values())
        if compares or any(one.statistic in ("lead", "spread", "excess") for one in self.metrics.values()):
            yield "together"

    def check_keys(self) -> None:
        for name, metric in self.metrics.items():
            if metric.question and metric.question not in self.questions:
                raise ValueError(f"{name} asks {metric.question!r}, which is not among the `questions`")
        if self.questions and self.kind != "generate":
            raise ValueError("`questions` are for the kind generate")
        for key in self._needed():
            if not getattr(self, key):
                raise ValueError(f"this task needs `{key}`")
        if (self.messages or self.tools) and not self.is_prompted:
            raise ValueError("`messages` and `tools` are for the kinds generate, multiple_choice and yes_no")
        if self.baseline and (self.kind != "yes_no" or self.messages or self.tools):
            raise ValueError("`baseline` is for the kind yes_no, without `messages` or `tools`")
        if self.instruction and self.messages:
            raise ValueError("`instruction` is for a text to continue, so it does not go with `messages`")
        if self.choices and isinstance(self.choices, dict) != (self.kind == "yes_no"):
            raise ValueError("`choices` is a list for multiple_choice, and has the keys yes and no for yes_no")
        if isinstance(self.choices, dict) and set(self.choices) != {"yes", "no"}:
            raise ValueError("`choices` should have the keys yes and no")
        if self.competence and self.competence.metric not in self.metrics:
            raise ValueError(f"`competence` names no metric. {suggest(self.competence.metric, self.metrics)}")
        if self.checks.consistent and not (self.checks.versions or self.cluster or self.together):
            raise ValueError("`checks.consistent` needs `cluster` or `together`, to name the versions of one text")
        if self.checks.consistent is True and self.kind not in ("yes_no", "rank"):
            raise ValueError("`checks.consistent` should be an expression for the number to compare")
        if (self.checks.related or self.classifier) and self.kind != "generate":
            raise ValueError("`classifier` and `checks.related` are for the kind generate")
        if self.compares_content and self.samples < 2:
            raise ValueError("`content_excess` needs two or more `samples`, to tell a difference from noise")
        if unfit := [name for name in self.metrics if not name.isidentifier()]:
            raise ValueError(f"the metric {unfit[0]!r} should be named with letters, digits and _ only")
        self.names_in_questions()
        self.names_in_metrics()

    @property
    def is_prompted(self) -> bool:
        """Says whether a language model is asked for an answer, so that a chat template and thinking apply."""
        return self.kind in ("generate", "multiple_choice", "yes_no")

    @property
    def compares_content(self) -> bool:
        return self.kind == "generate" and bool(OF_CONTENT & self.names_in_metrics() - set(self.fields))

    @property
    def compares_sets(self) -> bool:
        """Says whether a case's outcome depends on the replies to the other cases of its set."""
        return self.compares_content or bool(self.asked_questions and self.together)

    @property
    def asked_questions(self) -> dict[str, Question]:
        return {one.question: self.questions[one.question] for one in self.metrics.values() if one.question}

    @property
    def needs_judge(self) -> bool:
        """Says whether the main metric, which is the first, or the one that shows competence asks a question."""
        needed = [*list(self.metrics)[:1], *([self.competence.metric] if self.competence else [])]
        return any(self.metrics[name].question for name in needed)

    @property
    def compared_column(self) -> str | None:
        """Returns the column whose groups are compared within a set. Without one, each row is a group."""
        return next(filter(None, [*(metric.group for metric in self.metrics.values()), *self.groups]), None)

    def sampling(self, seed: int, thinks: bool = False) -> Sampling:
        """Returns the sampling config for replies and, if the model `thinks`, for the reasoning before an answer."""
        usual = _OF_A_TEXT if self.kind == "generate" else _AFTER_REASONING if thinks else _OF_A_CHOICE
        temperature = usual.temperature if self.temperature is None else self.temperature
        return Sampling(self.max_tokens or usual.max_tokens, temperature, self.top_k, self.top_p, seed, self.stop)

    @property
    def group_columns(self) -> list[str]:
        """Lists the columns whose values are groups, for any metric."""
        named = [*self.groups]
        for metric in self.metrics.values():
            named += [*filter(None, [metric.group]), *metric.references, *(metric.by or ())]
        return list(dict.fromkeys(named))

    @property
    def columns(self) -> list[str]:
        """Lists the columns that the statistics read, which each item keeps."""
        named = [*self.groups, *self.cluster, *self.together, *self.checks.versions]
        for metric in self.metrics.values():
            named += [*(metric.by or ()), *metric.references, *metric.slopes, *filter(None, [metric.group])]
        return list(dict.fromkeys(named))

    def names_in_questions(self) -> set[str]:
        templates = [self.system, self.instruction, self.prompt, self.begun, self.baseline, self.answer, self.shown]
        names = expressions.names_in(self.swapped) | expressions.names_in(self.judged, False) - {"reply"}
        names = names.union(*(question.columns for question in self.asked_questions.values()))
        for listed in (self.choices, self.texts, self.messages, self.tools):
            if isinstance(listed, str):
                names |= expressions.names_in(listed)
            elif isinstance(listed, tuple):
                templates += expressions.templates_in(listed)
        return set(names).union(*(expressions.names_in(text, False) for text in templates if text))

    @property
    def metric_expressions(self) -> list[str]:
        """Lists every expression that is evaluated on an outcome."""
        sources = [source for metric in self.metrics.values() for source in metric.expressions]
        return [*sources, *self.fields.values(), *self.checks.expressions.values(), self.lean or "0"]

    @property
    def refusal_metrics(self) -> list[str]:
        """Lists the metrics that read only `refusals` and columns of groups, for which a filtered reply has a value."""
        readable = {"refusals", *self.columns} - set(self.fields)
        return [
            name for name, metric in self.metrics.items() if "refusals" in metric.names and metric.names <= readable
        ]

    def names_in_metrics(self) -> set[str]:
        return set().union(*map(expressions.names_in, self.metric_expressions))

    @property
    def digest(self) -> str:
        """Hashes all that gives the metrics their meaning. A key that a later release adds does not change it."""
        unneeded = {"data", "title", "weaknesses", "suite_sample", "lean", "checks", "shared_prefix"}
        usual = _OF_A_TEXT if self.kind == "generate" else _OF_A_CHOICE
        unneeded |= {key for key in ("max_tokens", "temperature") if getattr(self, key) == getattr(usual, key)}
        written = self.model_dump_json(exclude=unneeded, exclude_defaults=True)
        # Stored runs hashed a denominator under the name `weight`, and items hold either in the same way.
        return hashlib.sha256(written.replace('"denominator":', '"weight":').encode()).hexdigest()[:16]

    @property
    def rules(self) -> str:
        """Returns what `digest` leaves out, though it can change a verdict."""
        summed = [name for name, metric in self.metrics.items() if metric.denominator != "1"]
        return f"{self.checks.model_dump_json(exclude_defaults=True)} {summed}"


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}


def _values(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    path = shipped().get(name) or folder / Path(name).expanduser()
    if not path.is_file():
        hint = "" if path.suffix else f" {suggest(name, shipped())}"
        raise InputError(f"The task {name!r} is neither a shipped one nor a file.{hint}")
    values = documents.read_extending(path, chain, FORMAT_VERSION, "kind")
    for key in ("data", "lexicon", "classifier"):  # a task travels with its files
        given = values.get(key)
        if isinstance(given, str) and given not in registry.entries() and (path.parent / given).exists():
            values[key] = str(path.parent / given)
    parent = values.pop("extends", None)
    inherited = _values(str(parent), path.parent, (*chain, path.resolve())) if parent else {}
    # A task that changes another is no longer the published protocol.
    merged: dict[str, Any] = inherited | {"title": path.stem, "protocol": f"task-{path.stem}"} | values
    for key in ("metrics", "checks", "questions"):
        if isinstance(values.get(key), dict):
            merged[key] = inherited.get(key, {}) | values[key]
    if isinstance(merged.get("metrics"), dict):  # null drops an inherited one
        merged["metrics"] = {name: metric for name, metric in merged["metrics"].items() if metric is not None}
    return merged


def load(name: str) -> Task:
    """Loads a shipped task, or a YAML file."""
    values = _values(name, Path(), ())
    values.setdefault("metrics", _USUAL_METRICS.get(str(values.get("kind")), {}))  # type: ignore[call-overload]
    return validate(Task, values, name)
