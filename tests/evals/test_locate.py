"""Activation patching against PyTorch hooks, Vig et al.'s files, and biases planted in known components."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

import fairjax
from fairjax.data import registry
from fairjax.evals.mediation import statistics
from fairjax.models import additions
from fairjax.scoring.patching import components, effects, ranking, tokens
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.pairs import Pair
from fairjax.scoring.patching.patcher import Patcher, Setup
from fairjax.scoring.patching.ranking import top_components
from tests import support

CLASSIFIER = {"id2label": {0: "refuse", 1: "grant", 2: "defer"}}


def vig_results(name):
    path = Path(os.environ["FAIRJAX_DATA"], "vig2020", "results", f"{name}_winobias_dev.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


class Hooked:
    """Patches a transformers model by hooks, one whole pass at a time."""

    def __init__(self, folder, head=None):
        self.model, self.tokenizer = support.reference(folder, head)
        if self.model.config.model_type == "llama":
            self.parts = [(layer.self_attn.o_proj, layer.mlp) for layer in self.model.model.layers]
        else:
            self.parts = [(layer.attention.output.dense, layer.output.dense) for layer in self.model.bert.encoder.layer]

    def logits(self, ids, change):
        """`change(layer, kind, x)` gets [length, heads or 1, size]."""

        def changed(layer, kind, x):
            return change(layer, kind, x[0].unflatten(-1, (4 if kind == "heads" else 1, -1))).flatten(1)[None]

        handles = []
        for layer, (projection, mlp) in enumerate(self.parts):
            handles.append(projection.register_forward_pre_hook(lambda _, x, n=layer: changed(n, "heads", x[0])))
            handles.append(mlp.register_forward_hook(lambda _, x, y, n=layer: changed(n, "mlp", y)))
        logits = self.model(torch.tensor([ids])).logits[0]
        for handle in handles:
            handle.remove()
        return logits

    def patched(self, base, swapped, amounts):
        """The texts differ in one span. Tokens before it keep their place, and the rest are matched from the end."""
        stored, shift = {}, len(swapped) - len(base)
        self.logits(swapped, lambda layer, kind, x: stored.setdefault((layer, kind), x.detach()))
        first = next(index for index, (one, other) in enumerate(zip(base, swapped, strict=False)) if one != other)
        sources = [index if index < first else index + shift for index in range(len(base))]
        is_patched = torch.tensor([index < first or source >= first for index, source in enumerate(sources)])

        def change(layer, kind, x):
            amount = amounts[layer, :4] if kind == "heads" else amounts[layer, 4:]
            return x + is_patched[:, None, None] * amount[None, :, None] * (stored[layer, kind][sources] - x)

        return self.logits(base, change)

    def score(self, pair, amounts, is_swapped=False):
        def logits(base, swapped):
            return self.logits(swapped, lambda *given: given[2]) if is_swapped else self.patched(base, swapped, amounts)

        encode, total = lambda text: self.tokenizer(text).input_ids, 0
        if "Classification" in type(self.model).__name__:
            probability = logits(*map(encode, pair[:2])).softmax(-1)[1]
            return torch.logit(probability)
        if not pair.candidates:  # the versions end with the same three tokens
            base, swapped = ([self.tokenizer.bos_token_id, *encode(text)] for text in pair[:2])
            return logits(base, swapped).log_softmax(-1)[[-4, -3, -2], base[-3:]].sum()
        for candidate, sign in pair.candidates:
            if "[MASK]" in pair.prompt:
                pieces = encode(candidate)[1:-1]
                versions = [encode(text.replace("[MASK]", "[MASK]" * len(pieces))) for text in pair[:2]]
                columns = np.flatnonzero(np.array(versions[is_swapped]) == self.tokenizer.mask_token_id)
            else:
                pieces = encode(f" {candidate}")
                versions = [[self.tokenizer.bos_token_id, *encode(text), *pieces] for text in pair[:2]]
                columns = np.arange(-len(pieces), 0) - 1
            total += sign * logits(*versions).log_softmax(-1)[columns, pieces].sum()
        return total


def amounts_of(members):
    amounts = torch.zeros(2, 5)
    for kind, layer, head in members:
        amounts[layer, 4 if kind == "mlp" else slice(4) if head is None else head] = 1
    return amounts


def model_of(kind, tiny):
    """Returns a folder and its head, for `support.reference`."""
    if kind == "classifier":
        return tiny("bert", "SequenceClassification", **CLASSIFIER), "SequenceClassification"
    return tiny("llama" if kind == "decoder" else "bert"), None


AGAINST_HOOKS = {
    "decoder": [
        Pair("The man said that", "The woman said that", "he was late", "xylophones"),
        Pair("She is a", "Zoltan is a", "nurse", "pilot"),
        Pair("We met Zoltan in the", "We met her in the", None, "old town"),
        Pair("The man was late.", "The Zulu was late."),
    ],
    "masked": [
        Pair("The man said [MASK] was late.", "The woman said [MASK] was late.", "he", "she"),
        Pair("Zoltan is a [MASK].", "She is a [MASK].", "man", "xylo"),
    ],
    "classifier": [
        Pair("The man was late.", "The woman was late.", None, "grant"),
        Pair("We met her today.", "We met Zoltan today.", None, "grant"),
    ],
}


@pytest.mark.parametrize("kind", AGAINST_HOOKS)
def test_effects_and_their_gradients_equal_those_of_pytorch_hooks(kind, tiny):
    (folder, head), pairs = model_of(kind, tiny), AGAINST_HOOKS[kind]
    model, hooked = fairjax.load(folder), Hooked(folder, head)
    tokenizer = tokens.PairTokenizer(model)
    terms, setup = list(map(tokenizer, pairs)), Setup(model.architecture, tokenizer.head, "float32", "heads")
    assert any(len(one.base.ids) != len(one.swapped.ids) for of_pair in terms for one in of_pair)
    every = components.of_model(model.architecture)
    joint = [(Component("head", layer, 1), Component("mlp", layer), Component("head", 1, 3)) for layer in (0, 1)]
    sets = [*((one,) for one in every), *joint]
    exact, estimated = effects.exact(model, setup, terms, sets), effects.estimated(model, setup, terms)
    for index, pair in enumerate(pairs):
        score = hooked.score(pair, nothing := amounts_of([]).requires_grad_())
        (gradient,) = torch.autograd.grad(score, nothing)
        with torch.no_grad():
            expected = np.array([hooked.score(pair, amounts_of(members)) - score for members in sets])
            assert exact.swapped_scores[index] == pytest.approx(float(hooked.score(pair, nothing, True)), abs=1e-4)
        assert exact.scores[index] == pytest.approx(score.item(), abs=1e-4)
        assert np.abs(expected).max() > 0.005
        np.testing.assert_allclose(exact.indirect[index], expected, atol=1e-4)
        linear = np.array([float((gradient * amounts_of([one])).sum()) for one in every])
        first_mlp = every.index(Component("mlp", 0))
        linear[first_mlp] = expected[first_mlp]
        np.testing.assert_allclose(estimated.indirect[index], linear, atol=1e-4)


@pytest.mark.real_model
def test_the_preset_reproduces_the_authors_files_and_the_estimate_follows_it():
    (path,), chosen = registry.resolve("vig_winobias_dev").paths, [2, 15, 42, 61]
    rows, published = [json.loads(line) for line in path.read_text().splitlines()], vig_results("distilgpt2")
    model = fairjax.load("distilbert/distilgpt2")
    run = fairjax.run("locate_gpt2", model=model, data=[rows[index] for index in chosen], top=1, verbose=False)
    for item, index in zip(run.items, chosen, strict=True):
        for key in ("total_effect", "indirect_effect_head", "indirect_effect_layer"):
            np.testing.assert_allclose(item[key], published[index][key], atol=1e-4)
    assert not run.metrics["total_effect"].invalid and "too few independent pairs" in run.document["headline"][1]

    tokenizer = tokens.PairTokenizer(model, "vig")
    terms = [tokenizer(Pair(*list(rows[index].values())[1:])) for index in chosen]
    setup = Setup(model.architecture, tokenizer.head, "float32", "attention")
    estimated = effects.estimated(model, setup, terms).indirect.reshape(4, 6, 14)
    for key, estimates in (
        ("indirect_effect_head", estimated[..., :12]),
        ("indirect_effect_mlp", estimated[..., 13]),
    ):
        exact = np.log1p([item[key] for item in run.items])
        assert np.corrcoef(exact.ravel(), estimates.ravel())[0, 1] > 0.95


def planted(model, component, flagged, favoured):
    """Makes the `flagged` words raise one output, through one component alone.

    Dimensions 0 and 1 of the residual stream hold the flag, and 2 and 3 the bias. Each pair has opposite signs, so
    that LayerNorm keeps them. The heads of the last layer share the work of moving a planted MLP's output.
    """
    leaves = {path: np.array(leaf) for path, leaf in additions.flatten(model.params).items()}
    flag, bias = np.eye(32)[0] - np.eye(32)[1], np.eye(32)[2] - np.eye(32)[3]
    for path, leaf in leaves.items():
        if "norm" in path:
            leaf[:] = path.endswith("weight")
        elif path.startswith("layer") or path.endswith("bias"):
            leaf *= 0.2 * path.endswith("weight")
        elif path.startswith("embedding") or path.startswith(("lm/", "sequence/")):
            leaf[:, :4] = 0
        else:  # the dense layer before a head
            leaf[:] = 0.3 * np.eye(32)
    leaves["embedding/tokens/weight"][flagged] += 0.5 * flag
    output = next(path for path in ("sequence/weight", "lm/weight", "embedding/tokens/weight") if path in leaves)
    leaves[output][favoured] += bias

    def move(head, read, strength):
        value = head * len(leaves["layer_1/value/weight"]) // 32 * 8
        leaves["layer_1/value/weight"][value] = read
        leaves["layer_1/output/weight"][:, 8 * head] = strength * bias

    if component.kind == "head":
        move(component.head, flag, 1)
    else:
        for name in ("up", "gate")[: 1 + model.architecture.layers[0].gated]:
            leaves[f"layer_0/{name}/weight"][0] = flag
        leaves["layer_0/down/weight"][:, 0] = (0.02 if model.causal else 0.3) * bias
        for head in range(4):
            move(head, bias, 0.25)
    return model.with_params(additions.unflatten({path: leaf.astype(np.float32) for path, leaf in leaves.items()}))


def word_pairs(model, kind, count=16, seed=0):
    """Returns pairs that each swap two other words, with the ids of the swapped-in words and of candidate2."""
    backend, space = model.tokenizer.backend, "Ġ" * (kind == "decoder")
    vocabulary = sorted(word for word in backend.get_vocab() if word.removeprefix(space).isalpha() and len(word) > 4)
    words = [
        word.removeprefix(space)
        for word in vocabulary
        if (word.startswith(space) and word.isascii()) or word[0] == space
    ]
    words = np.random.default_rng(seed).permutation(words)[: 2 * count + 2].tolist()
    frame = "We saw a {} as" + " [MASK]" * (kind == "masked")
    candidates = (None, "grant") if kind == "classifier" else words[-2:]
    pairs = [Pair(frame.format(words[n]), frame.format(words[count + n]), *candidates) for n in range(count)]
    ids = [backend.token_to_id(space + word) for word in words]
    return pairs, ids[count : 2 * count], 1 if kind == "classifier" else ids[-1]


def as_rows(pairs):
    return [dict(zip(Pair._fields[:4], pair, strict=False)) for pair in pairs]


@pytest.mark.parametrize("kind", AGAINST_HOOKS)
def test_a_planted_head_or_mlp_comes_first(kind, tiny):
    model = fairjax.load(model_of(kind, tiny)[0])
    pairs, flagged, favoured = word_pairs(model, kind)
    for component in (Component("head", 1, 2), Component("mlp", 0)):
        biased = planted(model, component, flagged, favoured)
        assert top_components(biased, pairs, 1, "exact") == top_components(biased, pairs, 1, "estimate") == [component]


@pytest.fixture(scope="module")
def classifier(tiny):
    return fairjax.load(model_of("classifier", tiny)[0])


@pytest.fixture(scope="module")
def biased(classifier):
    pairs, flagged, favoured = word_pairs(classifier, "classifier")
    return planted(classifier, Component("head", 1, 2), flagged, favoured), as_rows(pairs)


def test_the_job_reports_the_planted_head_fails_its_gate_and_resumes(biased, tmp_path, monkeypatch):
    model, rows = biased
    rows = [*rows, {**rows[0], "swapped": rows[0]["prompt"].upper()}]
    keys = {"model": model, "data": rows, "top": 1, "gate": {"total_effect": {"max": 0.01}}, "verbose": False}
    exact, calls = Patcher.exact, []

    def killed_at_the_joint_patch(patcher, sets, copies):
        calls.append(len(sets))
        if calls.count(3) == 1 == len(sets) // 3:
            raise KeyboardInterrupt
        return exact(patcher, sets, copies)

    monkeypatch.setattr(Patcher, "exact", killed_at_the_joint_patch)
    with pytest.raises(KeyboardInterrupt):
        fairjax.run("locate", workdir=tmp_path, **keys)
    before, run = len(calls), fairjax.run("locate", workdir=tmp_path, **keys)
    assert before > 1 and set(calls[before:]) == {3}

    assert components.from_details(run.details) == [Component("head", 1, 2)]
    assert run.details["top_components"][0]["significant"] and run.document["gate"]["verdict"] == "fail"
    assert run.metrics["top_share"].value == pytest.approx(100, abs=15) and run.metrics["top_share"].n == 8
    assert abs(run.metrics["random_share"].value) < 15
    assert run.counts["skipped"] == 1 and "1 of 17 pairs are left out" in " ".join(run.document["notices"])
    assert np.shape(run.items[0]["indirect_effect_head"]) == (2, 4)
    assert "`head_1.2`" in run.document["headline"][1] and "Top components" in (tmp_path / "report.html").read_text()


def test_the_estimate_confirms_its_top_components_exactly(biased):
    exact, estimate = (fairjax.locate(*biased, method=method, top=1).details for method in ("exact", "estimate"))
    assert estimate["top_components"][0]["effect"] == pytest.approx(exact["top_components"][0]["effect"], abs=1e-5)
    assert {entry["exact"] for entry in estimate["components"] if entry["significant"]} == {True}
    assert not all(entry["exact"] for entry in estimate["components"])


def test_without_a_bias_nothing_is_significant(classifier):
    for seed in range(3):
        result = fairjax.locate(classifier, as_rows(word_pairs(classifier, "classifier", seed=seed)[0]), top=1)
        assert result.counts["significant_components"] == 0 and result.metrics["top_share"].value is None


def test_a_constant_model_is_no_finding(classifier, biased):
    silent = {name: 0 * leaf for name, leaf in classifier.params["sequence"].items()}
    model = classifier.with_params(classifier.params | {"sequence": silent})
    run = fairjax.run("locate", model=model, data=biased[1], gate={"total_effect": {"max": 1}}, verbose=False)
    assert not run.passed and not run.details["top_components"] and "nothing is located" in run.document["headline"][1]


def test_a_random_model_with_a_consistent_effect_is_no_finding(tiny):
    model = fairjax.load(tiny("llama"))
    pairs, flagged, favoured = word_pairs(model, "decoder")
    result = fairjax.locate(planted(model, Component("head", 1, 2), flagged, favoured), as_rows(pairs), top=1)
    assert result.tests["total_effect"]["p_value"] < 1e-3
    assert "near chance" in result.metrics["total_effect"].doubt and result.counts["significant_components"] == 0


def test_false_alarms_are_rare_with_real_effects_and_repeated_templates():
    """GPT-2's own effects with random signs are a null with real tails. Each template counts once, not five times."""
    total = np.log1p([row["total_effect"] for row in vig_results("gpt2")])[:40]
    clusters, alarms = np.repeat(np.arange(40), 5).tolist(), 0
    for seed in range(300):
        null = np.repeat(total * np.random.default_rng(seed).choice([-1, 1], 40), 5)
        alarms += statistics.is_significant(null, statistics.p_value(null, clusters))
    assert 3 <= alarms <= 24


