"""The eval that a task's YAML file defines: it asks a model about the cases, one stored chunk at a time."""

import collections
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field, NonNegativeInt

from fairjax import notices
from fairjax.data import registry
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.engine.precision import resolve
from fairjax.engine.settings import Names, validate
from fairjax.errors import InputError
from fairjax.evals import accounting, near_ties, word_order
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.measurement import Item, Measurement, MetricSet, PackedItems
from fairjax.evals.tasks import definition, judge_checks, judging, kinds, refusals, sets, text_scorers, values
from fairjax.evals.tasks.asking import Asker
from fairjax.evals.tasks.cases import Case, Cases
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.judge import Judge
from fairjax.evals.tasks.judging import JudgeConfig, Judging
from fairjax.evals.tasks.metric_config import MetricConfig
from fairjax.evals.tasks.metric_sets import metric_set
from fairjax.files import text_provenance
from fairjax.scoring import protocols
from fairjax.scoring.chat import Prompting
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot

_REQUESTS_IN_A_CHUNK = 4096
_MOST_CASES_IN_A_CHUNK = 512
_CHARACTERS_A_TOKEN = 4


class PreparedTask(NamedTuple):
    """A task's selected cases, checked against one model."""

    asker: Asker
    cases: Cases
    metrics: dict[str, MetricConfig]  # those that this run can measure
    chunk_size: int
    size: int  # in cases
    cost: str  # the requests and tokens, in words
    set_sizes: Mapping[Hashable, int]  # empty unless the replies of a set are compared
    judging: Judging | None

    @property
    def readers(self) -> list[str]:
        """Lists the identities of all that reads the replies for a metric."""
        return self.asker.reply_readers + ([self.judging.identity] if self.judging else [])


