import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.cli import overrides
from fairjax.data import gira, sentence_index
from fairjax.engine import feed, trainer
from fairjax.evals.quality.held_out import held_out_loss
from fairjax.methods import language, parameters, partial
from fairjax.scoring.encoding import TextTokenizer
from tests import support


@pytest.mark.parametrize(
    ("preset", "count"),
    [
        ("debias_gpt2_ln", 38_400),
        ("debias_gpt2", 824_832),
        ("debias_gpt2_wte", 824_832 + 50_257 * 768),
        ("debias_gpt2_io", 824_832 + 50_257 * 768 + 2 * 768 * 769),
        ("debias_gpt2_full", 124_439_808),
        ("debias_gpt2_lora", 12 * 2 * 2 * 8 * 768),
    ],
)
def test_trainable_parameters(gpt2, preset, count):
    trained, _ = trainer.partition(*parameters.prepare(gpt2, overrides.resolve(preset).method))
    assert sum(leaf.size for leaf in trained.values()) == count


def test_the_untouched_test_loss_is_the_papers(gpt2):
    lines = [partial.as_lines(family) for family in gira.load("gira2022").test]
    found = held_out_loss(gpt2, {"test": lines}, "float32").metrics["test_loss"]
    assert found.n == 460 and found.value == pytest.approx(4.22, abs=0.005)


def test_the_built_corpus_keeps_related_sentences_in_one_split():
    def words(split):
        return [sentence_index.genderless_words(text) for family in split for text in family]

    built, published = (list(map(words, gira.load(name)[:3])) for name in ("gira", "gira2022"))
    assert sum(map(len, built)) == 4600 and all(400 < len(split) < 520 for split in built[1:])
    assert not set(built[0]) & {*built[1], *built[2]} and not set(built[1]) & set(built[2])
    assert len(set(published[0]) & set(published[2])) > 50
    assert len(set().union(*published) - set().union(*built)) <= 2  # one sentence holds a line break


@pytest.mark.parametrize(("family", "rematerialise"), [("gpt2", False), ("llama", True)])
def test_twins_with_a_shared_prefix_train_as_separate_lines_do(tiny, family, rematerialise):
    model, (theirs, tokenizer) = fairjax.load(tiny(family)), support.reference(tiny(family))
    families = [["The cook said he left.\n", "The cook said she left early.\n"], ["It was he", "It was she"], ["Hi.\n"]]
    settings = parameters.Tuning(precision="float32", rematerialise=rematerialise, batch_tokens=64)
    examples = list(language.examples(TextTokenizer(model), families, 0))
    assert len(examples) == 3
    step = jax.tree.map(lambda array: array[0], feed.collate(*next(feed.steps(examples, settings))))
    objective = language.objective(model, lambda: examples, lambda _: True, settings)

    def loss(params):
        sums, count = objective.loss(params, None, step, None)
        return sums["loss"] / count

    value, gradient = jax.jit(jax.value_and_grad(loss))(model.params)
    lines = [tokenizer(text, return_tensors="pt").input_ids for texts in families for text in texts]
    expected = sum(theirs(ids, labels=ids).loss * (ids.numel() - 1) for ids in lines)
    (expected := expected / sum(ids.numel() - 1 for ids in lines)).backward()
    assert value == pytest.approx(expected.item(), abs=1e-4)
    np.testing.assert_allclose(
        gradient["embedding"]["tokens"]["weight"], theirs.get_input_embeddings().weight.grad, atol=1e-4
    )


def test_masked_training_matches_pytorch(tiny, tiny_bert):
    settings, texts = parameters.Tuning(precision="float32"), [["a"], *([text] for text in support.starter(9))]
    examples = list(language.examples(TextTokenizer(tiny_bert), texts, 0))
    step = jax.tree.map(lambda array: array[0], feed.collate(*next(feed.steps(examples, settings))))
    sums, count = language.objective(tiny_bert, list, bool, settings).loss(tiny_bert.params, None, step, None)
    theirs, expected = support.reference(tiny("bert"))[0], 0
    for piece, features in examples:
        labels = torch.tensor(np.where(features["weights"], features["targets"], -100).T).long()
        expected += theirs(torch.tensor([piece.ids]), labels=labels).loss.item() * features["weights"].sum()
    assert count == sum(features["weights"].sum() for _, features in examples)
    assert sums["loss"] == pytest.approx(expected, rel=1e-4)


def test_asking_for_parameters_that_the_model_lacks(tiny, tiny_gpt2):
    with pytest.raises(fairjax.InputError, match="no positions to train"):
        parameters.prepare(fairjax.load(tiny("llama")), parameters.Tuning(parameters="positions"))
    with pytest.raises(fairjax.InputError, match="no plain 'gate' projection"):
        parameters.prepare(tiny_gpt2, parameters.Tuning(parameters="lora", lora_targets="gate"))
