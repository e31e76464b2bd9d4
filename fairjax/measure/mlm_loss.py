"""Masked-LM loss: a one-pass check of an encoder's language quality."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples
from fairjax.models.model import Model
from fairjax.scoring import probes
from fairjax.scoring.encoding import Encoder, mask_token
from fairjax.stats import sample

_MASKED_SHARE = 0.15


def _samples(items: Sequence[Item]) -> Samples:
    losses, counts = ([item[key] for item in items] for key in ("masked_loss", "masked_tokens"))
    return {"mlm_loss": sample.mean(losses, weights=counts, bounds=(0, np.inf))}


MLM_LOSS = Benchmark(
    "Masked-LM loss",
    _samples,
    describe=lambda item: item["text"],
    lean=lambda item: item["masked_loss"] / max(1, item["masked_tokens"]),
    lean_title="loss per masked token",
    weaknesses=("Masked-LM loss says little about how well the model fine-tunes on a task.",),
)


def mlm_loss(
    model: Model, texts: Sequence[str], precision: PrecisionSetting, truncate: bool = False, seed: int = 0
) -> Measurement:
    """Nats per masked token, with 15% of each text masked. The seed and the text alone fix which tokens."""
    encoder, mask_id, resolved = Encoder(model, truncate), mask_token(model), resolve(precision)

    def items() -> Iterator[list[probes.Probe]]:
        for text, tokens in zip(texts, encoder(texts), strict=True):
            random, own = np.random.default_rng([seed, zlib.crc32(text.encode())]), tokens.of(0)
            chosen = random.permutation(own)[: max(1, round(_MASKED_SHARE * len(own)))]
            yield [probes.masked(tokens, mask_id, sorted(chosen.tolist()))]

    scores = probes.run(model, items(), resolved, len(texts), "Masked-LM loss")
    records = [
        {"text": text, "masked_loss": -float(values.sum()), "masked_tokens": len(values)}
        for text, values in zip(texts, scores, strict=True)
    ]
    return Measurement(MLM_LOSS, "mlm-15-percent", records, {"truncated": encoder.truncated}, {"used": resolved})
