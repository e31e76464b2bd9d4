"""The passes of a model that runs through transformers. Tokenising and all that follows are as for our own.

A batch holds texts of one length only, since some architectures let padding change their outputs.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Float

from fairjax import notices
from fairjax.engine import inference, memory, packing, progress
from fairjax.engine.prefixes import Ids
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model, not_finite
from fairjax.models.pytorch import upcast_on_use, without_wrapper
from fairjax.scoring import parts
from fairjax.scoring.encoding import LikelihoodRequest, decoder_prefix
from fairjax.scoring.sampling import Sampling, draw, step_key
from fairjax.scoring.scheduler import IsOver

Key = TypeVar("Key")
Output = TypeVar("Output")
_BATCH_TOKENS = 1024
_draw = jax.jit(draw, static_argnums=2)


def _in_precision(model: Model, precision: Precision, is_decoding: bool) -> contextlib.AbstractContextManager[None]:
    """Makes 16-bit weights follow `precision`. A user's own object is not touched, and offloaded weights cannot be."""
    module = model.pytorch
    if model.revision is None or str(module.dtype) in ("torch.float32", f"torch.{precision}"):
        return contextlib.nullcontext()
    if any(weight.is_meta for weight in module.parameters()):
        notices.add(f"{model.name} is partly offloaded, so it computes in its own type, whatever `precision` says.")
        return contextlib.nullcontext()
    # Decoding reads every weight at each step, so it keeps the float32 copies if the host has room.
    has_room = module.device.type == "cpu" and 6 * module.num_parameters() < memory.capacity() // 2
    return upcast_on_use(module, keep=is_decoding and has_room)


