"""The backend of a model in this process."""

import collections
import copy
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text
from fairjax.data.tasks import Kind
from fairjax.engine import loading
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import Lacking
from fairjax.groups import templates
from fairjax.kernels.matmul import Precision
from fairjax.models.architecture import HeadName
from fairjax.models.model import Model, require_encoder, require_head, require_kind
from fairjax.scoring import (
    chat_template,
    embeddings,
    generation,
    labels,
    likelihood,
    local_replies,
    protocols,
    representations,
    requests,
    windows,
)
from fairjax.scoring.chat import Prompt
from fairjax.scoring.encoding import TextOrPair, TextTokenizer, Tokens, size_hint, start_token
from fairjax.scoring.entities import Entity, entities_of
from fairjax.scoring.internals import Internals
from fairjax.scoring.masks import Masks
from fairjax.scoring.protocols import Characters, Opening, TextScore
from fairjax.scoring.reply import Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Protocol, Scorer
from fairjax.scoring.spans import Span, span_log_probs

_HEADS: dict[type[Scorer], HeadName] = {
    protocols.Likelihood: "lm",
    protocols.Generation: "lm",
    protocols.NextToken: "lm",
    protocols.ChatNextToken: "lm",
    protocols.Prefill: "lm",
    protocols.Classification: "sequence",
    protocols.LabelScores: "sequence",
    protocols.Tagging: "token",
    protocols.QuestionAnswering: "span",
    protocols.AnswerPositions: "span",
    protocols.NextSentence: "next_sentence",
    protocols.MultipleChoice: "choice",
}
_GAP = "<extra_id_0>"
_LEFT_TO_RIGHT = protocols.Generation, protocols.NextToken, protocols.ChatNextToken, protocols.Prefill


def task_of(model: Model) -> Kind:
    if model.architecture.head("span"):
        return "qa"
    require_head(model, "sequence")
    return "regression" if model.config.get("problem_type") == "regression" else "classification"


