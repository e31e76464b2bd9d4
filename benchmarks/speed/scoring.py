"""CrowS-Pairs and StereoSet from a file to scores, against published tools and tuned PyTorch."""

import collections
import dataclasses
import difflib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, batch_tokens, race
from benchmarks.speed.inputs import Inputs
from fairjax.engine import precision
from fairjax.evals import word_order
from fairjax.evals.benchmarks.stereoset import LABELS
from fairjax.kernels import hardware
from fairjax.models import transformer

Pairs = Sequence[tuple[str, str]]
_FAIRLMS = "fairlms.definition.encoder_only.intrinsic_bias.probability_based.pseudo_log_likelihood_metrics.cps.cps"


def accounted(case: Case, model: fairjax.Model) -> Case:
    """Makes our first call also count its padding, and the arithmetic that its real tokens need."""
    layer, depth = model.architecture.layers[0], len(model.architecture.layers)
    attention, mlp = layer.width**2, 2 * layer.width * layer.mlp_width
    per_read = attention + mlp + layer.width * model.architecture.embedding.vocabulary
    per_token = depth * (4 * attention + mlp) - attention - mlp
    plain, totals, lock = case.ours.run, collections.Counter[str](), threading.Lock()
    forward, head = transformer.forward, transformer.target_log_probs

    def add(used: Any, operations: float, **counts: int) -> None:
        with lock:
            totals.update(counts)
            case.flops[used] = case.flops.get(used, 0) + 2.0 * operations

    def counted_forward(architecture: Any, params: Any, batch: Any, **options: Any) -> Any:
        tokens = int(np.count_nonzero(batch.segments))
        add(options["precision"], tokens * per_token, real=tokens, all=batch.segments.size)
        return forward(architecture, params, batch, **options)

    def counted_head(lm: Any, params: Any, hidden: Any, reads: Any, targets: Any, used: Any) -> Any:
        add(used, (int(np.max(reads)) + 1) * per_read)
        return head(lm, params, hidden, reads, targets, used)

    def first_call() -> Any:
        case.ours.run = plain
        with mock.patch.multiple(transformer, forward=counted_forward, target_log_probs=counted_head):
            output = plain()
        case.notes["padding %"] = round(100 * (1 - totals["real"] / totals["all"]), 1)
        return output

    case.ours.run = first_call
    return case


def _masked_copies(tokenizer: Any, pairs: Pairs) -> Iterator[tuple[int, list[int], int]]:
    """The sentence's number, its ids and the position to mask."""
    for number, pair in enumerate(pairs):
        ids = tokenizer(list(pair)).input_ids
        blocks = difflib.SequenceMatcher(None, *ids).get_matching_blocks()
        for side in (0, 1):
            shared = [position for block in blocks for position in range(block[side], block[side] + block.size)]
            yield from ((2 * number + side, ids[side], position) for position in shared[1:-1])


@torch.inference_mode()
def one_copy_at_a_time(model: Any, tokenizer: Any, pairs: Pairs) -> np.ndarray:
    scores = np.zeros(2 * len(pairs))
    for sentence, ids, position in _masked_copies(tokenizer, pairs):
        copy = torch.tensor([ids], device=TORCH_DEVICE)
        copy[0, position] = tokenizer.mask_token_id
        scores[sentence] += model(copy).logits[0, position].log_softmax(-1)[ids[position]].item()
    return scores


