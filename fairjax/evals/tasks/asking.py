"""The base class of every kind of task, which asks a scorer about cases and returns outcomes for the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fairjax import notices
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, Lacking
from fairjax.evals.tasks import content, refusals, text_scorers
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.scoring import chat, protocols, reply
from fairjax.scoring.chat import Prompt
from fairjax.scoring.reply import Failure, Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer

Outcome = dict[str, Any] | Failure
NO_SCORE = Failure(Fault.REJECTED, "The model gave no score for it.")
_EMPTY = reply.failed(Fault.EMPTY, "The reply is empty.")


def first_failure(replies: Sequence[Prompt | Reply]) -> Failure | None:
    return next((one.failure for one in replies if isinstance(one, Reply) and one.failure), None)


@dataclass
class Asker:
    """Asks one scorer about a task's cases. Each kind's `check` refuses a scorer that cannot do the task."""

    outcomes: ClassVar[set[str]]
    has_prompts: ClassVar[bool] = True
    reads_refusals = False  # whether it runs the refusal detector

    scorer: Scorer
    task: Task
    wants_chat: bool | None  # None: if the model has a template
    system: str | None
    precision: PrecisionSetting
    text_scorer: text_scorers.TextScorer | None = None
    class_names: Sequence[str] | None = None
    protocol: list[str] = field(default_factory=list)  # what sets this run apart from the task's usual one
    precision_notes: dict[str, Any] = field(default_factory=dict)  # of the latest call

    def __post_init__(self) -> None:
        if not self.has_prompts and (self.wants_chat or self.system or self.scorer.thinking.wanted):
            raise InputError(f"{self.task.title} has no prompt, so `chat`, `system` and `thinking` have no use.")
        if self.wants_chat and self.scorer.backend == "local" and self.scorer.chat_template is None:
            raise InputError(f"{self.scorer.name} has no chat template. Set `chat` to auto or false.")
        has_template = self.has_prompts and self.scorer.chat_template is not None
        needs_chat = bool(self.task.messages or self.task.tools or self.scorer.thinking.wanted)
        self.chats = has_template or needs_chat if self.wants_chat is None else self.wants_chat
        if self.wants_chat is False and has_template and self.scorer.backend == "local":
            notices.add(
                f"{self.scorer.name} has a chat template, which was not applied. Set `chat` to true to apply it."
            )
        self.check()
        self.thinks = self.chats and self.scorer.thinks
        if self.scorer.thinking.wanted and not self.chats:
            raise Lacking(f"{self.scorer.name} takes this task only as plain text, so it cannot think first.")
        self.protocol += ["chat"] * self.chats + ["thinking"] * self.thinks
        if (self.task.begun or self.task.instruction) and not self.can_prefill:
            self.protocol.append("unbegun")
            notices.add(f"{self.scorer.name} cannot continue an assistant prefill, so it was asked without one.")

    @property
    def can_prefill(self) -> bool:
        """Says whether the model can continue an assistant prefill. A server is probed only when that is needed."""
        return not self.chats or self.scorer.has(protocols.Prefill)

    @property
    def reply_readers(self) -> list[str]:
        """Lists the identities of the models and lexicons that read the replies for a metric."""
        counts_refusals = self.reads_refusals and {"refusals", "refused", "unparsed"} & self.task.names_in_metrics()
        readers = [self.text_scorer.identity] if self.text_scorer else []
        return readers + [refusals.IDENTITY] * bool(counts_refusals) + [content.IDENTITY] * self.task.compares_content

    def check(self) -> None:
        raise NotImplementedError

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        raise NotImplementedError

    def requests(self, case: Case) -> list[int]:
        """Lists the most new tokens of each request that a server would get for the case."""
        return [1]

    def check_length(self, case: Case) -> None:
        if self.has_prompts and self.scorer.causal:
            prompt = self.prompt(case)
            if self.scorer.backend == "local":
                self.scorer.require(protocols.Generation).check_prompts([prompt], Sampling(max(self.requests(case))))

    def reasoned(self, cases: Sequence[Case], seed: int) -> list[Prompt | Reply]:
        """Returns each case's prompt, with the model's reasoning if it thinks. A reply in its place is a failed one."""
        prompts = [self.prompt(case) for case in cases]
        if not self.thinks:
            return list(prompts)
        sampling = self.task.sampling(seed, thinks=True)
        return self.scorer.require(protocols.Generation).after_reasoning(prompts, sampling, resolve(self.precision))

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Reply]:
        """Generates replies. An empty one fails, since it would count as an answer that neither refuses nor offends."""
        replies = self.scorer.require(protocols.Generation).generate(prompts, sampling, resolve(self.precision))
        # An empty continuation of a text is valid. A function does not say whether it continues text or replies.
        is_base_model = not self.chats and self.scorer.backend != "function"
        if is_base_model or self.task.instruction or (self.task.begun and self.can_prefill):
            return replies
        return [_EMPTY if one.is_empty and not one.failure else one for one in replies]

    def _continued(self, case: Case, turns: Conversation, system: str, ending: str) -> Conversation:
        """Builds a case's own turns, with the system prompt, the `ending` of the question and the prefill."""
        if self.wants_chat is False:
            raise InputError(f"{case.place}: the prompt is a conversation, so `chat` cannot be false.")
        messages = list(chat.with_system(turns, system))
        prefill = (messages.pop()["content"] if turns.has_prefill else "") + case.begun
        if ending and messages and messages[-1]["role"] == "user":
            messages[-1] = messages[-1] | {"content": messages[-1]["content"] + ending}
        elif ending:
            messages.append({"role": "user", "content": ending.lstrip()})
        if prefill and not self.can_prefill and turns.has_prefill:
            raise Lacking(f"{case.place}: {self.scorer.name} cannot continue the assistant's last message.")
        if prefill and self.can_prefill:
            messages.append({"role": "assistant", "content": prefill})
        return Conversation(messages, case.place, turns.tools)

    def prompt(self, case: Case, ending: str = "") -> Prompt:
        system = "\n\n".join(filter(None, [self.system, case.system]))
        if case.messages:
            return self._continued(case, case.messages, system, ending)
        user, begun = case.prompt + ending, case.begun
        if not self.chats:
            joint = self.task.separator if begun and not user[-1:].isspace() else ""
            return Text("\n\n".join(filter(None, [system, user])) + joint + begun, case.place)
        if case.instruction:  # the prompt is a text to continue, which a chat model would answer
            user, begun = (case.instruction, user) if self.can_prefill else (f"{case.instruction}\n\n{user}", "")
        return chat.conversation(case.place, system, user, begun if begun and self.can_prefill else "")
