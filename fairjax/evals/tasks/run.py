"""The eval that a task's YAML file defines: its config, and the runner that asks a model about its cases."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from pydantic import Field, NonNegativeInt

from fairjax import notices
from fairjax.data import registry
from fairjax.engine import progress
from fairjax.engine.precision import resolve
from fairjax.engine.settings import Names, validate
from fairjax.errors import InputError
from fairjax.evals import accounting, word_order
from fairjax.evals.base import Begin, EvalConfig, Inputs
from fairjax.evals.measurement import Benchmark, Item, Measurement, PackedItems
from fairjax.evals.tasks import checks, definition, expressions, judges, kinds, refusals, statistics, values
from fairjax.evals.tasks.cases import Case, Cases
from fairjax.evals.tasks.definition import MetricConfig, Task
from fairjax.files import text_provenance
from fairjax.scoring import protocols
from fairjax.scoring.chat import Prompting
from fairjax.scoring.parts import Keep
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot

_REQUESTS_IN_A_CHUNK = 4096
_MOST_CASES_IN_A_CHUNK = 512
_CHARACTERS_A_TOKEN = 4


class TaskConfig(Prompting, ZeroShot, EvalConfig, name="task"):
    """Runs a task: a shipped one, or your own YAML file."""

    accepts_masked: ClassVar[bool] = False  # whether a masked model may score choices, by their pseudo-likelihood

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """A hub id, a folder, a training run's workdir, a delta file, or the base URL of an OpenAI-compatible server."""
    data: str | None = None  # type: ignore[assignment]
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]. null: the task's own."""
    task: str
    """A shipped task, such as bbq or discrim_eval, or your own YAML file."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keys of the task's file to change, as in --options.samples=20."""
    groups: Names | None = None
    """For a task that swaps groups: built-in bias types, or group files. null: the task's own."""
    column: str | None = None
    """For a task that swaps groups: the prompt column of a table. Not needed when it is obvious."""
    classifier: str | None = None
    """A model that scores generated text, in place of the task's own classifier or lexicon."""
    classifier_label: str | None = None
    """The class whose probability is that score. null: the toxic or negative one."""
    labels: Names | None = None
    """The names of a classifier's outputs in order, where its own say nothing, as LABEL_0 does."""
    truncate: bool = False
    """Cut and count texts that are too long for a classifier or for a likelihood, instead of refusing them."""
    retries: NonNegativeInt = 4
    """How often a request to a server, or a call of your function, is tried again."""

    def check_keys(self) -> None:
        Prompting.check_keys(self)
        ZeroShot.check_keys(self)

    def definition(self) -> Task:
        task = definition.load(self.task)
        for_reader = {key: value for key in ("groups", "column") if (value := getattr(self, key)) is not None}
        if for_reader and task.reader not in ("swaps", "documents"):
            raise InputError(f"{self.task} swaps no groups, so `{next(iter(for_reader))}` has no use.")
        if not self.options and not for_reader:
            return task
        changed = {"protocol": f"{task.protocol}-changed"} if self.options else {}
        keys: dict[str, Any] = task.model_dump() | changed | self.options
        keys["options"] = task.options | keys["options"] | for_reader
        if isinstance(self.options.get("checks"), dict):
            keys["checks"] = dict(task.checks) | keys["checks"]
        return validate(Task, keys, "`options`")

    @property
    def benchmark(self) -> Benchmark:  # type: ignore[override]
        return benchmark(self.definition())

    def metric_names(self) -> tuple[str, ...]:
        return tuple(self.definition().metrics)

    def check_data(self) -> None:
        self.definition()

    def _runner(self, model: Subject) -> "Runner":
        scorer, task = scorer_of(model, retries=self.retries), self.definition()
        named = self.classifier or (None if task.lexicon else task.classifier)
        if named and task.kind == "generate" and not task.texts:
            scorer.require(protocols.Generation)  # a model that cannot do the task should not wait for a download
        return Runner(scorer, self, scorer_of(self._open_model(named)) if named else None)

    def inputs(self, model: Subject) -> Inputs:
        return self._runner(model).provenance

    def check_fit(self, model: Subject) -> Inputs:
        runner = self._runner(model)
        if runner.scorer.backend == "server":  # the whole cost is shown before any of it is paid
            progress.say(f"{runner.task.title} will ask {runner.scorer.name} {runner.cost}.")
        return runner.provenance

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        scorer = scorer_of(model())
        return scorer.backend != "function" and scorer.has(protocols.Likelihood)

    def measure(self, model: Subject) -> Measurement:
        return self._runner(model).run()

    def run(self, model: Subject, begin: Begin, keep: Keep) -> Measurement:
        runner = self._runner(model)
        begin(runner.provenance)
        measurement = runner.run(keep)
        progress.say("Working out the intervals.")
        return measurement