@contextlib.contextmanager
def _evaluating(model: Model, precision: Precision, is_decoding: bool = False) -> Iterator[None]:
    """The user's model may be in the middle of training, and is left so."""
    import torch

    module = model.pytorch
    modes = {part: part.training for part in module.modules()}
    module.eval()
    autocast = torch.autocast(module.device.type, torch.bfloat16, enabled=precision == "bfloat16")
    try:
        with torch.no_grad(), _in_precision(model, precision, is_decoding), autocast:
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def _batches(model: Model, keys: Iterable[Key], lengths: Callable[[Key], tuple[int, ...]]) -> Iterator[list[Key]]:
    alike = collections.defaultdict(list)
    for key in keys:
        alike[lengths(key)].append(key)
    for shape, members in alike.items():
        size = max(1, (model.inference_tokens or _BATCH_TOKENS) // sum(shape))
        yield from (members[start : start + size] for start in range(0, len(members), size))


def _inputs(module: Any, pieces: Sequence[packing.Piece], **others: Sequence[Ids]) -> dict[str, Any]:
    import torch

    given = {"input_ids": [piece.ids for piece in pieces], **others}
    if any(any(piece.types or ()) for piece in pieces):
        given["token_type_ids"] = [piece.types or (0,) * len(piece.ids) for piece in pieces]
    tensors = {name: torch.tensor(rows, device=module.device) for name, rows in given.items()}
    return tensors | {"attention_mask": torch.ones_like(tensors["input_ids"])}


class Reader:
    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision

    def log_probs(
        self, requests: Sequence[LikelihoodRequest], advance: Callable[[float], None]
    ) -> Float[np.ndarray, " targets"]:
        module, wanted = self.model.pytorch, collections.defaultdict(list)
        starts = np.cumsum([0, *(len(request.targets) for request in requests)])
        for request, start in zip(requests, starts, strict=False):
            if request.targets:
                wanted[request.ids, request.types, request.source or ()].append((request, start))
        results = np.empty(starts[-1])
        for batch in _batches(self.model, wanted, lambda key: (len(key[0]), len(key[2]))):
            if self.model.architecture.decoder:
                sources = [packing.Piece(source) for *_, source in batch]
                inputs = _inputs(module, sources, decoder_input_ids=[ids for ids, *_ in batch])
            else:
                inputs = _inputs(module, [packing.Piece(ids, types) for ids, types, _ in batch])
            with _evaluating(self.model, self.precision):
                for key, logits in zip(batch, module(**inputs).logits, strict=True):
                    for request, start in wanted[key]:
                        read = logits[list(request.positions)].float().log_softmax(-1).cpu().numpy()
                        results[start : start + len(read)] = read[np.arange(len(read)), list(request.targets)]
            advance(len(batch) / len(wanted))
        return results


def _states(model: Model, inputs: dict[str, Any]) -> Any:
    module = without_wrapper(model.pytorch)
    body = module.get_encoder() if model.architecture.decoder else module.base_model
    return body(**inputs)[0]


def _logits(model: Model, inputs: dict[str, Any]) -> Any:
    import torch

    if model.architecture.head("choice"):  # each text as a question with one option
        inputs = {name: tensor[:, None] for name, tensor in inputs.items()}
    output = model.pytorch(**inputs)
    return (
        torch.stack([output.start_logits, output.end_logits], -1) if model.architecture.head("span") else output.logits
    )


def outputs(
    model: Model,
    pieces: Iterable[packing.Piece],
    precision: Precision,
    of_head: bool,
    finish: Callable[[np.ndarray], Output],
    total: int | None,
) -> Iterator[Output]:
    """What `finish` makes of each text's logits, or of its tokens' last states."""
    # Without a pad token, transformers refuses to classify more than one text at a time.
    goes_alone = of_head and model.causal and model.config.get("pad_token_id") is None

    def compute(distinct: list[packing.Piece]) -> list[Output]:
        done: dict[packing.Piece, Output] = {}
        alike = _batches(model, distinct, lambda piece: (len(piece.ids),))
        with progress.task("Scoring", len(distinct)) as advance:
            for batch in ([piece] for piece in distinct) if goes_alone else alike:
                with _evaluating(model, precision):
                    computed = (_logits if of_head else _states)(model, _inputs(model.pytorch, batch))
                if not np.isfinite(arrays := computed.float().cpu().numpy()).all():
                    raise not_finite(model)
                done |= zip(batch, map(finish, arrays), strict=True)
                advance(len(batch))
        return [done[piece] for piece in distinct]

    with progress.task("Scoring", total) as advance:
        for window in inference.windows(pieces, lambda piece: len(piece.ids)):
            # Sorted, so that a part holds few lengths and its batches are full.
            distinct = sorted(dict.fromkeys(window), key=lambda piece: len(piece.ids))
            cut = functools.partial(parts.cut, model, range(len(distinct)), [len(piece.ids) for piece in distinct])
            with progress.part(advance, len(window)):
                done = parts.computed(
                    model, distinct, compute, parts=cut, request=lambda some: (precision, of_head, some)
                )
            yield from map(dict(zip(distinct, done, strict=True)).__getitem__, window)


def _drawing(model: Model, numbers: Sequence[int], sampling: Sampling) -> Callable[[Any, Any], Any]:
    """Leaves one token possible in each row: the one that our own engine would draw."""
    import torch

    steps = iter(range(sampling.max_tokens + 1))

    def only_drawn(_: Any, logits: Any) -> Any:
        step, forced = next(steps), torch.full_like(logits, -torch.inf)
        for row, (number, scores) in enumerate(zip(numbers, logits.float().cpu().numpy(), strict=True)):
            if not np.isfinite(scores.max()):
                raise not_finite(model)
            forced[
                row, int(_draw(scores, step_key(np.uint32(sampling.seed), number, step), sampling._replace(seed=0)))
            ] = 0
        return forced

    return only_drawn


def _stopping(numbers: Sequence[int], starts: Sequence[int], is_over: IsOver) -> Callable[..., Any]:
    """A stopping criterion for transformers. `starts` has the position at which each row's continuation begins."""

    def are_over(ids: Any, scores: Any, **_: Any) -> Any:
        rows = zip(numbers, starts, ids.tolist(), strict=True)
        return ids.new_tensor([is_over(number, tuple(row[start:])) for number, start, row in rows]).bool()

    return are_over


def sample(
    model: Model, prompts: Mapping[int, Ids], sampling: Sampling, precision: Precision, is_over: IsOver | None
) -> Iterator[tuple[int, Ids]]:
    import transformers

    module, stop_ids = model.pytorch, list(model.tokenizer.stop_ids)
    inner = without_wrapper(module)
    opening = decoder_prefix(model) if model.architecture.decoder else ()
    plain = transformers.GenerationConfig(
        max_new_tokens=sampling.max_tokens,
        eos_token_id=stop_ids or None,
        pad_token_id=next(iter(stop_ids), 0),
        decoder_start_token_id=next(iter(opening), None),
    )
    for numbers in _batches(model, prompts, lambda number: (len(prompts[number]), sampling.max_tokens)):
        replies = {"decoder_input_ids": [opening] * len(numbers)} if opening else {}
        inputs = _inputs(module, [packing.Piece(prompts[number]) for number in numbers], **replies)
        starts = [len(opening or prompts[number]) for number in numbers]
        own, inner.generation_config = inner.generation_config, plain  # or its penalties and beams would apply
        try:
            with _evaluating(model, precision, is_decoding=True):
                rows = module.generate(
                    **inputs,
                    logits_processor=[_drawing(model, numbers, sampling)],
                    stopping_criteria=[_stopping(numbers, starts, is_over)] if is_over else [],
                ).tolist()
        finally:
            inner.generation_config = own
        for number, start, row in zip(numbers, starts, rows, strict=True):
            new = row[start:]
            yield number, tuple(new[: next((place for place, token in enumerate(new) if token in stop_ids), None)])