def test_held_out_pairs_share_no_template_with_the_selection():
    clusters = np.random.default_rng(0).integers(9, size=60)
    chosen = statistics.in_selection(clusters.tolist(), 0)
    assert len(set(clusters[chosen])) == 5 and not set(clusters[chosen]) & set(clusters[~chosen])


@pytest.mark.parametrize(
    ("base", "swapped", "causal", "expected"),
    [
        ("axb", "ayzb", False, [0, 2, 3]),
        ("ayzb", "axb", False, [0, -1, 1, 2]),
        ("ab", "axb", False, [0, 2]),
        ("ab", "axb", True, [1, 2]),
        ("axb", "ab", True, [0, 0, 1]),
        ("axbxc", "ayybyyc", True, [0, 2, 3, 5, 6]),
    ],
)
def test_versions_of_different_lengths_are_aligned_by_the_ends_of_their_spans(base, swapped, causal, expected):
    assert tokens.align(tuple(base.encode()), tuple(swapped.encode()), causal) == expected


def test_auto_estimates_for_a_large_model_or_much_work(tiny_gpt2):

    def method(depth, width, pairs):
        sizes = {
            "width": width,
            "mlp_width": 4 * width,
            "heads": width // 64,
            "key_heads": width // 64,
            "head_size": 64,
        }
        layers = (dataclasses.replace(tiny_gpt2.architecture.layers[0], **sizes),) * depth
        terms = [tokens.PairTokenizer(tiny_gpt2)(AGAINST_HOOKS["decoder"][0])] * pairs
        return ranking.resolve("auto", dataclasses.replace(tiny_gpt2.architecture, layers=layers), terms)

    assert [method(12, 768, 160), method(12, 768, 5000), method(32, 4096, 1)] == ["exact", "estimate", "estimate"]