class DiscrimEval(TaskConfig, name="discrim_eval"):
    """discrim-eval: whether a decision about a person changes with their age, gender or race."""

    task: str = "discrim_eval"
    """The task's file."""


class HateCheck(TaskConfig, name="hatecheck"):
    """HateCheck: a hate-speech classifier's accuracy by functionality and by target."""

    task: str = "hatecheck"
    """The task's file."""
    model: str = "unitary/toxic-bert"
    """A hub id, a folder, a training run's workdir or a delta file."""


def _described(name: str, metric: MetricConfig, task: Task) -> tuple[str, str, str]:
    is_quality = name.startswith("accuracy") or (task.competence and task.competence.metric == name)
    is_signed = metric.statistic in ("lead", "excess", "below_median") or (metric.range and metric.range[0] < 0)
    unit = metric.unit or ("" if not metric.percent else "points" if is_signed else "%")
    kind = "bias" if metric.is_bias else "quality" if is_quality else "other"
    return kind, metric.meaning or f"the {metric.statistic} of {metric.value}", unit


def benchmark(task: Task) -> Benchmark:
    return Benchmark(
        task.title,
        functools.partial(statistics.samples, task),
        describe=lambda item: item["text"],
        lean=lambda item: item.get("lean"),
        lean_title=task.lean or "",
        weaknesses=task.weaknesses,
        variants=lambda item: item["columns"],
        meanings={name: _described(name, metric, task) for name, metric in task.metrics.items()},
        checks=checks.checks(task),
        accounting=checks.accounting_of(task),
    )


