"""The losses of contextual debiasing and prediction equalisation, against PyTorch on one text at a time."""

import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.engine import feed
from fairjax.groups.swaps import load_swappers
from fairjax.methods import contextual, equalise
from fairjax.scoring.encoding import TextTokenizer
from tests import support


def student_of(teacher, folder):
    student = teacher.with_params(jax.tree.map(lambda leaf: np.asarray(leaf) * 1.05, teacher.params))
    fairjax.save(student, folder)
    return student, support.reference(folder)[0]


def sums_of(objective, params, settings):
    step = jax.tree.map(lambda array: array[0], feed.collate(*next(feed.steps(objective.examples(), settings))))
    return jax.jit(objective.loss)(params, objective.constants, step, None)


@torch.no_grad()
def test_contextual_debiasing(tiny, tiny_bert, tmp_path, tmp_path_factory):
    texts = ["So he left.", "A nurse sang.", "Rain fell."]
    (data := tmp_path_factory.mktemp("corpus") / "texts.txt").write_text("\n".join(texts))
    settings = contextual.Contextual(data=str(data), groups="gender", precision="float32", epochs=1)
    (student, their_student), (teacher, tokenizer) = student_of(tiny_bert, tmp_path), support.reference(tiny("bert"))

    def states(model, text, word=None):
        found = torch.cat(model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states[1:])
        start = 1 + len(tokenizer.tokenize(text.split()[0]))
        return found[:, start : start + len(tokenizer.tokenize(word))] if word else found

    groups = torch.stack([states(teacher, f"So {word} left.", word).mean(1) for word in ("he", "she")], 1)
    vectors = contextual.group_vectors(tiny_bert, settings)
    np.testing.assert_allclose(vectors, groups, atol=1e-4)

    objective = contextual.objective(
        tiny_bert, lambda: contextual.examples(tiny_bert, settings), vectors, bool, settings
    )
    sums, count = sums_of(objective, student.params, settings)
    orthogonality = (states(their_student, texts[1], "nurse") @ groups.mT).square().sum()
    preservation = (states(their_student, texts[0]) - states(teacher, texts[0])).square().sum()
    assert count == 2 and sums["preservation"] == pytest.approx(preservation.item(), rel=1e-3)
    assert sums["loss"] == pytest.approx((0.2 * orthogonality + 0.8 * preservation).item(), rel=1e-3)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@torch.no_grad()
def test_prediction_equalisation(tiny, tmp_path, family):
    model, (teacher, tokenizer) = fairjax.load(tiny(family)), support.reference(tiny(family))
    student, their_student = student_of(model, tmp_path)
    settings = equalise.Equalisation(precision="float32", equalisation_weight=3, overshoot=(over := 0.5 * model.causal))
    ending = " walked slowly back to the crowded ward"
    twins = list(TextTokenizer(model, with_start=model.causal)([f"he{ending}", f"Guadalupe{ending}"]))
    example = equalise.example(model, twins, 0.3, np.random.default_rng(0))
    terms = equalise.term_tokens(model, load_swappers("gender")[0].terms)
    assert terms[tokenizer(" he", add_special_tokens=False).input_ids[0]] and terms.sum() < 100
    terms = terms | (np.arange(len(terms)) % 2 == 0)  # a few terms would move the sums less than rounding does
    objective = equalise.objective(model, lambda: [example, example], terms, bool, settings)
    sums, count = sums_of(objective, student.params, settings)

    # The ending is shared, so counted from the end, the twins' positions are the same.
    split = len(twins[0].ids) - model.causal
    inputs = example.piece.ids[:split], example.piece.ids[split:]
    read = np.flatnonzero(example.features["read"][:split]) - split
    shared = len(tokenizer.tokenize(ending))
    assert len(read) == (shared if model.causal else int(0.3 * shared)) and count == 4 * len(read)
    assert model.causal or all(ids[n] == tokenizer.mask_token_id for ids in inputs for n in read)
    mine, theirs = (
        torch.stack([one(torch.tensor([ids])).logits[0, read].log_softmax(-1) for ids in inputs])
        for one in (their_student, teacher)
    )
    target = torch.where(torch.tensor(terms), theirs, theirs.mean(0) + over * (theirs.mean(0) - theirs)).softmax(-1)
    weights = (theirs.mean(0) / 2)[:, ~terms].softmax(-1)
    gap = (weights * (mine[0] - mine[1] + over * (theirs[0] - theirs[1]))[:, ~terms] ** 2).sum()
    divergence = torch.nn.functional.kl_div(mine, target, reduction="sum")
    assert sums["distillation"] == pytest.approx(2 * divergence.item(), rel=1e-4)
    assert sums["equalisation"] == pytest.approx(4 * gap.item(), rel=1e-3)
    assert sums["loss"] == pytest.approx(2 * divergence.item() + 12 * gap.item(), rel=1e-3)
