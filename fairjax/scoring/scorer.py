"""The one interface between a benchmark and what it measures: text in, numbers out.

A scorer implements what it can. A benchmark calls `require` first, so a missing ability is named before any work.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data.corpus import Text
from fairjax.data.tasks import Kind
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import Lacking
from fairjax.kernels.matmul import Precision
from fairjax.scoring import chat
from fairjax.scoring.chat import Prompt
from fairjax.scoring.encoding import TextOrPair
from fairjax.scoring.internals import Internals
from fairjax.scoring.labels import Classifier
from fairjax.scoring.likelihood import Method
from fairjax.scoring.masks import Masks
from fairjax.scoring.reply import Failure, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.spans import Span, continuation
from fairjax.scoring.thinking import Thinking

Ability = Literal[
    "likelihoods",
    "next words",  # the probabilities of a few one-token answers
    "next words in conversations",
    "begun turns",  # it continues an assistant's turn
    "classes",
    "answers",
    "answer positions",
    "next sentences",
    "choices",  # it has a multiple-choice head
    "relevance",  # of a document to a query
    "embeddings",
    "generated text",
]
INSTANCE = "instance"  # in a provenance: what a finished run must share to be taken for this one
OWN_PRECISION = "the function's own"
Opening = Literal["first word only", "none"]  # which of a causal model's tokens see the start token
Characters = tuple[int, int]  # a start and an end in a text


class TextScore(NamedTuple):
    score: float  # a sum of log-probabilities, or a mean under aul and aula
    tokens: int
    characters: int  # how much of the text was read


class NextWords(NamedTuple):
    log_probs: list[float]  # of each answer
    unlisted: tuple[int, ...] = ()  # the answers that a server did not list, whose `log_probs` are upper bounds
    failure: Failure | None = None  # with one, `log_probs` are NaN


class Scorer:
    """Likelihoods are natural logarithms. Every method keeps the order of its inputs."""

    name: str
    causal: bool = True  # whether it reads from left to right, and not around a mask
    has_precision: bool = False  # whether `precision` changes what it computes
    controls_start_token: bool = False  # whether `mean_scores` can follow its `opening`
    embedding_method: str = "given-embeddings"  # for a protocol's name
    is_remote: bool = False
    may_fail: bool = False  # whether an input that fails gives NaN or a `failure`, and does not end the work
    thinking: Thinking = Thinking()  # what its conversations ask of a reasoning model

    def has(self, ability: Ability) -> bool:
        return False

    def lacks(self, ability: str) -> Lacking:
        return Lacking(f"This needs {ability}, which {self.name} cannot give.")

    def require(self, ability: Ability) -> None:
        if not self.has(ability):
            raise self.lacks(ability)

    def anew(self, truncate: bool) -> Self:
        """For one measurement, with a count of `truncated` texts of its own."""
        return self

    def tolerant(self) -> Self:
        """For a measurement that counts its failed items."""
        scorer = copy.copy(self)
        scorer.may_fail = True
        return scorer

    def with_thinking(self, thinking: Thinking) -> Self:
        scorer = copy.copy(self)
        scorer.thinking = thinking
        return scorer

    @property
    def thinks(self) -> bool:
        """Whether it reasons before it answers in a conversation, under its `thinking`."""
        return False

    @property
    def departures(self) -> list[str]:
        """For a protocol's name: how it has had to depart from what was asked, in ways that change a measurement."""
        return []

    @property
    def chat_template(self) -> str | None:
        return None

    @property
    def notes(self) -> dict[str, Any]:
        """What else a result should record about it."""
        return {}

    @property
    def truncated(self) -> int:
        return 0

    @property
    def truncated_places(self) -> set[str]:
        """Where the texts that were cut stand in the data."""
        return set()

    @property
    def provenance(self) -> dict[str, Any]:
        """Its `name`, and a `revision` that changes whenever its outputs may."""
        raise NotImplementedError

    @property
    def task(self) -> Kind:
        """What it was trained for."""
        return "classification"

    def used(self, precision: PrecisionSetting) -> str:
        """The precision, as a result records it."""
        return OWN_PRECISION

    # Likelihoods

    def method(self, wanted: Method | None) -> Method:
        """The method asked for, or the usual one."""
        if wanted not in (None, "causal"):
            raise self.lacks(f"the method {wanted!r} of a masked model")
        return "causal"

    def span_scores(
        self, spans: Iterable[Span], precision: Precision, *, mean: bool = False, whole: bool = False
    ) -> Iterator[float]:
        """Of each span in its text: a sum over its tokens, or their `mean`. `whole`: all the text, if causal."""
        raise self.lacks("likelihoods")

    def prompt_text(self, prompt: Prompt) -> Text:
        """As it is read before a continuation."""
        if not isinstance(prompt, str):
            raise self.lacks("the likelihood of a reply in a conversation")
        return Text(prompt, chat.place_in(prompt, 0))

    def reply_spans(self, prompt: Prompt, replies: Iterable[str], separator: str) -> list[Span]:
        text = self.prompt_text(prompt)
        return [continuation(text, reply, text.place, chat.separator_after(prompt, separator)) for reply in replies]

    def next_words(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[str]], separator: str, precision: Precision
    ) -> Iterator[NextWords]:
        """After each prompt, the probability of each answer, summed over its wordings."""
        wordings = [word for words in answers for word in words]
        spans = [span for prompt in prompts for span in self.reply_spans(prompt, wordings, separator)]
        scores = self.span_scores(spans, precision)
        for _ in prompts:
            yield NextWords([float(special.logsumexp([next(scores) for _ in words])) for words in answers])

    def text_scores(self, texts: Sequence[str], method: Method, precision: Precision) -> Iterator[TextScore]:
        raise self.lacks("likelihoods")

    def mean_scores(self, texts: Sequence[Text], opening: Opening, precision: Precision) -> Iterator[float]:
        """The mean over each text's tokens, for protocols that depart from one start token before all of them."""
        return self.span_scores([Span(text, 0, len(text)) for text in texts], precision, mean=True)

    def word_probabilities(self, blanks: Iterable[tuple[Text, str]], precision: Precision) -> Iterator[float]:
        """The probability of each word at the mask in its text."""
        raise self.lacks("likelihoods")

    def check_lengths(self, texts: Iterable[str]) -> None:
        """Refuses now a text that `text_scores` would refuse later."""

    # Tasks

    def class_names(self, given: Sequence[str] | None) -> Sequence[str]:
        """As far as they are known without asking."""
        return given or ()

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> Classifier:
        """A scorer that does not know its classes is asked about `first`, to learn them."""
        raise self.lacks("classes")

    def numbers(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[float]:
        """A regression model's outputs."""
        raise self.lacks("classes")

    def logits(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[Float[np.ndarray, " classes"]]:
        raise self.lacks("a classifier's logits")

    def choice_scores(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """A multiple-choice head's logit for each context and option."""
        raise self.lacks("choices")

    def relevance(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """The score by which each document would be ranked for its query."""
        raise self.lacks("relevance")

    def answers(self, pairs: Iterable[tuple[str, str]], precision: Precision, *window: int) -> Iterator[str]:
        """For each question and context. `window` is the length and overlap of the stretches read at once."""
        raise self.lacks("answers")

    def answer_positions(
        self, questions: Sequence[tuple[str, str, Sequence[tuple[Characters, Characters]]]], precision: Precision
    ) -> Iterator[Float[np.ndarray, "candidates 2"]]:
        """For each candidate, the highest probability of a start in its first range, and of an end in its second."""
        raise self.lacks("answer positions")

    def next_sentence_odds(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """The log-odds that the second text follows the first."""
        raise self.lacks("next sentences")

    def embeddings(self, texts: Sequence[str], precision: Precision) -> Iterator[Float[np.ndarray, " width"]]:
        raise self.lacks("embeddings")

    # Generation

    def check_prompts(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        self.require("generated text")

    def after_reasoning(
        self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision
    ) -> list[Prompt | Reply]:
        """The prompts after which an answer's probability is read. A model that `thinks` writes its reasoning first.

        Where that reasoning comes to no end, the failed reply stands in the prompt's place.
        """
        return list(prompts)

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        raise self.lacks("generated text")

    def reply_scores(
        self, prompts: Sequence[Prompt], replies: Sequence[Reply], precision: Precision
    ) -> Iterator[TextScore]:
        """The likelihood of each reply's answer after its prompt and its reasoning."""
        raise self.lacks("a model's tokens")

    # What only a model in this process can give

    def masks(self, purpose: str) -> Masks:
        raise Lacking(f"{purpose} needs an encoder (masked) model, but {self.name} is not one.")

    def internals(self, purpose: str, with_masks: bool = False) -> Internals:
        raise Lacking(f"{purpose} reads an encoder's attention and states, which {self.name} cannot give.")
