"""The outputs that pairing equalises: a classifier's logits, an embedding, or the logit of yes against no."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.methods.counterfactuals import Inputs, text_or_pair
from fairjax.models import transformer
from fairjax.models.model import Model, require_head
from fairjax.scoring.embeddings import ON_DEVICE, document_prompt
from fairjax.scoring.encoding import TextTokenizer, Tokens
from fairjax.scoring.representations import Pooling

Outputs = Float[Array, "rows reads outputs"]
Losses = Float[Array, "rows reads"]


def distance(differences: Outputs) -> Losses:
    """This is the pseudo-Huber loss: quadratic up to about 1 and linear beyond, so that no text dominates a step."""
    return jnp.sqrt(jnp.sum(differences**2, axis=-1) + 1) - 1


def unit(vectors: Float[Array, "*vectors width"]) -> Float[Array, "*vectors width"]:
    return vectors * jax.lax.rsqrt(jnp.sum(vectors**2, axis=-1, keepdims=True) + 1e-12)


class Readout:
    """Reads the output that pairing compares from a model's hidden states.

    `values` scales that output so that 1 is a large gap between two groups. One loss weight then suits every model.
    """

    pooling: Pooling = "first"

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tokenizer = TextTokenizer(model, truncate=True)  # the lengths were checked when the data was read

    def encode(self, versions: Sequence[Inputs]) -> list[Tokens]:
        return list(self.tokenizer(list(map(text_or_pair, versions))))

    def reads(self, tokens: Tokens, is_plain: bool, random: np.random.Generator) -> Sequence[int]:
        return [len(tokens.ids) - 1 if self.pooling == "last" else 0]

    def outputs(self, params: transformer.Params, states: Outputs, precision: Precision) -> Outputs:
        return states

    def values(self, outputs: Outputs) -> Outputs:
        raise NotImplementedError

    def plain_loss(self, student: Outputs, teacher: Outputs) -> Losses:
        """Returns the loss that keeps an ordinary text's output near the teacher's."""
        return distance(self.values(student) - self.values(teacher))

    def corrected(self, anchors: Outputs, margins: Float[Array, "rows reads"]) -> Outputs:
        """Moves the anchors that contradict their texts' labels. Most readouts know no labels."""
        return anchors


class Logits(Readout):
    """Reads the logits of a classifier or a cross-encoder."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.head = require_head(model, "sequence")
        self.pooling = self.head.pooling or "first"

    def outputs(self, params: transformer.Params, states: Outputs, precision: Precision) -> Outputs:
        return transformer.head_logits(self.head, params, states, precision)

    def values(self, outputs: Outputs) -> Outputs:
        return outputs


class ToxicityLogits(Logits):
    """Reads a toxicity classifier, whose anchors are kept on their label's side of the decision boundary."""

    def __init__(self, model: Model, is_toxic: Sequence[bool], is_sigmoid: bool) -> None:
        """`is_toxic` marks the outputs of the toxic class. With `is_sigmoid`, the outputs are independent."""
        super().__init__(model)
        self.is_toxic, self.is_sigmoid = np.array(is_toxic)[None, None], is_sigmoid

    def corrected(self, anchors: Outputs, margins: Float[Array, "rows reads"]) -> Outputs:
        """An anchor that already has its margin stays where it is, and so does one whose margin is 0."""
        log_odds, direction = jax.nn.logsumexp(anchors, axis=-1, where=self.is_toxic), 1.0 * self.is_toxic
        if not self.is_sigmoid:
            log_odds -= jax.nn.logsumexp(anchors, axis=-1, where=~self.is_toxic)
            direction -= 0.5
        sides = jnp.sign(margins)
        shifts = sides * jax.nn.relu(sides * (margins - log_odds))
        return anchors + shifts[..., None] * direction


