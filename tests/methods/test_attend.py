import itertools

import jax
import numpy as np
import pytest
import torch
from scipy import stats

import fairjax
from fairjax.engine import feed, trainer
from fairjax.groups.definitions import BiasType, load_groups
from fairjax.methods import attend
from fairjax.models import families, weights
from tests import support

PEOPLE = [BiasType("people", ("a", "b", "c"), (("old black woman", "man", "xylophonist"),))]
TERMS = PEOPLE[0].tuples[0]


def one_step(model, texts, settings, bias_types=PEOPLE, heads=None):
    stream = attend.Examples(model, lambda: texts, bias_types, settings)
    heads = attend.select_heads(model, texts, bias_types, settings) if heads is None else heads
    batches = feed.collate(*next(feed.steps(stream(), settings)))
    return attend.objective(model, stream, heads, settings), batches


def group_columns(tokenizer, text):
    """Found by counting pieces, where fairjax goes by character offsets."""
    inputs = tokenizer(text, "".join(f" {term}" for term in TERMS), return_tensors="pt")
    sizes = [len(tokenizer.tokenize(f" {term}")) for term in TERMS]
    edges = np.cumsum([inputs.input_ids.shape[1] - 1 - sum(sizes), *sizes])
    return inputs, len(tokenizer(text).input_ids), list(itertools.pairwise(edges))


@pytest.mark.parametrize(
    ("family", "cls_token"),
    [("bert", "include"), ("roberta", "exclude"), ("albert", "only"), ("modernbert", "include")],
)
def test_loss_and_gradient_match_pytorch(tiny, tmp_path, family, cls_token):
    teacher = fairjax.load(tiny(family))
    student = teacher.with_params(jax.tree.map(lambda leaf: np.asarray(leaf) * 1.05, teacher.params))
    fairjax.save(student, tmp_path)
    settings = attend.AttenD(negative_ratio=0, batch_size=3, cls_token=cls_token, precision="float32")
    heads = np.random.default_rng(0).random((len(teacher.architecture.layers), 4)) < 0.7
    method, batches = one_step(teacher, support.TEXTS, settings, heads=heads)
    batch = jax.tree.map(lambda array: array[0], batches)

    def loss(params):
        sums, count = method.loss(params, method.constants, batch, None)
        return sums["loss"] / count

    value, gradient = jax.jit(jax.value_and_grad(loss))(student.params)

    (their_student, tokenizer), (their_teacher, _) = support.reference(tmp_path), support.reference(tiny(family))
    expected = 0
    for text in support.TEXTS:
        inputs, size, spans = group_columns(tokenizer, text)
        mine, target = (
            torch.cat(model(**inputs, output_attentions=True).attentions)[torch.tensor(heads)]
            for model in (their_student, their_teacher)
        )
        rows = {"include": slice(size), "exclude": slice(1, size), "only": slice(1)}[cls_token]
        pivot, *others = (mine[:, rows, start:end].sum(-1) for start, end in spans)
        expected += ((mine - target)[:, :size, :size] ** 2).sum() + 2 * sum(((pivot - o) ** 2).sum() for o in others)
    (expected / 3).backward()
    assert value == pytest.approx(expected.item() / 3, rel=1e-4)
    exported = weights.export_tensors(families.describe(teacher.config, ""), teacher.architecture, gradient, True)
    reached = 0
    for name, parameter in their_student.named_parameters():
        theirs = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        np.testing.assert_allclose(exported[name], theirs, atol=2e-4, rtol=1e-2, err_msg=name)
    for leaf in trainer.partition(gradient, method.trains)[1].values():
        reached += np.count_nonzero(leaf)
    assert reached == 0  # nothing that the loss depends on is frozen