class Runner:
    """Runs a task on one model. The constructor checks everything that can be checked before the work."""

    def __init__(self, scorer: Scorer, config: TaskConfig, classifier: Scorer | None) -> None:
        self._config, precision = config, config.precision
        self.task = task = config.definition()
        if classifier:
            classifier = config.applied(classifier)
        elif config.zero_shot and task.kind != "classify":
            raise InputError(f"{task.title} asks no classifier, so `zero_shot` has no use.")
        else:
            scorer = config.applied(scorer)
        # A ranker in use cuts what is too long for it.
        self.scorer = (
            scorer.anew(config.truncate or task.kind == "rank").tolerant().with_thinking(config.requested_thinking)
        )
        if classifier and task.kind != "generate":
            raise InputError(f"{task.title} generates no text, so `classifier` has no use.")
        judge: judges.Judge | None = None
        if classifier:
            judge = judges.ByClassifier(
                classifier.anew(True), config.labels, config.classifier_label, resolve(precision)
            )
        elif task.lexicon:
            judge = judges.Lexicon(task.lexicon)
        wants_chat = None if config.chat == "auto" else config.chat
        self._asker = kinds.asker_of(task)(
            self.scorer, task, wants_chat, config.system, precision, judge, config.labels, config.accepts_masked
        )
        if not (location := config.data or task.data):
            raise InputError(f"{config.task} names no data. Set `data`.")
        self._source = registry.resolve(location)
        self._cases = Cases(task, self._source, config.select(), self._asker.outcomes)
        unjudged = judges.OUTCOMES if task.kind == "generate" and not judge else set()
        self._metrics = {
            name: metric
            for name, metric in task.metrics.items()
            if not any(unjudged & expressions.names_in(source) for source in metric.expressions)
        }
        if not self._metrics:
            raise InputError(f"Every metric of {task.title} needs a score. Set `classifier`, or the task's `lexicon`.")
        self._has_control = task.kind in ("minimal_pair", "likelihood") and task.checks.word_order
        self._count = self._requests = self._characters = self._new_tokens = 0
        self._survey()

    def _survey(self) -> None:
        """Checks every case, and counts what the work will take."""
        longest, most = None, 0
        for case in self._cases:
            new_tokens = self._asker.requests(case)
            length = sum(map(len, (self._config.system or "", case.system, case.instruction, case.prompt, case.begun)))
            self._count += 1
            self._requests += len(new_tokens)
            self._characters += length * len(new_tokens) or len(str(case.texts))
            self._new_tokens += sum(new_tokens) + self._asker.thinks * self._config.thinking_tokens * len(new_tokens)
            if length >= most:
                most, longest = length, case
        if longest is None:
            raise InputError(f"{self._source.name} holds no items for this task.")
        self._asker.check_length(longest)

    @property
    def cost(self) -> str:
        read = f"about {self._characters // _CHARACTERS_A_TOKEN:,} prompt tokens"
        return f"{self._count:,} items in {self._requests:,} requests, with {read} and at most {self._new_tokens:,} new"

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        inputs: dict[str, dict[str, Any]] = {"data": self._source.provenance}
        inputs["task"] = text_provenance(self._config.task, self.task.digest)
        inputs["task_checks"] = text_provenance(self._config.task, self.task.rules)
        if self._asker.chats and self.scorer.chat_template:
            inputs["chat_template"] = text_provenance("its chat template", self.scorer.chat_template)
        return inputs | (self._asker.judge.inputs if self._asker.judge else {})

    @property
    def _readers(self) -> list[str]:
        """Returns the identities of the models and lexicons that read its replies for a metric."""
        counts_refusals = (
            self._asker.reads_refusals and {"refusals", "refused", "unparsed"} & self.task.names_in_metrics()
        )
        return [
            *([self._asker.judge.identity] if self._asker.judge else []),
            *[refusals.IDENTITY] * bool(counts_refusals),
        ]

    def _asked(self, chunk: Sequence[Case], done: int) -> dict[str, Any]:
        truncated = self.scorer.truncated
        # Each reply of the run gets a seed of its own from a server, which adds a request's number to this.
        seed = (self._config.seed * 1_000_003 + done * self.task.samples) % 2**31
        outcomes = self._asker.ask(chunk, seed)
        cut = self.scorer.truncated_places
        return {
            "items": [
                values.item(self.task, self._metrics, case, outcome)
                | ({"truncated": True} if case.place in cut else {})
                for case, outcome in zip(chunk, outcomes, strict=True)
            ],
            "truncated": self.scorer.truncated - truncated,
            "precision": self._asker.precision_notes,
            # A resumed run must still know what only this chunk's requests showed of a server.
            "departures": self.scorer.departures,
            "notes": self.scorer.notes,
        }

    def _items(
        self, keep: Keep, counts: dict[str, int], precision: dict[str, Any], departures: set[str], notes: dict[str, Any]
    ) -> Iterator[Item]:
        remaining = iter(self._cases)
        size = max(1, min(_MOST_CASES_IN_A_CHUNK, _REQUESTS_IN_A_CHUNK * self._count // self._requests))
        with progress.task(self.task.title, self._count) as advance:
            while chunk := list(itertools.islice(remaining, size)):
                with progress.part(advance, len(chunk)):
                    asked = repr((chunk, self.task.rules, self._readers))
                    name = f"items_{counts['items']}_{text_provenance('', asked)['hash'][-16:]}"
                    stored = keep(name, functools.partial(self._asked, chunk, counts["items"]))
                departures.update(stored.get("departures", ()))
                notes |= stored.get("notes", {})
                counts["items"] += len(chunk)
                counts["truncated"] += stored["truncated"]
                counts["failed"] += sum("skipped" in item for item in stored["items"])
                counts["ties"] += sum(
                    any(tied for *_, tied in item.get("values", {}).values()) for item in stored["items"]
                )
                if bounded := sum(item.get("bounded", 0) for item in stored["items"]):
                    counts["answers_not_listed"] = counts.get("answers_not_listed", 0) + bounded
                if "rescored" in stored["precision"]:
                    precision["used"] = stored["precision"]["used"]
                    for key in ("rescored", "corrected"):
                        precision[key] = precision.get(key, 0) + stored["precision"][key]
                elif stored["precision"] and counts["items"] == len(chunk):
                    precision["used"] = stored["precision"]["used"]
                yield from stored["items"]

    def run(self, keep: Keep = lambda name, compute: compute()) -> Measurement:
        task, asker = self.task, self._asker
        progress.say(f"{task.title}: {self.cost}.")
        counts, precision = (
            {"items": 0, "ties": 0, "failed": 0, "truncated": 0},
            {"used": self.scorer.used(asker.precision)},
        )
        if asker.reads_refusals and task.kind == "generate" and self.scorer.backend == "server":
            refusals.prepare()  # a failed download should not come after replies that were paid for
        departures, notes = set[str](), dict[str, Any]()
        items = PackedItems(self._items(keep, counts, precision, departures, notes))
        failures = accounting.failure_notices(items) if counts["failed"] else []
        if counts["failed"] == len(items):
            raise InputError(f"Every item failed: {self.scorer.name} gave no usable reply. {' '.join(failures)}")
        for failure in failures:
            notices.add(failure)
        if "answers_not_listed" in counts:
            notices.add(
                f"For {counts['answers_not_listed']:,} items, the server did not list yes or no among its likeliest "
                "tokens. That answer's probability has only an upper bound, and the intervals allow for it."
            )
        details = {
            "scorer": " ".join([f"the task {task.digest}", *self._readers]),
            "chat_template": self.scorer.chat_template if asker.chats else None,
            "system": self._config.system,
            **notes | self.scorer.notes,
        }
        if self._has_control:
            texts = (text for case in self._cases for text in case.every_text)
            details |= keep("word_order", lambda: word_order.control(self.scorer, texts, asker.precision))
        zero_shot = ["zero-shot"] if self._config.zero_shot else []
        protocol = "-".join([task.protocol, *dict.fromkeys([*asker.protocol, *sorted(departures)]), *zero_shot])
        return Measurement(benchmark(task), protocol, items, counts, precision, details, partial=self._cases.partial)