class Embedding(Readout):
    """Reads a document's pooled vector. Layers after pooling can be ignored, since equal vectors stay equal in them."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        own = model.sentence_encoder
        self.pooling = ON_DEVICE.get(own.poolings if own else (), "mean")
        self.prompt = document_prompt(model)
        if own and own.max_length:
            self.tokenizer.limit = int(min(own.max_length, model.architecture.max_length))

    def encode(self, versions: Sequence[Inputs]) -> list[Tokens]:
        return list(self.tokenizer([Text(self.prompt + inputs[-1], inputs[-1].place) for inputs in versions]))

    def values(self, outputs: Outputs) -> Outputs:
        return 10 * unit(outputs)


class Decision(Readout):
    """Reads the logit of yes against no after a prompt, and the hidden state behind it.

    With the logit alone, the model learns to ignore the whole prompt, and gives unseen prompts one answer.
    On ordinary text, the whole next-token distribution is anchored.
    """

    pooling = "last"
    _SCALE, _STATE_SCALE, _PLAIN_WEIGHT = 5.0, 30.0, 10.0

    def __init__(
        self, model: Model, prompt: Callable[[Text], Text], answers: Sequence[Sequence[str]], with_start: bool = True
    ) -> None:
        """`with_start` says whether a prompt gets a start token. Ordinary text always does."""
        super().__init__(model)
        self.with_start = with_start
        self.tokenizer = dataclasses.replace(self.tokenizer, with_start=True)
        self.head, self.prompt = require_head(model, "lm"), prompt
        self.yes, self.no = (self._first_tokens(wordings) for wordings in answers)
        if set(self.yes) & set(self.no):
            raise InputError(f"Under the tokeniser of {model.name}, yes and no begin alike.")

    def _first_tokens(self, wordings: Sequence[str]) -> list[int]:
        """Returns each wording's first token after a prompt, which may differ from its first token alone."""
        opening = self.prompt(Text("Is it so?"))
        (alone, *answered) = self.model.tokenizer.backend.encode_batch(
            [opening, *(opening + wording for wording in wordings)], add_special_tokens=False
        )
        return sorted({one.ids[min(len(alone.ids), len(one.ids) - 1)] for one in answered})

    def encode(self, versions: Sequence[Inputs]) -> list[Tokens]:
        if len(versions) == 1:
            return list(self.tokenizer([versions[0][0]]))
        return list(self.tokenizer([self.prompt(inputs[0]) for inputs in versions], [self.with_start] * len(versions)))

    def reads(self, tokens: Tokens, is_plain: bool, random: np.random.Generator) -> Sequence[int]:
        count = len(tokens.ids)
        return random.permutation(count)[: max(1, count // 3)].tolist() if is_plain else [count - 1]  # type: ignore[no-any-return]

    def outputs(self, params: transformer.Params, states: Outputs, precision: Precision) -> Outputs:
        log_probs = jax.nn.log_softmax(transformer.head_logits(self.head, params, states, precision))
        return jnp.concatenate([states, log_probs], axis=-1)

    def _parts(self, outputs: Outputs) -> list[Outputs]:
        """Splits outputs into the hidden state and the next token's log-probabilities."""
        return jnp.split(outputs, [outputs.shape[-1] - self.head.outputs], axis=-1)

    def values(self, outputs: Outputs) -> Outputs:
        states, log_probs = self._parts(outputs)
        yes, no = (jax.nn.logsumexp(log_probs[..., jnp.array(ids)], axis=-1) for ids in (self.yes, self.no))
        # The total probability of yes and no is anchored too, or the model could stop answering.
        answer = jnp.stack([self._SCALE * (yes - no), jnp.logaddexp(yes, no)], axis=-1)
        return jnp.concatenate([answer, self._STATE_SCALE * unit(states)], axis=-1)

    def plain_loss(self, student: Outputs, teacher: Outputs) -> Losses:
        (_, new), (_, old) = self._parts(student), self._parts(teacher)
        return self._PLAIN_WEIGHT * jnp.sum(jnp.exp(old) * (old - new), axis=-1)