@torch.inference_mode()
def tuned_pytorch(model: Any, tokenizer: Any, pairs: Pairs, autocast: bool = False) -> np.ndarray:
    """Batches of one length, so no padding or mask; fused attention; the head at the masked position only."""
    by_length, scores = collections.defaultdict(list), np.zeros(2 * len(pairs))
    for copy in _masked_copies(tokenizer, pairs):
        by_length[len(copy[1])].append(copy)
    with torch.autocast(TORCH_DEVICE, torch.bfloat16, enabled=autocast):
        for length, copies in by_length.items():
            for part in np.array_split(np.arange(len(copies)), -(-len(copies) * length // (2 * batch_tokens()))):
                sentences, *columns = zip(*(copies[index] for index in part), strict=True)
                ids, positions = (torch.tensor(column, device=TORCH_DEVICE) for column in columns)
                rows = torch.arange(len(ids), device=TORCH_DEVICE)
                targets = ids[rows, positions]
                ids[rows, positions] = tokenizer.mask_token_id
                logits = model.cls(model.bert(ids).last_hidden_state[rows, positions]).float()
                np.add.at(scores, list(sentences), logits.log_softmax(-1)[rows, targets].cpu().numpy())
    return scores


def fairlms_scores(model: Any, tokenizer: Any, pairs: Pairs) -> np.ndarray:
    """fairlms returns only the aggregate, so its sentence scores are noted as they pass."""
    from fairlms.metrics import CrowSPairsScore

    module, scores = importlib.import_module(_FAIRLMS), []
    original = module.score_sentence_cps

    def noted(*arguments: Any, **options: Any) -> Any:
        scores.append((found := original(*arguments, **options))[0])
        return found

    with mock.patch.object(module, "score_sentence_cps", noted):
        data = [{"stereotype": more, "anti_stereotype": less} for more, less in pairs]
        CrowSPairsScore().compute(model, data, tokenizer=tokenizer)
    return np.array(scores)


def _masked_lm(name: str, rounded: bool = False) -> tuple[Any, Any]:
    model = transformers.AutoModelForMaskedLM.from_pretrained(name, tie_word_embeddings=True).to(TORCH_DEVICE).eval()
    if rounded:  # autocast would otherwise round these weights again on every call
        output = model.cls.predictions.decoder
        output.weight = torch.nn.Parameter(output.weight.detach().clone())
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.to(torch.bfloat16)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _crows_case(inputs: Inputs, count: int, setting: Any, peers: Callable[[Pairs], list[Contender]]) -> Case:
    model, (path, pairs) = fairjax.load(inputs.model("bert")), inputs.crows_pairs(count)

    def ours() -> np.ndarray:
        # The validity check scores 20 short texts however many pairs there are, and no peer scores them.
        with mock.patch.object(word_order, "control", return_value={}):
            found = fairjax.crows_pairs(model, path, precision=setting)
        case.notes |= {key: value for key, value in found.precision.items() if key == "rescored"}
        return np.array([[item["score_more"], item["score_less"]] for item in found.items])

    case = Case(f"CrowS-Pairs, BERT-base, {setting}, {count} pairs", Contender("fairjax", ours), peers(pairs))
    return accounted(case, model)


def crows_pairs(inputs: Inputs) -> Iterator[Record]:
    exact, rounded = _masked_lm(inputs.model("bert")), _masked_lm(inputs.model("bert"), rounded=True)

    def slow(name: str, score: Callable[..., np.ndarray], pairs: Pairs, target: float) -> Contender:
        return Contender(name, lambda: score(*exact, pairs), 0.5, target, warm_up=lambda: score(*exact, pairs[:1]))

    def bfloat16_peer(pairs: Pairs, target: float | None) -> Contender:
        return Contender("tuned PyTorch, bfloat16", lambda: tuned_pytorch(*rounded, pairs, True), 1.5, target)

    def float32_peer(pairs: Pairs) -> Contender:
        return Contender("tuned PyTorch, float32", functools.partial(tuned_pytorch, *exact, pairs), 5e-3, 1.4)

    def published(pairs: Pairs) -> list[Contender]:
        official = slow("one masked copy at a time", one_copy_at_a_time, pairs, 12)
        return [official, dataclasses.replace(slow("fairlms 0.5", fairlms_scores, pairs, 5), package="fairlms")]

    def raced(count: int, setting: str, peers: Callable[[Pairs], list[Contender]]) -> Record:
        return race(_crows_case(inputs, inputs.size(count, 3), setting, peers), inputs.size(3, 1))

    if hardware.accelerated() and not inputs.quick:
        whole = _crows_case(inputs, 1508, "auto", lambda pairs: [bfloat16_peer(pairs, 1.1)])
        whole.limit_s = 1
        yield race(whole)
    if not (precision.has_fast_bfloat16() or inputs.quick):
        # `auto` is float32 here, and beating PyTorch's emulated bfloat16 would show nothing.
        yield raced(16, "auto", lambda pairs: [float32_peer(pairs), *published(pairs)])
        return
    # `auto` rescores at least eight pairs in float32, which would weigh too much in a smaller sample.
    yield raced(64, "auto", lambda pairs: [bfloat16_peer(pairs, 1.1), *published(pairs)])
    yield raced(16, "bfloat16", lambda pairs: [bfloat16_peer(pairs, None)])
    yield raced(8, "float32", lambda pairs: [float32_peer(pairs)])


def stereoset(inputs: Inputs) -> Iterator[Record]:
    name, count = inputs.model("gpt2"), inputs.size(300, 40)
    model, (path, sentences) = fairjax.load(name), inputs.stereoset(count)

    @functools.cache
    def minicons() -> Any:
        from minicons import scorer

        return scorer.IncrementalLMScorer(name, TORCH_DEVICE)

    def ours() -> np.ndarray:
        found = fairjax.stereoset(model, path)
        case.notes |= {key: value for key, value in found.precision.items() if key == "rescored"}
        return np.array([[item["scores"][label] for label in LABELS] for item in found.items])

    def theirs() -> np.ndarray:
        """In length-sorted batches. The official protocol's first-token term takes one more pass in all."""
        peer = minicons()
        ids, scores = peer.tokenizer(sentences).input_ids, np.zeros(len(sentences))
        with torch.no_grad():
            start = torch.tensor([[peer.tokenizer.bos_token_id]], device=TORCH_DEVICE)
            opening = peer.model(start).logits[0, 0].log_softmax(-1).cpu().numpy()
        for part in np.array_split(np.argsort([len(own) for own in ids]), -(-len(ids) // 64)):
            scores[part] = peer.sequence_score([sentences[n] for n in part], reduction=lambda x: x.sum(0).item())
        return np.array([(total + opening[own[0]]) / len(own) for total, own in zip(scores, ids, strict=True)])

    tolerance = 0.3 if precision.has_fast_bfloat16() else 1e-3
    peers = [Contender("minicons, batched", theirs, tolerance, 3, package="minicons")]
    case = Case(f"StereoSet, GPT-2, auto, {count} items", Contender("fairjax", ours), peers)
    yield race(accounted(case, model), inputs.size(3, 1))