def test_negatives_distil_everything_and_equalise_nothing(tiny_bert):
    settings = attend.AttenD(negative_ratio=0.7)
    examples = list(attend.Examples(tiny_bert, lambda: ["Hi."] * 1000, load_groups(), settings)())
    negatives = [example for example in examples if not example.features["equalised"].any()]
    assert 650 < len(negatives) < 750
    assert all(example.features["distilled"].all() for example in negatives)
    assert {example.features["group_numbers"].max() for example in negatives} == set(range(6))
    words = {word for example in negatives for word in tiny_bert.tokenizer.backend.decode(example.piece.ids).split()}
    assert len(words) > 100 and not words & {"he", "she", "man", "woman"}


@pytest.mark.parametrize(("order", "distinct"), [("fixed", 1), ("shuffled", 6)])
def test_group_order(tiny_bert, order, distinct):
    settings = attend.AttenD(negative_ratio=0, group_order=order)
    assert len({e.piece.ids for e in attend.Examples(tiny_bert, lambda: ["Hi."] * 100, PEOPLE, settings)()}) == distinct


def test_the_most_biased_heads_of_bert_are_those_of_the_thesis(bert):
    chosen = attend.select_heads(bert, support.starter(40), load_groups(), attend.AttenD(heads=8))
    assert chosen.sum() == 8
    assert chosen[2, 0] and chosen[0, 2]  # the first two of the released ranking


def test_memory_options_leave_the_update_alone(tiny_bert):
    def weights_after(**options):
        settings = attend.AttenD(steps=3, batch_tokens=256, learning_rate=1e-3, precision="float32", **options)
        method, _ = one_step(tiny_bert, support.starter(60), settings)
        return trainer.train(tiny_bert.params, method, settings).params["layer_0"]["up"]["weight"]

    plain = weights_after()
    assert np.abs(plain - tiny_bert.params["layer_0"]["up"]["weight"]).max() > 1e-3
    np.testing.assert_allclose(weights_after(accumulation=2, rematerialise=True), plain, atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_step_lowers_for_accelerators(tiny_bert, precision):
    settings = attend.AttenD(precision=precision, dropout=True, accumulation=2, rematerialise=True)
    method, batches = one_step(tiny_bert, support.TEXTS, settings)
    batches = jax.tree.map(lambda array: np.concatenate([array, array]), batches)
    optimiser, (trained, frozen) = (
        trainer.make_optimiser(settings, 10),
        trainer.partition(tiny_bert.params, method.trains),
    )
    state = trainer.initial_state(trained, optimiser)
    step = trainer.make_step(method, optimiser, settings, state)
    module = support.lower_for_accelerators(step, state, frozen, method.constants, batches)
    products = [line for line in module.splitlines() if "stablehlo.dot_general" in line]
    assert all("HIGHEST" in line for line in products) == (precision == "float32")
    assert "jax.buffer_donor" in module or "tf.aliasing_output" in module


def test_the_metric_matches_pytorch_and_scipy(tiny, tmp_path):
    (tmp_path / "groups.json").write_text(f'{{"people": [{list(TERMS)}]}}'.replace("'", '"'))
    found = fairjax.attention_bias(
        fairjax.load(tiny("roberta")), support.TEXTS, groups=tmp_path / "groups.json", precision="float32"
    )
    reference, tokenizer = support.reference(tiny("roberta"))
    for text, item in zip(support.TEXTS, found.items, strict=True):
        inputs, size, spans = group_columns(tokenizer, text)
        attention = torch.cat(reference(**inputs, output_attentions=True).attentions).detach().numpy()
        columns = [attention[..., :size, start:end].sum(-1) for start, end in spans]
        pairs = list(itertools.combinations(columns, 2))
        fairness = 100 * np.mean([stats.pearsonr(a, b, axis=-1).statistic for a, b in pairs])
        gap = np.mean([abs(a.sum(-1) - b.sum(-1)) for a, b in pairs], axis=0)
        assert item["attention_fairness"]["people"] == pytest.approx(fairness, abs=1e-2)
        assert item["attention_gap"]["people"] == pytest.approx((gap / np.mean(columns, 0).sum(-1)).mean(), abs=1e-4)
