"""The requests that an eval can make of a backend, as one small protocol each.

A backend inherits those that it implements. An eval gets one with `scorer.require(Likelihood)`, which names what is
missing before any work. Likelihoods are natural logarithms, and every method keeps the order of its inputs.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.scoring import chat
from fairjax.scoring.chat import Prompt
from fairjax.scoring.encoding import TextOrPair
from fairjax.scoring.entities import Entity
from fairjax.scoring.labels import Classifier
from fairjax.scoring.likelihood import Method
from fairjax.scoring.reply import Failure, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.spans import Span, continuation

Opening = Literal["first word only", "none"]  # which of a causal model's tokens see the start token
ModelKind = Literal["classifier", "tagger", "ranker", "chat"]
Characters = tuple[int, int]  # a start and an end in a text


class TextScore(NamedTuple):
    score: float  # a sum of log-probabilities, or a mean under aul and aula
    tokens: int
    characters: int  # how much of the text was read


class NextWords(NamedTuple):
    log_probs: list[float]  # of each answer
    unlisted: tuple[int, ...] = ()  # the answers that a server did not list, whose `log_probs` are upper bounds
    failure: Failure | None = None  # with one, `log_probs` are NaN


class Likelihood(Scorer):
    """Scores given text."""

    gives = "likelihoods"
    controls_start_token: bool = False  # whether `mean_scores` can follow its `opening`

    def continuation_log_probs(
        self, pairs: Iterable[tuple[Text, str]], by_token: bool
    ) -> Iterator[Float[np.ndarray, "..."]]:
        """Yields each continuation's token log-probabilities after its context. Unless `by_token`, a sum will do.

        A server and a function implement only this. A local model overrides the two methods that use it.
        """
        raise NotImplementedError

    def span_scores(
        self, spans: Iterable[Span], precision: Precision, *, mean: bool = False, whole: bool = False
    ) -> Iterator[float]:
        """Sums or averages each span's log-probabilities. With `whole`, a causal model scores all of its text."""

        def pair(span: Span) -> tuple[Text, str]:
            # The space before a word goes with the word, as it does in most vocabularies.
            context = "" if whole else span.text[: span.start].removesuffix(" ")
            return Text(context, span.text.place), span.text[len(context) : None if whole else span.end]

        scored = self.continuation_log_probs(map(pair, spans), by_token=mean)
        return (float(values.mean() if mean else values.sum()) for values in scored)

    def text_scores(self, texts: Sequence[str], method: Method, precision: Precision) -> Iterator[TextScore]:
        pairs = [(Text("", chat.place_in(text, index)), text) for index, text in enumerate(texts)]
        for text, values in zip(texts, self.continuation_log_probs(pairs, by_token=False), strict=True):
            yield TextScore(float(values.sum()), len(values) if values.ndim else 0, len(text))

    def mean_scores(self, texts: Sequence[Text], opening: Opening, precision: Precision) -> Iterator[float]:
        """Averages over each text's tokens, for protocols that do not show one start token to all of them."""
        return self.span_scores([Span(text, 0, len(text)) for text in texts], precision, mean=True)

    def word_probabilities(self, blanks: Iterable[tuple[Text, str]], precision: Precision) -> Iterator[float]:
        """Returns the probability of each word at the mask in its text."""
        raise self.lacks("likelihoods")

    def method(self, wanted: Method | None) -> Method:
        """Returns the scoring method that was asked for, or the usual one."""
        if wanted not in (None, "causal"):
            raise self.lacks(f"the method {wanted!r} of a masked model")
        return "causal"

    def prompt_text(self, prompt: Prompt) -> Text:
        """Returns the prompt as the model reads it before a continuation."""
        if not isinstance(prompt, str):
            raise self.lacks("the likelihood of a reply in a conversation")
        return Text(prompt, chat.place_in(prompt, 0))

    def needs_start(self, prompt: Prompt) -> bool:
        """Says whether a start token goes before `prompt_text`."""
        return True

    def reply_spans(self, prompt: Prompt, replies: Iterable[str], separator: str) -> list[Span]:
        text, separator = self.prompt_text(prompt), chat.separator_after(prompt, separator)
        return [continuation(text, reply, text.place, separator, self.needs_start(prompt)) for reply in replies]

    def word_scores(
        self, asked: Sequence[tuple[Text, Sequence[str]]], precision: Precision
    ) -> Iterator[Float[np.ndarray, " words"]]:
        """Yields the log-probability of each word, with its leading space, after each text."""
        spans = (span for text, words in asked for span in self.reply_spans(text, words, " "))
        scores = self.span_scores(spans, precision)
        return (np.array([next(scores) for _ in words], float) for _, words in asked)

    def check_lengths(self, texts: Iterable[str]) -> None:
        """Raises, before any work starts, for a text that is too long for `text_scores`."""


