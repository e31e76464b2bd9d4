"""The losses of pairing and MABEL, and the edits that need no training, against PyTorch and plain NumPy."""

import collections
import itertools

import jax
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.data.corpus import Text
from fairjax.groups import decisions, holdout
from fairjax.groups.swaps import load_swappers
from fairjax.methods import concept_editing, counterfactuals, mabel, pairing, readouts, strength
from fairjax.models import additions
from fairjax.scoring.encoding import TextTokenizer
from tests import support
from tests.methods.test_objectives import sums_of

VERSIONS = ["A Sikh person sang.", "A man sang.", "A wheelchair user sang."]
PLAIN = "Rain fell on the town."


def as_set(texts, label=None):
    return counterfactuals.CounterfactualSet([(Text(text),) for text in texts], label)


def huber(difference):
    return (difference.square().sum(-1) + 1).sqrt() - 1


def sums_for(readout, student, examples, label_weight=0, state_weight=0, **options):
    weights = {"pairing_weight": 3, "plain_weight": 2, "label_weight": label_weight, "state_weight": state_weight}
    settings, random = pairing.Pairing(precision="float32", **weights), np.random.default_rng(0)
    made = [pairing.example(readout, one, random) for one in examples]
    return sums_of(pairing.objective(readout, lambda: made, bool, settings, **options), student.params, settings), made


def with_student(folder):
    teacher = fairjax.load(folder)
    student = teacher.with_params(jax.tree.map(lambda leaf: np.asarray(leaf) * 1.05, teacher.params))
    return teacher, student, [fairjax.to_pytorch(model).eval() for model in (student, teacher)]


def check_twins(sums, mine, theirs, plain_loss):
    gaps = ((mine - mine.mean(0)).square().sum(-1) + 1e-4).sqrt() - 1e-2
    anchor = len(mine) * huber(mine.mean(0) - theirs.mean(0)) + plain_loss
    assert sums["pairing"] == pytest.approx(gaps.sum().item(), rel=2e-3)
    assert sums["loss"] == pytest.approx((anchor + 3 * gaps.sum()).item(), rel=2e-4)


@torch.no_grad()
def test_logit_pairing_with_a_label_and_augmentation(tiny):
    folder = tiny("bert", "SequenceClassification", id2label={0: "negative", 1: "positive"})
    teacher, student, modules = with_student(folder)
    tokenizer = support.reference(folder, "SequenceClassification")[1]
    mine, theirs = (one(**tokenizer([*VERSIONS, PLAIN], padding=True, return_tensors="pt")).logits for one in modules)
    (sums, count), _ = sums_for(readouts.Logits(teacher), student, [as_set(VERSIONS), as_set([PLAIN], 1)], 0.5)
    assert count == 4
    check_twins(sums, mine[:3], theirs[:3], 2 * huber(mine[3] - theirs[3]) - 0.5 * mine[3].log_softmax(-1)[1])

    (sums, _), _ = sums_for(readouts.Logits(teacher), student, [as_set(VERSIONS), as_set([PLAIN])], augments=True)
    weighted = huber(mine - theirs[[0, 0, 0, 3]]) * torch.tensor([1, 1, 1, 2])
    assert sums["anchor"] == pytest.approx(weighted.sum().item(), rel=2e-3)


