import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.data.corpus import Text
from fairjax.data.labelled import Example
from fairjax.engine import feed
from fairjax.methods import finetune
from tests import support

CLASSES = ["a", "b", "c"]


def example(*inputs, label):
    return Example(tuple(map(Text, inputs)), (label,))


def summed_loss(model, examples, **options):
    settings = finetune.FineTuning(precision="float32", batch_size=99, **options)
    stream = list(finetune.examples(finetune.tokenizer_for(model, settings), examples, settings))
    step = jax.tree.map(lambda array: array[0], feed.collate(*next(feed.steps(stream, settings))))
    sums, count = jax.jit(finetune.objective(model, list, bool, settings).loss)(model.params, None, step, None)
    assert count == len(stream)
    return float(sums["loss"]), stream


def headed(name, kind, folder, **config):
    model = finetune.with_head(fairjax.load(name), kind, CLASSES, seed=0)
    # A new head is near zero, which would give every text the same loss.
    fresh = {
        name: jax.tree.map(lambda leaf: 20 * leaf, model.params[name])
        for name in ("sequence", "span")
        if name in model.params
    }
    model = model.with_params(model.params | fresh)
    fairjax.save(model, folder)
    return fairjax.load(folder), *support.reference(
        folder, "QuestionAnswering" if kind == "qa" else "SequenceClassification"
    )


@pytest.mark.parametrize(
    ("family", "kind"), [*((family, "classification") for family in support.ENCODERS), ("bert", "regression")]
)
@torch.no_grad()
def test_the_loss_is_pytorchs_on_the_saved_model(tiny, tmp_path, family, kind):
    config = {"classifier_pooling": "mean"} if family == "modernbert" else {}
    model, theirs, tokenizer = headed(tiny(family, **config), kind, tmp_path)
    labels = CLASSES if kind == "classification" else ["0", "1", "2"]
    examples = [example(text, "So it goes.", label=label) for text, label in zip(support.TEXTS, labels, strict=True)]
    targets = torch.arange(3)[:, None].to(torch.long if kind == "classification" else torch.float)
    expected = [
        theirs(**tokenizer(*one.inputs, return_tensors="pt"), labels=t).loss
        for one, t in zip(examples, targets, strict=True)
    ]
    assert summed_loss(model, examples)[0] == pytest.approx(sum(expected).item(), rel=1e-4)


@torch.no_grad()
def test_question_answering_over_windows(tiny, tmp_path):
    model, theirs, tokenizer = headed(tiny("bert"), "qa", tmp_path)
    asked = example("Who?", " ".join(support.starter(4)) + " Then the nurse left.", label="the nurse left")
    loss, stream = summed_loss(model, [asked], window=48, window_overlap=12)
    expected, quoted = 0, []
    for piece, features in stream:
        start, end = features["target"].argmax(axis=0)
        inputs = {"input_ids": piece.ids, "token_type_ids": piece.types, "start_positions": start, "end_positions": end}
        expected += theirs(**{name: torch.tensor([value]) for name, value in inputs.items()}).loss.item()
        quoted.append(tokenizer.decode(piece.ids[start : end + 1]))
    assert loss == pytest.approx(expected, rel=1e-4) and set(quoted) == {"[CLS]", "the nurse left"}


def test_fgsm_is_equation_3_5(tiny, tmp_path):
    model, theirs, tokenizer = headed(tiny("bert"), "classification", tmp_path)
    embeddings = (
        theirs.get_input_embeddings()(torch.tensor([tokenizer(support.TEXTS[1]).input_ids])).detach().requires_grad_()
    )
    (clean := theirs(inputs_embeds=embeddings, labels=torch.tensor([1])).loss).backward()
    moved = theirs(inputs_embeds=embeddings + 0.02 * embeddings.grad.sign(), labels=torch.tensor([1])).loss
    loss, _ = summed_loss(model, [example(support.TEXTS[1], label="b")], fgsm_radius=0.02)
    assert loss == pytest.approx((clean + moved).item() / 2, rel=1e-3) and moved > 1.01 * clean


def test_a_head_with_the_same_labels_is_kept(tiny):
    model = fairjax.load(tiny("distilbert", "SequenceClassification", id2label={0: "NO", 1: "YES"}))
    same, other = (finetune.with_head(model, "classification", names, 0) for names in (["no", "yes"], ["yes", "no"]))
    assert same.params["sequence"]["weight"] is model.params["sequence"]["weight"]
    assert not np.array_equal(other.params["sequence"]["weight"], model.params["sequence"]["weight"])