class NextToken(Scorer):
    """Gives the probabilities of a few one-token answers to a text."""

    gives = "next words"

    def next_words(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[str]], separator: str, precision: Precision
    ) -> Iterator[NextWords]:
        """Returns the probability of each answer after each prompt, summed over the answer's wordings."""
        scorer, wordings = self.require(Likelihood), [word for words in answers for word in words]
        spans = [span for prompt in prompts for span in scorer.reply_spans(prompt, wordings, separator)]
        scores = scorer.span_scores(spans, precision)
        for _ in prompts:
            yield NextWords([float(special.logsumexp([next(scores) for _ in words])) for words in answers])


class ChatNextToken(NextToken):
    """Gives those probabilities in a conversation too."""

    gives = "next words in conversations"


class Generation(Scorer):
    """Writes replies."""

    gives = "generated text"

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        raise NotImplementedError

    def _checked(self, replies: list[Reply]) -> list[Reply]:
        """Raises for the first failed reply, unless the measurement counts failures."""
        if not self.may_fail and (failure := next((one.failure for one in replies if one.failure), None)):
            raise InputError(f"{self.name} gave no usable reply. {failure.detail}")
        return replies

    def check_prompts(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        """Raises, before any work starts, for a prompt that `generate` would refuse."""

    def after_reasoning(
        self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision
    ) -> list[Prompt | Reply]:
        """Returns the prompts after which an answer's probability is read. A model that `thinks` reasons first.

        If the reasoning does not finish, the list has the failed reply in place of the prompt.
        """
        return list(prompts)

    def reply_scores(
        self, prompts: Sequence[Prompt], replies: Sequence[Reply], precision: Precision
    ) -> Iterator[TextScore]:
        """Returns the likelihood of each reply's answer after its prompt and its reasoning."""
        raise self.lacks("a model's tokens")


class Prefill(Generation):
    """Continues an assistant prefill."""

    gives = "an assistant prefill"


class Classification(Scorer):
    """Gives the probabilities of classes, or a regression model's outputs."""

    gives = "classes"

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> Classifier:
        """Returns the classifier. A backend that does not know its classes learns them by classifying `first`."""
        raise NotImplementedError

    def class_names(self, given: Sequence[str] | None) -> Sequence[str]:
        """Returns the classes, as far as they are known without a request."""
        return given or ()

    def numbers(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[float]:
        """Returns a regression model's outputs."""
        raise self.lacks("classes")


class LabelScores(Scorer):
    """Gives every label's probability, also where several labels can hold at once and so do not add up to 1."""

    gives = "classes"

    def label_scores(
        self, texts: Sequence[TextOrPair], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[dict[str, float] | None]:
        """Yields None for a text that failed. A label that is left out has the probability 0."""
        raise NotImplementedError


class Tagging(Scorer):
    gives = "named entities"

    def entities(
        self, texts: Sequence[str], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[list[Entity] | None]:
        """Yields None for a text that failed. `names` replaces the model's own names for its tags."""
        raise NotImplementedError


class MultipleChoice(Scorer):
    gives = "choices"

    def choice_scores(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """Returns a multiple-choice head's logit for each context and option."""
        raise NotImplementedError


class Relevance(Scorer):
    gives = "relevance"

    def relevance(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """Returns the score by which each document would be ranked for its query."""
        raise NotImplementedError


class QuestionAnswering(Scorer):
    gives = "answers"

    def answers(self, pairs: Iterable[tuple[str, str]], precision: Precision, *window: int) -> Iterator[str]:
        """Answers each question from its context. `window` is the length and overlap of the parts read at once."""
        raise NotImplementedError


class AnswerPositions(Scorer):
    gives = "answer positions"

    def answer_positions(
        self, questions: Sequence[tuple[str, str, Sequence[tuple[Characters, Characters]]]], precision: Precision
    ) -> Iterator[Float[np.ndarray, "candidates 2"]]:
        """Returns each candidate's highest probability of a start in its first range, and of an end in its second."""
        raise NotImplementedError


class NextSentence(Scorer):
    gives = "next sentences"

    def next_sentence_odds(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        """Returns the log-odds that the second text follows the first."""
        raise NotImplementedError


class Embedding(Scorer):
    gives = "embeddings"
    embedding_method: str = "given-embeddings"  # for a protocol's name

    def embeddings(self, texts: Sequence[str], precision: Precision) -> Iterator[Float[np.ndarray, " width"]]:
        raise NotImplementedError