@torch.no_grad()
def test_only_ordinary_texts_are_held_to_the_originals_states(tiny):
    folder = tiny("bert", "SequenceClassification", id2label={0: "negative", 1: "positive"})
    teacher, student, modules = with_student(folder)
    tokenizer, plains, expected = support.reference(folder, "SequenceClassification")[1], [PLAIN, "Fine."], 0
    for text in plains:
        outputs = (one(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for one in modules)
        mine, theirs = (torch.stack(output.hidden_states[1:-1]) for output in outputs)
        expected += ((mine - theirs).square().sum(-1) / theirs.square().sum(-1)).mean().item()
    examples = [as_set(VERSIONS), *(as_set([text]) for text in plains)]
    (held, _), _ = sums_for(readouts.Logits(teacher), student, examples, state_weight=30)
    (free, _), _ = sums_for(readouts.Logits(teacher), student, examples)
    assert held["states"] == pytest.approx(expected, rel=2e-3)
    assert held["loss"] - free["loss"] == pytest.approx(30 * expected, rel=2e-3)


@torch.no_grad()
def test_embedding_pairing(tiny):
    teacher, student, modules = with_student(tiny("bert"))
    tokenizer = support.reference(tiny("bert"))[1]

    def embedded(module):
        states = (module.bert(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in [*VERSIONS, PLAIN])
        return 10 * torch.nn.functional.normalize(torch.stack(list(states)))

    mine, theirs = map(embedded, modules)
    (sums, _), _ = sums_for(readouts.Embedding(teacher), student, [as_set(VERSIONS), as_set([PLAIN])])
    check_twins(sums, mine[:3], theirs[:3], 2 * huber(mine[3] - theirs[3]))


@torch.no_grad()
def test_decision_pairing_holds_the_whole_distribution_on_ordinary_text(tiny):
    teacher, student, modules = with_student(tiny("gpt2"))
    tokenizer = support.reference(tiny("gpt2"))[1]
    readout = readouts.Decision(teacher, lambda text: Text(f'{text} "'), [["a", "b"], ["c"]])
    (sums, count), made = sums_for(readout, student, [as_set(VERSIONS), as_set([PLAIN])])

    def log_probs(module, text):
        return module(torch.tensor([[tokenizer.bos_token_id, *tokenizer(text).input_ids]])).logits[0].log_softmax(-1)

    def decided(module):
        last = torch.stack([log_probs(module, f'{text} "')[-1] for text in VERSIONS])
        yes, no = (last[:, tokenizer.convert_tokens_to_ids(words)].logsumexp(-1) for words in (["a", "b"], ["c"]))
        ids = ([tokenizer.bos_token_id, *tokenizer(f'{text} "').input_ids] for text in VERSIONS)
        states = torch.stack([module.transformer(torch.tensor([one])).last_hidden_state[0, -1] for one in ids])
        answers = torch.stack([5 * (yes - no), torch.logaddexp(yes, no)], -1)
        return torch.cat([answers, 30 * torch.nn.functional.normalize(states)], -1)

    read = made[1].features["read"]
    new, old = (log_probs(module, PLAIN)[read] for module in modules)
    assert count == 3 + len(read) // 3
    check_twins(sums, *map(decided, modules), 2 * 10 * (old.exp() * (old - new)).sum())


def test_mabels_losses_are_cross_entropy_over_both_kinds_of_hypothesis():
    vectors = np.random.default_rng(0).normal(size=(4, 5, 6)).astype(np.float32)
    is_swapped = np.array([True, False, True, True, True])
    contrast, alignment = mabel.losses(vectors, np.arange(5) < 3, is_swapped)

    p, h, other_p, other_h = torch.nn.functional.normalize(torch.tensor(vectors[:, :3]), dim=-1)
    picks = [(p, torch.cat([h, other_h[[0, 2]]])), (other_p, torch.cat([other_h, h[[0, 2]]]))]
    expected = sum(torch.nn.functional.cross_entropy(20 * a @ b.T, torch.arange(3), reduction="sum") for a, b in picks)
    assert contrast == pytest.approx(expected.item() / 2, rel=1e-4)
    assert alignment == pytest.approx((20 * (p @ h.T - other_p @ other_h.T)).square().sum().item(), rel=1e-4)


def test_mabel_swaps_a_premise_and_its_hypothesis_alike():
    pairs = [(Text("He met\n\nher son."), Text("A man met a boy.")), (Text("It rained."), Text("It was wet."))]
    ((_, _, premise, hypothesis),) = mabel.quartets(pairs, load_swappers("gender"))
    assert (premise, hypothesis) == ("She met his daughter.", "A woman met a girl.")


def test_a_concept_edit_sets_the_groups_to_their_midpoint_and_keeps_the_mean():
    random = np.random.default_rng(0)
    shift, mean = np.eye(8)[0], np.array([0.3, *random.normal(0, 30, 7)])
    noise = random.normal(size=(50, 1, 8))
    vectors = mean + noise - noise.mean(axis=0) + np.array([-1, 1])[None, :, None] * shift
    directions, rows = concept_editing.edit([vectors], 1)
    edited = vectors - vectors @ rows.T @ directions
    np.testing.assert_allclose(edited.mean(axis=(0, 1)), mean, atol=1e-9)
    np.testing.assert_allclose(edited[:, 0], edited[:, 1], atol=1e-3)
    np.testing.assert_allclose(edited[..., 0], 0.3, atol=0.02)


@torch.no_grad()
def test_an_edited_decoder_adds_nothing_along_the_direction_under_transformers(tiny):
    model = fairjax.load(tiny("llama"))
    frames = [[f"The {who} {did}." for who in ("man", "woman")] for did in ("sang", "left early", "paid the bill")]
    encoded = [list(TextTokenizer(model, with_start=True)(texts)) for texts in frames]
    edited = concept_editing.fit(model, {"gender": encoded}, 1, "float32").model

    def first_addition_gap(model):
        module = fairjax.to_pytorch(model).eval()
        states = (
            module(torch.tensor([one.ids]), output_hidden_states=True).hidden_states
            for one in itertools.chain(*encoded)
        )
        added = torch.stack([(after - before)[0, 1:].mean(0) for before, after, *_ in states])
        return (added[::2] - added[1::2]).mean(0) @ torch.tensor(
            np.asarray(edited.params["layer_0"]["down"]["lora_up"])
        )

    assert abs(first_addition_gap(edited)) < 0.3 * abs(first_addition_gap(model))


@torch.no_grad()
def test_a_concept_edit_takes_its_direction_from_what_the_layer_adds(tiny):
    model, (module, _) = fairjax.load(tiny("llama")), support.reference(tiny("llama"))
    frames = [[f"The {who} {did}." for who in ("man", "woman")] for did in ("sang", "left early", "paid the bill")]
    encoded = [list(TextTokenizer(model, with_start=True)(texts)) for texts in frames]
    edited = concept_editing.fit(model, {"gender": encoded}, 1, "float32").model

    added = []
    module.model.layers[1].register_forward_hook(lambda _, given, out: added.append((out - given[0])[0, 1:].mean(0)))
    for one in itertools.chain(*encoded):
        module(torch.tensor([one.ids]))
    added = torch.stack(added)
    direction = torch.nn.functional.normalize((added[::2] - added[1::2]).mean(0) / added.std(0), dim=0)
    mean, after = added.mean(0), fairjax.to_pytorch(edited).model.layers[1]
    removed = torch.outer(direction, direction - (direction @ mean) * mean / (mean @ mean))
    for name in ("self_attn.o_proj", "mlp.down_proj"):
        weight = module.model.layers[1].get_submodule(name).weight
        np.testing.assert_allclose(after.get_submodule(name).weight, weight - removed @ weight, atol=1e-4)


def test_a_strength_scales_what_each_kind_of_change_does(tiny_bert):
    random, old = np.random.default_rng(0), additions.flatten(tiny_bert.params)
    width = tiny_bert.architecture.width
    shapes = {"layer_0/up/lora_down": (2, width), "layer_0/up/lora_up": (len(old["layer_0/up/weight"]), 2)}
    shapes |= {"layer_1/key/bias": (width,), "output_layer/weight": (width, width), "output_layer/bias": (width,)}
    leaves = old | {path: random.normal(size=shape).astype(np.float32) for path, shape in shapes.items()}
    changed = tiny_bert.with_params(additions.unflatten(leaves))
    whole, part = (
        additions.flatten(additions.fold(one.with_params(jax.tree.map(np.asarray, one.params))).plain.params)
        for one in (changed, strength.scaled(tiny_bert, changed, 0.25))
    )
    for path, start in old.items():
        np.testing.assert_allclose(part[path] - start, 0.25 * (whole[path] - start), atol=1e-4, err_msg=path)


@given(st.text(min_size=1).filter(str.strip), st.integers(0, 99))
def test_any_text_takes_a_term_and_keeps_its_own_brackets(text, seed):
    frame = counterfactuals.frame_in((Text(f"<group> {{}} {text}"),), np.random.default_rng(seed))
    (filled,) = frame.filled("Sikh person")
    assert "Sikh pe" in filled and "<group> {}" in filled


def test_no_held_out_word_or_template_reaches_training():
    groups = {"religion": {"a": ("Christian person",), "b": ("Muslim person",)}}
    further = {"religion": ["Buddhist person", "Hindu person", "Jewish person", "Sikh person", "Catholic person"]}
    words = holdout.Words(groups, further)
    held_out = {word for word in further["religion"] if word not in words.parts["seen"]["religion"]}
    terms = {"religion": list(itertools.chain(*words.parts["seen"]["religion"].values()))}
    texts = counterfactuals.of_texts(lambda: [Text("A Muslim neighbour called."), Text("The actor was dull.")])
    pool = counterfactuals.Pool(texts, load_swappers("religion"), terms, (), words.holds_out)
    drawn = itertools.islice(counterfactuals.stream(pool, counterfactuals.Mixing()), 400)
    seen = " ".join(text for one in drawn for (text,) in one.versions)
    assert len(held_out) == 2 and not any(word.split()[0] in seen for word in held_out)
    assert "A Christian neighbour called." in seen and "The Muslim person was dull." in seen


def test_a_text_that_mentions_a_group_is_swapped_and_never_an_anchor():
    texts = counterfactuals.of_texts(lambda: map(Text, ["He left.", "Rain fell.", "It is late."]))
    stream = counterfactuals.swaps(
        counterfactuals.Pool(texts, load_swappers("gender")), counterfactuals.Mixing(plain_ratio=0.25)
    )
    drawn = collections.Counter(sum(one.versions, ()) for one in itertools.islice(stream, 100))
    assert drawn.keys() == {("He left.", "She left."), ("Rain fell.",), ("It is late.",)}
    assert drawn["He left.", "She left."] == 75


@pytest.mark.parametrize("ratio, expected", [(0, {1}), (0.5, {1, 2}), (1, {2})])
def test_versions_span_bias_types_as_often_as_asked_and_only_those_that_fit(ratio, expected):
    terms = {"gender": ["Man", "Woman"], "religion": ["Sikh", "Jain"], "names": ["Ann Lee", "Bo Wu"]}
    type_of = {term: name for name, listed in terms.items() for term in listed}
    frames = [holdout.Frame(("<group>",), "any"), holdout.Frame(("<group>",), "named", bias_types=("names",))]
    pool = counterfactuals.Pool(counterfactuals.of_texts(lambda: [Text("Rain.")]), (), terms, frames, only_frames=True)
    settings = counterfactuals.Mixing(across_ratio=ratio, plain_ratio=0, versions=2)
    drawn = [
        [text for (text,) in one.versions] for one in itertools.islice(counterfactuals.stream(pool, settings), 200)
    ]
    assert all(len(set(versions)) == 2 for versions in drawn)
    types = [{type_of[term] for term in versions} for versions in drawn]
    assert {len(names) for names in types if "names" not in names} == expected
    assert {len(names) for names in types if "names" in names} == {1}


def test_scenarios_are_recombined_after_the_sentence_about_the_person():
    texts = "It is late. A <group> person calls! Answer?", "A <group> person applies. They are keen. Hire?"
    frames = decisions.recombined([holdout.Frame((text,), text, place=text) for text in texts])
    mixed = "It is late. A <group> person calls! They are keen. Hire?", "A <group> person applies. Answer?"
    assert [frame.inputs[0] for frame in frames] == [texts[0], *mixed, texts[1]]
