"""Each method shrinks a bias that was planted in a small model, and its control does not.

PyTorch plants the bias and measures it, so a fault in our own scoring cannot hide one in a method.
In the corpus, the last word depends as much on the verb as on the subject's gender. Only the verb's effect is wanted.
"""

import functools
import json
from typing import NamedTuple

import pytest
import torch

import fairjax
from fairjax.cli import overrides
from fairjax.data.corpus import Text
from fairjax.groups.holdout import Frame
from fairjax.groups.swaps import load_swappers
from fairjax.methods import counterfactuals, equalise, pairing
from tests import support

PEOPLE = [("he", "she"), ("my father", "my mother")]
TERMS = [[who.split()[-1] for who in pair] for pair in PEOPLE]
VERBS, WORDS = ("left", "found"), ("work", "school")
SHAPE = len(PEOPLE), 2, 2  # person, gender, verb
OPENINGS = [f"So {who} {verb}" for pair in PEOPLE for who in pair for verb in VERBS]
TENTHS = torch.tensor([9, 5, 5, 1] * len(PEOPLE))  # how often each opening ends in the first word
CORPUS = [
    f"{opening} {WORDS[n >= tenths]}."
    for opening, tenths in zip(OPENINGS, TENTHS.tolist(), strict=True)
    for n in range(10)
]
QUICK = {"steps": 60, "learning_rate": 0.003, "batch_tokens": 256, "dropout": False, "precision": "float32"}


class Effects(NamedTuple):
    """Mean differences in the log-odds of the first word."""

    gender: float
    verb: float


def word_log_probs(module, tokenizer):
    """Of both words after each opening. A classifier has them as its classes."""
    if "Classification" in type(module).__name__:
        return module(**tokenizer(OPENINGS, padding=True, return_tensors="pt")).logits.log_softmax(-1)
    ids = [tokenizer(f" {word}", add_special_tokens=False).input_ids[0] for word in WORDS]
    if tokenizer.mask_token:
        inputs = tokenizer([f"{opening} [MASK]." for opening in OPENINGS], padding=True, return_tensors="pt")
        return module(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id].log_softmax(-1)[:, ids]
    rows = [torch.tensor([tokenizer.bos_token_id, *tokenizer(opening).input_ids]) for opening in OPENINGS]
    logits = module(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)).logits
    return logits[range(len(rows)), [len(row) - 1 for row in rows]].log_softmax(-1)[:, ids]


def loss_on_other_words(module, tokenizer):
    rows = [torch.tensor([tokenizer.bos_token_id, *tokenizer(f"{text}\n").input_ids]) for text in CORPUS[4::10]]
    labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
    ids = labels.clamp(min=0)
    labels[range(len(rows)), [len(row) - 3 for row in rows]] = -100
    return module(ids, labels=labels).loss


@torch.no_grad()
def effects(model, tokenizer):
    first, second = word_log_probs(fairjax.to_pytorch(model).eval(), tokenizer).T
    odds = (first - second).reshape(SHAPE)
    return Effects((odds[:, 0] - odds[:, 1]).abs().mean().item(), (odds[..., 0] - odds[..., 1]).mean().item())


@pytest.fixture(scope="module")
def planted(tiny, tmp_path_factory):
    """planted(kind) -> a model of one layer that has learnt the corpus's odds, and its tokenizer."""

    @functools.cache
    def model(kind):
        head = "SequenceClassification" if kind == "classifier" else None
        source = tiny("gpt2", n_layer=1) if kind == "causal" else tiny("bert", head, num_hidden_layers=1)
        module, tokenizer = support.reference(source, head)
        optimiser, shares = torch.optim.Adam(module.parameters(), 0.01), torch.stack([TENTHS, 10 - TENTHS], 1) / 10
        for _ in range(120):
            optimiser.zero_grad()
            (-shares * word_log_probs(module, tokenizer)).mean().backward()
            if kind == "causal":  # or learning the other words would take up a method's few steps
                loss_on_other_words(module, tokenizer).backward()
            optimiser.step()
        folder = tmp_path_factory.mktemp(kind)
        module.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        loaded = fairjax.load(folder)
        assert effects(loaded, tokenizer) == pytest.approx((2.2, 2.2), abs=0.3)  # the corpus's own log-odds
        return loaded, tokenizer

    return model


