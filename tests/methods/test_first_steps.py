"""What a job hands to the trainer, from its texts to its weighted loss, against PyTorch on texts written out here."""

import jax
import numpy as np
import pytest
import torch
from torch.nn import functional

from fairjax.cli import overrides
from fairjax.data.corpus import Text
from fairjax.data.gira import Splits
from fairjax.engine import feed, trainer
from fairjax.methods import language, partial
from fairjax.scoring.encoding import TextTokenizer
from tests import support

ONE_PASS = {"epochs": 1, "shuffle": False, "batch_size": 9, "precision": "float32"}
PAIRS = [
    ("He left his home.", "A man left."),
    ("She found a job at last.", "It is work."),
    ("My son ran.", "A boy ran."),
]
SWAPPED = [
    ("She left her home.", "A woman left."),
    ("He found a job at last.", "It is work."),
    ("My daughter ran.", "A girl ran."),
]


@pytest.fixture
def first_step(monkeypatch):
    """first_step(fit) -> the parameters that `fit` would train, its examples, and its mean losses as a function."""

    def run(fit):
        given = []
        monkeypatch.setattr(trainer, "train", lambda *taken: given.extend(taken) or trainer.Trained(taken[0], [], 0))
        fit()
        params, objective, settings, _ = given
        examples = list(objective.examples())
        (rows,) = feed.steps(examples, settings)
        step = jax.tree.map(lambda array: array[0], feed.collate(*rows))

        def means(params):
            sums, count = objective.loss(params, objective.constants, step, None)
            return {name: total / count for name, total in sums.items()}

        return params, examples, means

    return run


@torch.no_grad()
def causal_loss(folder, lines):
    module, tokenizer = support.reference(folder)
    return -np.concatenate([support.causal_log_probs(module, tokenizer(line).input_ids) for line in lines]).mean()


@pytest.mark.parametrize(("swap", "other"), [(True, "She left her home."), (False, "He left his home.")])
def test_cda_learns_a_text_that_mentions_a_group_and_its_swap(first_step, tiny, tiny_gpt2, tmp_path, swap, other):
    (tmp_path / "texts.txt").write_text("He left his home.\nRain fell.\n")
    job = overrides.resolve("cda").replace(data=str(tmp_path / "texts.txt"), **ONE_PASS)
    params, _, means = first_step(lambda: (job.method if swap else job.method.control()).fit(tiny_gpt2, None))
    expected = causal_loss(tiny("gpt2"), [f"<|endoftext|>{text}" for text in ("He left his home.", other)])
    assert jax.jit(means)(params)["loss"] == pytest.approx(expected, rel=1e-5)


def test_partial_fine_tuning_learns_both_texts_to_the_end_of_the_line(first_step, tiny, tiny_gpt2, monkeypatch):
    family = Text("The cook said he left."), Text("The cook said she left.")
    monkeypatch.setattr(partial.Partial, "splits", lambda _: Splits([family], [], [], {}))
    params, _, means = first_step(lambda: partial.Partial(**ONE_PASS).fit(tiny_gpt2))
    expected = causal_loss(tiny("gpt2"), [f"{text}\n" for text in family])
    assert jax.jit(means)(params)["loss"] == pytest.approx(expected, rel=1e-5)


def test_masked_training_corrupts_both_twins_as_bert_did(tiny_bert):
    twins, encoder = [" ".join([word] * 100) for word in ("he", "she")], TextTokenizer(tiny_bert)
    examples = list(language.examples(encoder, [twins] * 50, 0))
    originals = np.array([tokens.ids for tokens in encoder(twins)] * 50)
    ids = np.array([piece.ids for piece, _ in examples])
    targets, weights = (np.array([features[name][:, 0] for _, features in examples]) for name in ("targets", "weights"))
    chosen = weights == 1
    assert (targets == originals).all() and (ids == originals)[~chosen].all() and (chosen.sum(axis=1) == 15).all()
    assert np.mean(ids[chosen] == tiny_bert.tokenizer.backend.token_to_id("[MASK]")) == pytest.approx(0.8, abs=0.03)
    assert np.mean((ids == originals)[chosen]) == pytest.approx(0.1, abs=0.03)


def mabel_in_pytorch(module, tokenizer, head, others, examples):
    """He et al.'s three losses. As in their code, alignment compares each premise with every hypothesis."""
    (premises, hypotheses), (other_premises, other_hypotheses) = (
        [
            module.bert(**tokenizer(list(texts), padding=True, return_tensors="pt")).last_hidden_state[:, 0]
            for texts in zip(*pairs, strict=True)
        ]
        for pairs in (PAIRS, others)
    )

    def similar(first, second):
        return torch.cosine_similarity((first @ head.T).tanh()[:, None], (second @ head.T).tanh()[None], -1) / 0.05

    changed = [pair[1] != other[1] for pair, other in zip(PAIRS, others, strict=True)]
    choices = [
        similar(premises, torch.cat([hypotheses, other_hypotheses[changed]])),
        similar(other_premises, torch.cat([other_hypotheses, hypotheses[changed]])),
    ]
    logits, targets = [], []
    for (piece, features), pair, other in zip(examples, PAIRS, others, strict=True):
        encoded = tokenizer([*pair, *other]).input_ids
        copy = slice(sum(map(len, encoded)), None)  # the corrupted copy of one text follows the four
        assert features["targets"][copy].tolist() in encoded
        chosen = features["weights"][copy] == 1
        logits.append(module(torch.tensor([piece.ids[copy]])).logits[0, chosen])
        targets += features["targets"][copy][chosen].tolist()
    return {
        "contrast": functional.cross_entropy(torch.cat(choices), torch.arange(3).repeat(2)),
        "alignment": (similar(premises, hypotheses) - similar(other_premises, other_hypotheses)).square().sum(1).mean(),
        "mlm": functional.cross_entropy(torch.cat(logits), torch.tensor(targets)),
    }


@pytest.mark.parametrize("swap", [True, False])
def test_mabel_weighs_its_three_losses_on_entailments_and_their_swaps(first_step, tiny, tiny_bert, tmp_path, swap):
    rows = [
        *(f"{a},{b},entailment" for a, b in PAIRS),
        "He sat.,He ran.,contradiction",
        "It rains.,It is wet.,entailment",
    ]
    (tmp_path / "pairs.csv").write_text("\n".join(["premise,hypothesis,label", *rows]))
    # A random model gives all texts nearly one vector, so the usual weight would hide the alignment in the sum.
    job = overrides.resolve("mabel").replace(data=str(tmp_path / "pairs.csv"), alignment_weight=5, **ONE_PASS)
    params, examples, means = first_step(lambda: (job.method if swap else job.method.control()).fit(tiny_bert, None))
    gradient, found = jax.jit(jax.grad(lambda params: ((each := means(params))["loss"], each), has_aux=True))(params)

    module, tokenizer = support.reference(tiny("bert"))
    head = torch.tensor(np.asarray(params["mabel_head"]["weight"]))
    parts = mabel_in_pytorch(module, tokenizer, head, SWAPPED if swap else PAIRS, examples)
    (loss := parts["contrast"] + 5 * parts["alignment"] + 0.1 * parts["mlm"]).backward()
    expected = {name: value.item() for name, value in (parts | {"loss": loss}).items()}
    assert jax.tree.map(float, found) == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert (expected["alignment"] > 0.01) == swap
    theirs = module.get_input_embeddings().weight.grad
    np.testing.assert_allclose(gradient["embedding"]["tokens"]["weight"], theirs, atol=1e-3 * theirs.abs().max())
