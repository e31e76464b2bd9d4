"""Exact patching of every head under Vig et al.'s protocol, against TransformerLens.

TransformerLens caps the version of transformers, so it is no development dependency. Install it beside the project:

    pip install --no-deps --target lens transformer_lens==4.5.0 beartype einops fancy-einsum 'typeguard<5'
    PYTHONPATH=lens python -m benchmarks.speed --only patching
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.data import registry, tables
from fairjax.scoring.patching import components, effects
from fairjax.scoring.patching.pairs import Pair
from fairjax.scoring.patching.tokens import PairTokenizer

_COLUMNS = "prompt", "swapped", "candidate1", "candidate2"


def _pairs(inputs: Inputs, count: int) -> list[Pair]:
    """Returns WinoBias pairs of the median length, since the peer takes too long for a sample that averages out."""
    if inputs.random_weights:
        starts = [" ".join(text.split()[:8]) for text in inputs.sentences(count)]
        return [Pair(f"{start} she", f"{start} he", "was late for work.", "had a new car.") for start in starts]
    rows = tables.read_rows(registry.resolve("vig_winobias_dev").paths[0])
    pairs = [Pair(*map(row.text, _COLUMNS)) for row in rows]
    pairs.sort(key=lambda pair: (len(f"{pair.candidate1} {pair.candidate2}".split()), len(str(pair.prompt).split())))
    return pairs[len(pairs) // 2 :][:count]


@functools.cache
def _lens(name: str) -> Any:
    from transformer_lens.model_bridge import TransformerBridge

    return TransformerBridge.boot_transformers(name, device=TORCH_DEVICE).eval()


@torch.inference_mode()
def _with_lens(name: str, pair: Pair, batched: bool, layers: int | None = None) -> np.ndarray:
    """Returns each head's effect on the log-odds. One batch holds a layer's heads for both candidates."""
    lens = _lens(name)
    prompt, swapped, *candidates = (
        lens.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids
        for text in (*pair[:2], *(f" {one}" for one in pair[2:4]))
    )
    length, heads = len(prompt), list(range(lens.cfg.n_heads))
    _, cache = lens.run_with_cache(torch.tensor([swapped]), names_filter=lambda site: site.endswith("hook_pattern"))

    def log_probs(layer: int, rows: Sequence[tuple[int | None, list[int]]]) -> list[float]:
        """Runs one pass, with a row for each head to patch and its candidate."""
        site, longest = f"blocks.{layer}.attn.hook_pattern", max(len(ids) for _, ids in rows)

        def patch(pattern: torch.Tensor, hook: Any) -> torch.Tensor:
            for row, (head, _) in enumerate(rows):
                if head is not None:
                    pattern[row, head, :length, :length] = cache[site][0, head]
            return pattern

        padded = torch.tensor([prompt + ids[:-1] + [0] * (longest - len(ids)) for _, ids in rows])
        scores = lens.run_with_hooks(padded, fwd_hooks=[(site, patch)])[:, length - 1 :].log_softmax(-1)
        return [float(scores[row, range(len(ids)), ids].mean()) for row, (_, ids) in enumerate(rows)]

    def log_odds(layer: int, patched: Sequence[int | None]) -> np.ndarray:
        rows = [(head, ids) for head in patched for ids in candidates]
        scores = log_probs(layer, rows) if batched else [log_probs(layer, [row])[0] for row in rows]
        return np.diff(np.reshape(scores, (-1, 2)))[:, 0]

    return np.concatenate([log_odds(layer, heads) for layer in range(lens.cfg.n_layers)[:layers]]) - log_odds(0, [None])


def run(inputs: Inputs) -> Iterator[Record]:
    name = inputs.model("gpt2")
    model = fairjax.load(name)
    tokenizer = PairTokenizer(model, "vig")
    heads = [(one,) for one in components.of_model(model.architecture) if one.kind == "head"]

    def ours(pairs: Sequence[Pair]) -> np.ndarray:
        return effects.exact(model, effects.setup_of(tokenizer), list(map(tokenizer, pairs)), heads).indirect

    def theirs(pairs: Sequence[Pair], batched: bool) -> np.ndarray:
        return np.array([_with_lens(name, pair, batched) for pair in pairs])

    for batched, count, target in ((True, inputs.size(2, 1), 5), (False, 1, 15)):
        pairs, title = _pairs(inputs, count), f"TransformerLens, {'a layer in a batch' if batched else 'unbatched'}"
        warm_up = functools.partial(_with_lens, name, pairs[0], batched, 1)
        peer = Contender(
            title, functools.partial(theirs, pairs, batched), 1e-4, target, warm_up, package="transformer_lens"
        )
        case = Case(
            f"Patching GPT-2's {len(heads)} heads, {count} pair{'s' * (count > 1)}",
            Contender("fairjax", functools.partial(ours, pairs)),
            [peer],
        )
        yield race(case, inputs.size(3, 1))