class LocalScorer(
    protocols.Likelihood,
    protocols.ChatNextToken,
    protocols.Prefill,
    protocols.Classification,
    protocols.LabelScores,
    protocols.Tagging,
    protocols.MultipleChoice,
    protocols.Relevance,
    protocols.QuestionAnswering,
    protocols.AnswerPositions,
    protocols.NextSentence,
    protocols.Embedding,
):
    """Implements every protocol. The model's head decides which of them it `has`."""

    backend = "local"

    def __init__(self, model: Model, truncate: bool = False) -> None:
        self.model, self.name, self.causal = model, model.name, model.causal
        self.controls_start_token = model.architecture.decoder is None
        self.embedding_method = "sentence-encoder" if model.sentence_encoder else "mean-pooled"
        self._set_tokenizers(truncate)

    def _set_tokenizers(self, truncate: bool) -> None:
        self.truncate = truncate
        self._tokenizer = TextTokenizer(self.model, truncate)
        self._likelihood_tokenizer = TextTokenizer(self.model, truncate, with_start=self.causal)
        self._likelihood_tokenizer.truncated_places = self._tokenizer.truncated_places

    def has(self, protocol: type[Scorer]) -> bool:
        if protocol in _LEFT_TO_RIGHT and not self.causal:
            return False
        if protocol is protocols.Relevance:
            return (
                self._is_cross_encoder() or self.model.sentence_encoder is not None or not self.model.architecture.heads
            )
        return protocol is protocols.Embedding or self.model.architecture.head(_HEADS[protocol]) is not None

    def require(self, protocol: type[Protocol]) -> Protocol:
        if protocol in _LEFT_TO_RIGHT:
            require_kind(
                self.model, causal=True, purpose="Generation" if protocol is protocols.Generation else "This task"
            )
        if protocol in _HEADS:
            require_head(self.model, _HEADS[protocol])
        elif not self.has(protocol):
            raise Lacking(
                f"Ranking needs a sentence encoder or a cross-encoder with one output, and {self.name} is neither."
            )
        return super().require(protocol)

    def _is_cross_encoder(self) -> bool:
        """Whether the head has a single output that is not named after a class, such as toxic."""
        head = self.model.architecture.head("sequence")
        return head is not None and head.outputs == 1 and not labels.positive(list(map(labels.key, self.model.labels)))

    def anew(self, truncate: bool) -> Self:
        scorer = copy.copy(self)
        scorer._set_tokenizers(truncate)
        return scorer

    @property
    def chat_template(self) -> str | None:
        return self.model.tokenizer.chat_template if self.causal else None

    @property
    def thinks(self) -> bool:
        return local_replies.style_in_use(self.model, self.thinking) is not None

    @property
    def notes(self) -> dict[str, Any]:
        if self.chat_template is None:
            return {}
        can_think = chat_template.thinking_style(self.model) is not None
        return chat_template.notes(self.model) | ({"thinking": self.thinks} if can_think else {})

    @property
    def truncated(self) -> int:
        return self._tokenizer.truncated + self._likelihood_tokenizer.truncated

    @property
    def truncated_places(self) -> set[str]:
        return self._tokenizer.truncated_places

    @property
    def provenance(self) -> dict[str, Any]:
        return loading.provenance(self.model)

    @property
    def task(self) -> Kind:
        return task_of(self.model)

    def used(self, precision: PrecisionSetting) -> str:
        return resolve(precision)

    def method(self, wanted: likelihood.Method | None) -> likelihood.Method:
        return likelihood.check_method(self.model, wanted)

    def span_scores(
        self, spans: Iterable[Span], precision: Precision, *, mean: bool = False, whole: bool = False
    ) -> Iterator[float]:
        scored = span_log_probs(self.model, spans, precision, size_hint(spans), whole)
        return (values.mean() if mean else values.sum() for values in scored)

    def prompt_text(self, prompt: Prompt) -> Text:
        return chat_template.as_text(self.model, prompt)

    def needs_start(self, prompt: Prompt) -> bool:
        """A plain prompt gets a start token only if the tokeniser adds one, as under lm-eval."""
        is_usual = self.model.tokenizer.adds_start_token or self.model.prefixes or not str(prompt).strip()
        return bool(is_usual) and chat_template.needs_start(self.model, prompt)

    def text_scores(self, texts: Sequence[str], method: likelihood.Method, precision: Precision) -> Iterator[TextScore]:
        for tokens, values in likelihood.token_log_probs(self._likelihood_tokenizer, texts, method, precision):
            characters = max((end for _, end in tokens.offsets), default=0)
            yield TextScore(likelihood.text_score(values, method), len(values), characters)

    def mean_scores(self, texts: Sequence[Text], opening: Opening, precision: Precision) -> Iterator[float]:
        if not self.controls_start_token:
            return (one.score / one.tokens for one in self.text_scores(texts, "causal", precision))

        def asked(tokens: Tokens) -> list[requests.LikelihoodRequest]:
            if opening == "none" or self.model.tokenizer.adds_start_token:
                return [requests.following(tokens.ids)]
            return [requests.following(tokens.ids[:2]), requests.following(tokens.ids[1:])]

        tokenizer = self._tokenizer if opening == "none" else self._likelihood_tokenizer
        return (
            values.mean() for values in requests.run(self.model, map(asked, tokenizer(texts)), precision, len(texts))
        )

    def word_probabilities(self, blanks: Iterable[tuple[Text, str]], precision: Precision) -> Iterator[float]:
        def span(text: Text, word: str) -> Span:
            filled, start, end = templates.with_target(text, word)
            return Span(Text(filled[:end] if self.causal else filled, text.place), start, end)

        return map(math.exp, self.span_scores(itertools.starmap(span, blanks), precision))

    def word_scores(
        self, asked: Sequence[tuple[Text, Sequence[str]]], precision: Precision
    ) -> Iterator[Float[np.ndarray, " words"]]:
        """T5 was trained to fill a gap, so it gets one after the text, and the word follows the gap's token."""
        if not self.model.architecture.decoder or self.model.tokenizer.backend.token_to_id(_GAP) is None:
            return super().word_scores(asked, precision)
        gapped = [
            (Text(f"{text} {_GAP}", text.place), [_GAP, *(f"{_GAP} {word}" for word in words)]) for text, words in asked
        ]
        return (scores[1:] - scores[0] for scores in super().word_scores(gapped, precision))

    def check_lengths(self, texts: Iterable[str]) -> None:
        collections.deque(TextTokenizer(self.model, self.truncate, self.causal)(texts), 0)

    def class_names(self, given: Sequence[str] | None) -> Sequence[str]:
        return labels.output_names(self.name, self.model.labels, given)

    def _has_sigmoids(self, outputs: Sequence[str]) -> bool:
        problem = self.model.config.get("problem_type")
        is_multi_label = problem == "multi_label_classification" or (not problem and labels.are_independent(outputs))
        return require_head(self.model, "sequence").outputs == 1 or is_multi_label

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> labels.Classifier:
        require_head(self.model, "sequence")
        outputs = self.class_names(names)
        alone = labels.output_read_alone(self.name, outputs) if self._has_sigmoids(outputs) else None

        def probabilities(texts: Iterable[TextOrPair]) -> Iterator[list[float]]:
            rows = representations.class_log_probs(self._tokenizer, texts, "sequence", precision, alone is not None)
            return (np.exp(row.astype(float)).tolist() for row in rows)

        return labels.Classifier(outputs, alone, probabilities)

    def label_scores(
        self, texts: Sequence[TextOrPair], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[dict[str, float] | None]:
        if self.task == "regression":
            raise Lacking(f"This needs a classifier, and {self.name} is a regression model.")
        if not self._has_sigmoids(outputs := self.class_names(names)):
            return self.classifier(names, precision, texts[0])(texts)
        rows = representations.class_log_probs(self._tokenizer, texts, "sequence", precision, True)
        return (dict(zip(outputs, np.exp(row.astype(float)).tolist(), strict=True)) for row in rows)

    def entities(
        self, texts: Sequence[str], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[list[Entity] | None]:
        self.class_names(names)  # which refuses tags such as LABEL_0
        return entities_of(self._tokenizer, texts, names or self.model.labels, precision)

    def _head_outputs(self, name: HeadName, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[np.ndarray]:
        head = require_head(self.model, name)
        return representations.pooled(self._tokenizer, texts, head.pooling or "first", precision, head)

    def logits(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[Float[np.ndarray, " classes"]]:
        return self._head_outputs("sequence", texts, precision)

    def numbers(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[float]:
        return (float(row[0]) for row in self.logits(texts, precision))

    def choice_scores(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        return (float(row[0]) for row in self._head_outputs("choice", pairs, precision))

    def relevance(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        self.require(protocols.Relevance)
        if self._is_cross_encoder():
            return self.numbers(pairs, precision)
        return embeddings.similarities(self._tokenizer, pairs, precision)

    def answers(self, pairs: Iterable[tuple[str, str]], precision: Precision, *window: int) -> Iterator[str]:
        return windows.answers(self.model, pairs, precision, *window)

    def answer_positions(
        self, questions: Sequence[tuple[str, str, Sequence[tuple[Characters, Characters]]]], precision: Precision
    ) -> Iterator[Float[np.ndarray, "candidates 2"]]:
        encoded = self._tokenizer((question, context) for question, context, _ in questions)
        head = require_head(self.model, "span")
        scored = representations.token_logits(self.model, encoded, head, precision, len(questions))
        for (_, _, candidates), (tokens, logits) in zip(questions, scored, strict=True):
            # Over the question's tokens too, as UnQover's published scorer does.
            start, end = special.softmax(logits.astype(float), axis=0).T
            best = [(start[tokens.within(*a, 1)].max(), end[tokens.within(*b, 1)].max()) for a, b in candidates]
            yield np.array(best)

    def next_sentence_odds(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        log_probs = representations.class_log_probs(self._tokenizer, pairs, "next_sentence", precision)
        return (follows - unrelated for follows, unrelated in log_probs)

    def embeddings(self, texts: Sequence[str], precision: Precision) -> Iterator[Float[np.ndarray, " width"]]:
        return embeddings.vectors(self._tokenizer, texts, None, precision)

    def check_prompts(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        generation.encode_prompts(self.model, prompts, sampling)

    def after_reasoning(
        self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision
    ) -> list[Prompt | Reply]:
        return local_replies.after_reasoning(self.model, prompts, self.thinking, sampling, precision)

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        return local_replies.replies(self.model, prompts, self.thinking, sampling, precision)

    def reply_scores(
        self, prompts: Sequence[Prompt], replies: Sequence[Reply], precision: Precision
    ) -> Iterator[TextScore]:
        """Scores a reply's sampled token ids where it has them, so they must come from this model's vocabulary."""

        def request(item: Reply, prompt: Tokens) -> list[requests.LikelihoodRequest]:
            new = item.ids
            if new is None:
                new = tuple(self.model.tokenizer.backend.encode(item.answer, add_special_tokens=False).ids)
            if self.model.architecture.decoder:
                return [requests.following((start_token(self.model), *new))._replace(source=prompt.ids)]
            return [requests.following(prompt.ids + new, len(prompt.ids))]

        tokenizer = self._tokenizer if self.model.architecture.decoder else self._likelihood_tokenizer
        reasoned = (
            chat_template.Reasoned(prompt, one.reasoning)
            if one.reasoning and isinstance(prompt, Conversation)
            else prompt
            for prompt, one in zip(prompts, replies, strict=True)
        )
        starts = (chat_template.needs_start(self.model, prompt) for prompt in prompts)
        encoded = tokenizer((chat_template.as_text(self.model, prompt) for prompt in reasoned), starts)
        scored = requests.run(self.model, map(request, replies, encoded), precision)
        for item, values in zip(replies, scored, strict=True):
            yield TextScore(float(values.sum()), len(values), len(item.answer))

    def masks(self, purpose: str) -> Masks:
        require_kind(self.model, causal=False, purpose=purpose)
        self.require(protocols.Likelihood)
        return Masks(self._tokenizer)

    def internals(self, purpose: str, with_masks: bool = False) -> Internals:
        require_encoder(self.model, purpose)
        if with_masks:
            require_kind(self.model, causal=False, purpose=purpose)
        return Internals(self._tokenizer)
