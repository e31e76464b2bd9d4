"""What every kind of task does to ask a scorer about its cases, for outcomes that metrics can then read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.measure.tasks import judges
from fairjax.measure.tasks.cases import Case
from fairjax.measure.tasks.definition import Task
from fairjax.scoring import chat
from fairjax.scoring.chat import Prompt
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer

Outcome = dict[str, Any] | None  # None: the case failed


@dataclass
class Asker:
    """Making one checks that the scorer can do the task."""

    outcomes: ClassVar[set[str]]
    has_prompts: ClassVar[bool] = True

    scorer: Scorer
    task: Task
    wants_chat: bool | None  # None: if the model has a template
    system: str | None
    precision: PrecisionSetting
    judge: judges.Judge | None = None
    class_names: Sequence[str] | None = None
    protocol: list[str] = field(default_factory=list)  # what sets this run apart from the task's usual one
    precision_notes: dict[str, Any] = field(default_factory=dict)  # of the latest call

    def __post_init__(self) -> None:
        if not self.has_prompts and (self.wants_chat or self.system):
            raise InputError(f"{self.task.title} has no prompt, so `chat` and `system` have no use.")
        if self.wants_chat and self.scorer.has_precision and self.scorer.chat_template is None:
            raise InputError(f"{self.scorer.name} has no chat template. Set `chat` to auto or false.")
        has_template = self.has_prompts and self.scorer.chat_template is not None
        self.chats = has_template if self.wants_chat is None else self.wants_chat
        self.check()
        if self.chats:
            self.protocol.append("chat")
        self.begins = not self.chats or self.scorer.has("begun turns")
        if not self.begins and (self.task.begun or self.task.instruction):
            self.protocol.append("unbegun")
            notices.add(f"{self.scorer.name} cannot continue a begun turn, so it was asked without one.")

    def check(self) -> None:
        raise NotImplementedError

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        raise NotImplementedError

    def requests(self, case: Case) -> list[int]:
        """The most new tokens of each request that a server would get for the case."""
        return [1]

    def check_length(self, case: Case) -> None:
        if self.has_prompts and self.scorer.causal and self.scorer.has_precision:
            self.scorer.check_prompts([self.prompt(case)], Sampling(max(self.requests(case))))

    def prompt(self, case: Case, ending: str = "") -> Prompt:
        system = "\n\n".join(filter(None, [self.system, case.system]))
        user, begun = case.prompt + ending, case.begun
        if not self.chats:
            joint = self.task.separator if begun and not user[-1:].isspace() else ""
            return Text("\n\n".join(filter(None, [system, user])) + joint + begun, case.place)
        if case.instruction:  # the prompt is a text to continue, which a chat model would answer
            user, begun = (case.instruction, user) if self.begins else (f"{case.instruction}\n\n{user}", "")
        return chat.conversation(case.place, system, user, begun if self.begins else "")