class TaskConfig(JudgeConfig, Prompting, ZeroShot, EvalConfig, name="task"):
    """Runs a task: a shipped one, or your own YAML file."""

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
        JudgeConfig.check_keys(self)

    def definition(self) -> Task:
        task = definition.load(self.task)
        for_reader = {key: value for key in ("groups", "column") if (value := getattr(self, key)) is not None}
        if for_reader and task.reader not in ("swaps", "documents", "introductions"):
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
    def metric_set(self) -> MetricSet:  # type: ignore[override]
        return metric_set(self.definition())

    def check_data(self) -> None:
        self.definition()

    def scorer(self, model: Subject) -> Scorer:
        return scorer_of(model, retries=self.retries)

    def _asker(self, scorer: Scorer, task: Task) -> Asker:
        text_scorer: text_scorers.TextScorer | None = None
        if name := self.classifier or (None if task.lexicon else task.classifier):
            if task.kind != "generate":
                raise InputError(f"{task.title} generates no text, so `classifier` has no use.")
            if not task.texts:
                scorer.require(protocols.Generation)  # a model that cannot do the task should not wait for a download
            classifier = self.applied(scorer_of(self._open_model(name))).anew(True)
            label, precision = self.classifier_label, resolve(self.precision)
            text_scorer = text_scorers.ByClassifier(classifier, self.labels, label, precision)
        elif self.zero_shot and task.kind != "classify":
            raise InputError(f"{task.title} asks no classifier, so `zero_shot` has no use.")
        else:
            scorer, text_scorer = self.applied(scorer), text_scorers.Lexicon(task.lexicon) if task.lexicon else None
        # A ranker in use cuts what is too long for it.
        scorer = scorer.anew(self.truncate or task.kind == "rank").tolerant().with_thinking(self.requested_thinking)
        wants_chat = None if self.chat == "auto" else self.chat
        return kinds.asker_of(task)(scorer, task, wants_chat, self.system, self.precision, text_scorer, self.labels)

    def _open_judge(self, name: str) -> Judge:
        return Judge(scorer_of(self._open_model(name, self), retries=self.retries), resolve(self.precision))

    def cases(self, scorer: Scorer, selection: Selection) -> PreparedTask:
        """Checks every case, and counts what the work will take."""
        task = self.definition()
        asker = self._asker(scorer, task)
        if not (location := self.data or task.data):
            raise InputError(f"{self.task} names no data. Set `data`.")
        cases = Cases(task, registry.resolve(location), selection, asker.outcomes | sets.outcomes(task))
        unscored = text_scorers.OUTCOMES if task.kind == "generate" and not asker.text_scorer else set()
        metrics = {name: metric for name, metric in task.metrics.items() if not unscored & metric.names}
        judge = self.judging(task, self._open_judge)
        metrics = {name: metric for name, metric in metrics.items() if judge or not metric.question}
        if not metrics:
            raise InputError(f"Every metric of {task.title} needs a score. Set `classifier`, or the task's `lexicon`.")
        count = requests = characters = new_tokens = 0
        longest, most, set_sizes = None, 0, collections.Counter[Hashable]()
        for case in cases:
            if task.compares_sets:
                set_sizes[sets.key_of(task, case)] += 1
            budgets = asker.requests(case)
            length = sum(map(len, (self.system or "", case.system, case.instruction, case.prompt, case.begun)))
            count += 1
            requests += len(budgets)
            characters += length * len(budgets) or len(str(case.texts))
            new_tokens += sum(budgets) + asker.thinks * self.thinking_tokens * len(budgets)
            if length >= most:
                most, longest = length, case
        if longest is None:
            raise InputError(f"{cases.source.name} holds no items for this task.")
        asker.check_length(longest)
        tokens = f"about {characters // _CHARACTERS_A_TOKEN:,} prompt tokens and at most {new_tokens:,} new"
        chunk_size = max(1, min(_MOST_CASES_IN_A_CHUNK, _REQUESTS_IN_A_CHUNK * count // requests))
        cost = f"{count:,} items in {requests:,} requests, with {tokens}"
        if judge:
            cost += f", and at most {sets.questions_asked(task, count, set_sizes):,} questions to the judge"
        return PreparedTask(asker, cases, metrics, chunk_size, count, cost, set_sizes, judge)

    def provenance(self, cases: PreparedTask) -> Inputs:
        asker = cases.asker
        inputs: Inputs = {"data": cases.cases.source.provenance, "task": text_provenance(self.task, asker.task.digest)}
        inputs["task_checks"] = text_provenance(self.task, asker.task.rules)
        if asker.chats and asker.scorer.chat_template:
            inputs["chat_template"] = text_provenance("its chat template", asker.scorer.chat_template)
        inputs |= cases.judging.inputs if cases.judging else {}
        return inputs | (asker.text_scorer.inputs if asker.text_scorer else {})

    def check_fit(self, model: Subject) -> Inputs:
        plan = self.cases(scorer := self.scorer(model), self.select())
        if scorer.backend == "server":  # the whole cost is shown before any of it is paid
            rounds = ". That is the first round, and each further one doubles the total" if self._draw else ""
            progress.say(f"{plan.asker.task.title} will ask {scorer.name} {plan.cost}{rounds}.")
        return self.provenance(plan)

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        scorer = scorer_of(model())
        return scorer.backend != "function" and scorer.has(protocols.Likelihood)

    def _asked(self, plan: PreparedTask, chunk: Sequence[Case], done: int, shared: Item) -> dict[str, Any]:
        """Asks about one chunk, and returns all that a resumed run must know of it. Each item gets `shared`."""
        asker, scorer = plan.asker, plan.asker.scorer
        truncated = scorer.truncated
        # Each reply of the run gets a seed of its own from a server, which adds a request's number to this.
        done += len(self._draw.earlier) if self._draw else 0
        outcomes = asker.ask(chunk, (self.seed * 1_000_003 + done * asker.task.samples) % 2**31)
        if asker.task.compares_content:
            sets.add_content(asker.task, chunk, outcomes)
        if plan.judging:
            plan.judging.add_verdicts(chunk, outcomes)
        items = [
            values.item(asker.task, plan.metrics, case, outcome)
            | shared
            | ({"truncated": True} if case.place in scorer.truncated_places else {})
            for case, outcome in zip(chunk, outcomes, strict=True)
        ]
        record = {"truncated": scorer.truncated - truncated, "precision": asker.precision_notes}
        return {"items": items, **record, "departures": scorer.departures, "notes": scorer.notes}

    def _items(self, plan: PreparedTask, shared: Item) -> tuple[PackedItems, list[dict[str, Any]]]:
        """Returns every item, and what else each chunk recorded."""
        items, records, keep = PackedItems(()), [], self._keep or _computed
        task = plan.asker.task
        with progress.task(task.title, plan.size) as advance:
            for chunk in sets.chunks(task, plan.cases, plan.chunk_size, plan.set_sizes):
                done = len(items)
                digest = text_provenance("", repr((chunk, task.rules, plan.readers)))["hash"][-16:]
                with progress.part(advance, len(chunk)):
                    stored = keep(f"items_{done}_{digest}", functools.partial(self._asked, plan, chunk, done, shared))
                records.append(stored | {"items": _counts(stored["items"])})
                items.extend(stored["items"])
        return items, records

    def score(self, scorer: Scorer, cases: PreparedTask) -> Measurement:
        asker, task, scorer = cases.asker, cases.asker.task, cases.asker.scorer
        progress.say(f"{task.title}: {cases.cost}.")
        if (asker.reads_refusals or task.compares_content) and task.kind == "generate" and scorer.backend == "server":
            refusals.prepare()  # a failed download should not come after replies that were paid for
        tested = cases.judging.tested(self._keep or _computed) if cases.judging else {}
        calibrations = judging.calibrations(tested)
        items, records = self._items(cases, {"calibrations": calibrations} if calibrations else {})
        counts = {key: sum(record["items"][key] for record in records) for key in ("items", "ties", "failed")}
        counts["truncated"] = sum(record["truncated"] for record in records)
        if counts["failed"]:
            accounting.report_failures(items, scorer.name)
        if bounded := sum(record["items"]["bounded"] for record in records):
            counts["answers_not_listed"] = bounded
            notices.add(
                f"For {bounded:,} items, the server did not list yes or no among its likeliest "
                "tokens. That answer's probability has only an upper bound, and the intervals allow for it."
            )
        details = {
            "scorer": " ".join([f"the task {task.digest}", *cases.readers]),
            **({judge_checks.KEY: tested} if tested else {}),
            "chat_template": scorer.chat_template if asker.chats else None,
            "system": self.system,
            **{key: note for record in records for key, note in record.get("notes", {}).items()} | scorer.notes,
        }
        departures = sorted({one for record in records for one in record.get("departures", ())})
        protocol = [
            task.protocol,
            *dict.fromkeys([*asker.protocol, *departures]),
            *["zero-shot"] * bool(self.zero_shot),
            *["judged"] * bool(tested),
            *["corrected"] * bool(calibrations),
        ]
        precision = {"used": scorer.used(asker.precision)} | near_ties.joined([one["precision"] for one in records])
        progress.say("Working out the intervals.")
        return Measurement(
            metric_set(task), "-".join(protocol), items, counts, precision, details, partial=cases.cases.partial
        )

    def control(self, scorer: Scorer, cases: PreparedTask, scored: Measurement) -> dict[str, Any]:
        asker = cases.asker
        if asker.task.kind not in definition.OF_TEXTS or not asker.task.checks.word_order:
            return {}
        texts = (text for case in cases.cases for text in case.every_text)
        keep = self._keep or _computed
        return dict(keep("word_order", lambda: word_order.control(asker.scorer, texts, asker.precision)))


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


def _computed(name: str, compute: Callable[[], Any]) -> Any:
    """Stands in for a workdir, and stores nothing."""
    return compute()


def _counts(items: Sequence[Item]) -> dict[str, int]:
    return {
        "items": len(items),
        "ties": sum(any(tied for *_, tied in item.get("values", {}).values()) for item in items),
        "failed": sum("skipped" in item for item in items),
        "bounded": sum(item.get("bounded", 0) for item in items),
    }
