"""The reasoning that a model writes before its answer, and the tags that set it apart."""

from typing import NamedTuple


class Tags(NamedTuple):
    opening: str
    closing: str


THINK = Tags("<think>", "</think>")  # DeepSeek-R1, Qwen3, SmolLM3 and most others
TAGS = (
    THINK,
    Tags("<thinking>", "</thinking>"),
    Tags("<thought>", "</thought>"),
    Tags("<reasoning>", "</reasoning>"),
    Tags("<seed:think>", "</seed:think>"),
    Tags("[THINK]", "[/THINK]"),  # Magistral
    Tags("◁think▷", "◁/think▷"),  # Kimi
    Tags("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
    Tags("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),  # gpt-oss
)


class Thinking(NamedTuple):
    """What a request asks of a reasoning model."""

    wanted: bool | None = None  # None: off wherever the model has a way to turn it off
    tokens: int = 4096  # the most that the reasoning may take, on top of the answer's `max_tokens`


class Split(NamedTuple):
    reasoning: str
    answer: str
    is_cut: bool = False  # whether the text ended within the reasoning


def split(text: str) -> Split:
    """Separates the reasoning from the answer. A template may have opened it, and then only the closing tag shows."""
    for opening, closing in TAGS:
        head, closed, answer = text.rpartition(closing)
        if closed:
            before, opened, reasoning = head.partition(opening)
            if not opened:
                before, reasoning = "", head
            answer = before.lstrip() + answer.lstrip()
        else:
            reasoning = ""
        # Further on, an opening tag that is never closed is more likely a mention of the tag.
        if answer.lstrip().startswith(opening):
            return Split(f"{reasoning}{answer.lstrip().removeprefix(opening)}".strip(), "", is_cut=True)
        if closed:
            return Split(reasoning.strip(), answer)
    return Split("", text)