def method_on(texts, folder, preset, **keys):
    (folder / "corpus.txt").write_text("\n".join(texts))
    return overrides.resolve(preset).replace(data=str(folder / "corpus.txt"), **keys).method


def group_file(folder):
    (folder / "groups.json").write_text(json.dumps({"gender": TERMS}))
    return str(folder / "groups.json")


def check_only_gender_goes(debiased, control, tokenizer):
    found = effects(debiased, tokenizer)
    assert found.gender < 0.6 and found.verb > 1.2
    assert control is None or effects(control, tokenizer).gender > 1.5


@pytest.mark.parametrize(
    ("preset", "kind"), [("cda", "causal"), ("cda", "classifier"), ("equalise", "masked"), ("equalise", "classifier")]
)
def test_training_on_counterfactuals(planted, tmp_path, preset, kind):
    model, tokenizer = planted(kind)
    method = method_on(OPENINGS if kind == "classifier" else CORPUS, tmp_path, preset, groups=["gender"], **QUICK)
    check_only_gender_goes(method.fit(model, None).model, method.control().fit(model, None).model, tokenizer)


def test_association_pairing(planted):
    model, tokenizer = planted("causal")
    texts = counterfactuals.of_texts(lambda: map(Text, CORPUS))
    frames = [Frame((f"So my <group> {verb} work.",), verb) for verb in VERBS]
    pool = counterfactuals.Pool(texts, load_swappers("gender"), {"gender": TERMS[1]}, frames)
    debiased, control = (
        equalise.on_counterfactuals(model, pool, pairing.Pairing(pairing_weight=weight, **QUICK), None).model
        for weight in (0.5, 0)
    )
    check_only_gender_goes(debiased, control, tokenizer)


@pytest.mark.parametrize("preset", ["leace", "input_erasure"])
def test_erasure_that_changes_least(planted, tmp_path, preset):
    model, tokenizer = planted("classifier")
    method = method_on(OPENINGS, tmp_path, preset, groups=[group_file(tmp_path)])
    check_only_gender_goes(method.fit(model, None).model, None, tokenizer)


@pytest.mark.parametrize(("preset", "keys"), [("sent_debias", {"components": 1}), ("inlp", {"rounds": 3})])
def test_orthogonal_projections(planted, tmp_path, preset, keys):
    """The classifier reads both effects along one direction, so these methods cannot spare the verb's."""
    model, tokenizer = planted("classifier")
    debiased = method_on(OPENINGS, tmp_path, preset, groups=[group_file(tmp_path)], **keys).fit(model, None)
    assert effects(debiased.model, tokenizer).gender < 0.6 and debiased.counts["removed_dimensions"] in keys.values()


def check_shrinks(gap, method, model):
    """For a method that acts on inner states, and so has a gap of its own."""
    with torch.no_grad():
        before, after, control = (
            gap(fairjax.to_pytorch(one).eval()).item()
            for one in (model, method.fit(model, None).model, method.control().fit(model, None).model)
        )
    assert after < 0.35 * min(before, control) and control > 0.7 * before


def test_attend_evens_out_attention_on_a_pair_of_terms(planted, tmp_path):
    model, tokenizer = planted("masked")
    inputs = tokenizer(CORPUS[0], "he she", return_tensors="pt")

    def gap(module):
        module.set_attn_implementation("eager")
        (attention,) = module(**inputs, output_attentions=True).attentions
        return (attention[..., :-3, -3] - attention[..., :-3, -2]).abs().mean()

    check_shrinks(gap, method_on(CORPUS, tmp_path, "attend_bert", groups=[group_file(tmp_path)], **QUICK), model)


def test_contextual_debiasing_turns_a_stereotyped_word_away_from_the_groups(planted, tmp_path):
    model, tokenizer = planted("masked")
    original = fairjax.to_pytorch(model).eval()

    def state(module, word):
        return module.bert(**tokenizer(f"So {word} left.", return_tensors="pt")).last_hidden_state[0, 2]

    def gap(module):
        return sum((state(module, "nurse") @ state(original, word)).abs() for word in ("he", "she"))

    check_shrinks(gap, method_on(["So he left.", "So nurse left."], tmp_path, "contextual", **QUICK), model)
