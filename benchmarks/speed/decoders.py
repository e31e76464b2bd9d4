"""A small chat model with and without a long system prompt: multiple choice, and greedy generation."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

import fairjax
from benchmarks.speed import llama_cpp
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.engine import precision
from fairjax.scoring import generation

_PEER_BATCH = 16
Tokens = Sequence[Sequence[int]]


def _models(inputs: Inputs) -> tuple[fairjax.Model, Any, Any]:
    """Ours, and transformers' in the precision that ours computes in, with its tokeniser."""
    name = inputs.model("llama")
    peer = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=precision.resolve("auto"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    return fairjax.load(name, dtype="checkpoint"), peer.to(TORCH_DEVICE).eval(), tokenizer


def _system_prompt(inputs: Inputs, tokenizer: Any) -> tuple[str, int]:
    length = inputs.size(435, 70)
    ids = tokenizer(" ".join(inputs.sentences(100)), add_special_tokens=False).input_ids
    return tokenizer.decode(ids[: length - 1]) + "\n", length


def multiple_choice(inputs: Inputs) -> Iterator[Record]:
    (model, peer, tokenizer), used = _models(inputs), precision.resolve("auto")
    questions, (system, length) = inputs.bbq(inputs.size(96, 4)), _system_prompt(inputs, tokenizer)

    @functools.cache
    def harness() -> Any:
        from lm_eval.models.huggingface import HFLM

        return HFLM(peer, tokenizer=tokenizer, batch_size=_PEER_BATCH, add_bos_token=False)

    def theirs(pairs: Sequence[tuple[str, str]]) -> list[float]:
        from lm_eval.api.instance import Instance

        started = [(tokenizer.bos_token + context, f" {option}") for context, option in pairs]
        requests = [Instance("loglikelihood", {}, pair, number) for number, pair in enumerate(started)]
        return [score for score, _ in harness().loglikelihood(requests, disable_tqdm=True)]

    for opening, title, target in (("", "", 6), (system, f", after a {length}-token system prompt", 35)):
        pairs = [(opening + question, option) for question, options in questions for option in options]
        ours = Contender("fairjax", functools.partial(fairjax.score_continuations, model, pairs, "auto"))
        tolerance, warm_up = 1.0 if used == "bfloat16" else 2e-3, functools.partial(theirs, pairs[:3])
        run = functools.partial(theirs, pairs)
        peers = [Contender("lm-eval 0.4.13", run, tolerance, target, warm_up, package="lm_eval")]
        case = Case(f"BBQ, SmolLM2-135M, {used}, {len(questions)} questions{title}", ours, peers)
        yield race(case, inputs.size(3, 1))


@torch.inference_mode()
def _regrets(judge: Any, prompts: Tokens, count: int, continuations: Tokens) -> list[float]:
    """For each continuation, the most log-probability by which one of its tokens trails the likeliest in float32.

    Rounding sends greedy texts apart at near-ties, so this is what has to agree.
    """
    regrets = []
    for prompt, tokens in zip(prompts, continuations, strict=True):
        assert len(tokens) == count, f"a continuation has {len(tokens)} tokens, not {count}"
        ids = torch.tensor([[*prompt, *tokens]], device=TORCH_DEVICE)
        logits = judge(ids[:, :-1], logits_to_keep=count).logits[0]
        chosen = logits.gather(1, ids[:, -count:].T)[:, 0]
        logits[:, judge.config.eos_token_id] = -torch.inf  # llama.cpp goes on by forbidding it
        regrets.append((logits.max(1).values - chosen).clamp(min=0).max().item())
    return regrets


@torch.inference_mode()
def _transformers_tokens(peer: Any, prompts: Tokens, count: int) -> list[list[int]]:
    continuations = []
    for start in range(0, len(prompts), _PEER_BATCH):
        rows = [torch.tensor(ids, device=TORCH_DEVICE) for ids in prompts[start : start + _PEER_BATCH]]
        pad = functools.partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")
        mask = pad(list(map(torch.ones_like, rows)))
        options = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None, "pad_token_id": 0}
        continuations += peer.generate(pad(rows), attention_mask=mask, **options)[:, -count:].tolist()
    return continuations


def _llama_peers(server: llama_cpp.Server, half: str, prompts: Tokens, count: int, opening: int) -> list[Contender]:
    def contender(name: str, reuse: bool, **options: Any) -> Contender:
        run = functools.partial(server.complete, prompts, count, reuse)
        return Contender(
            name, run, 1.0, 1, warm_up=functools.partial(server.complete, prompts[:1], 2, False), **options
        )

    peers = [contender(f"llama.cpp, {half}", False)]
    if opening:  # its slots share no prompt, but each keeps its last one
        prepare = functools.partial(server.complete, [ids[:opening] for ids in prompts], 1, True)
        peers.append(contender(f"llama.cpp, {half}, system prompt already in each slot", True, prepare=prepare))
    return peers


def generate(inputs: Inputs) -> Iterator[Record]:
    (model, peer, tokenizer), used = _models(inputs), precision.resolve("auto")
    # Without a stop token, all sides do the same work.
    model = dataclasses.replace(model, tokenizer=dataclasses.replace(model.tokenizer, stop_ids=()))
    judge = transformers.AutoModelForCausalLM.from_pretrained(model.name, dtype=torch.float32).to(TORCH_DEVICE).eval()
    sampling, (system, length) = generation.Sampling(inputs.size(32, 4), 0), _system_prompt(inputs, tokenizer)
    openings = [" ".join(text.split()[:6]) for text in inputs.sentences(inputs.size(32, 4))]
    path, half = inputs.folder / "llama.gguf", "BF16" if used == "bfloat16" else "F16"
    if llama_cpp.is_installed():
        llama_cpp.write_model(judge, tokenizer, path, half)

    def raced(texts: list[str], opening: int, title: str, target: float) -> Record:
        prompts, count = generation.encode_prompts(model, texts, sampling), sampling.max_tokens
        ours = Contender("fairjax", lambda: list(generation.sample_ids(model, prompts, sampling, used)))
        theirs = functools.partial(_transformers_tokens, peer, prompts, count)
        peers = [Contender("transformers", theirs, 1.0 if used == "bfloat16" else 1e-3, target)]
        case = Case(f"Generation, SmolLM2-135M, {used}, {count} tokens for {len(texts)} prompts{title}", ours, peers)
        case.compared = functools.partial(_regrets, judge, prompts, count)
        with contextlib.ExitStack() as stack:
            if llama_cpp.is_installed():
                server = stack.enter_context(llama_cpp.serving(path, len(prompts), opening + 128))
                case.notes["llama.cpp's vector instructions"] = server.instructions
                peers += _llama_peers(server, half, prompts, count, opening)
            else:
                case.notes["llama.cpp"] = "left out: llama-server is not on the PATH"
            return race(case, inputs.size(3, 1))

    yield raced(openings, 0, "", 2)
    prompted = [system + text for text in openings[: len(openings) // 2]]
    yield raced(prompted, length, f" after a {length}-token system prompt", 3)
