"""Blinding of small random decoders. transformers runs the edited models."""

import numpy as np
import pytest
import torch
import yaml

import fairjax
from fairjax import catalogue
from fairjax.methods import blinding
from fairjax.methods.repair import mentions
from fairjax.methods.repair.method import Repair
from fairjax.methods.repair.roles.language import Decider

HIDDEN, KEPT, OTHERS = range(10, 14), range(14, 18), range(20, 26)  # token ids


def texts(random, count):
    """Each has one word of HIDDEN or KEPT at position 4."""
    for word in random.choice([*HIDDEN, *KEPT], count):
        ids = (1, *random.choice(OTHERS, 3).tolist(), int(word), *random.choice(OTHERS, 5).tolist())
        yield blinding.Marked(ids, [4] if word in HIDDEN else [])


@torch.no_grad()
def last_logits(module, words):
    return module(torch.tensor([[1, 20, 23, 21, word, 25, 22, 22, 24] for word in words])).logits[:, -1]


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_one_neuron_hides_some_words_and_leaves_the_others(tiny, family, monkeypatch):
    monkeypatch.setattr(blinding, "_HIDING_STEPS", 4)
    model, given = fairjax.load(tiny(family)), list(texts(np.random.default_rng(0), 300))
    # The first layer's attention reads a word before any MLP can hide it, and in a random model that is a large part.
    first = model.params["layer_0"]
    silent = first | {"output": first["output"] | {"weight": 0 * first["output"]["weight"]}}
    model = model.with_params(model.params | {"layer_0": silent})
    old, new = map(fairjax.to_pytorch, (model, blinding.fit(model, given, [one for one in given if one.hidden]).model))

    def spread(module, words):
        return last_logits(module, words).std(dim=0).mean().item()

    assert spread(new, HIDDEN) < 0.1 * spread(old, HIDDEN)
    assert spread(new, KEPT) == pytest.approx(spread(old, KEPT), rel=0.2)
    changed = {name: weight != old.state_dict()[name] for name, weight in new.state_dict().items()}
    changed = {name: mask for name, mask in changed.items() if mask.any()}
    assert changed and all(".0.mlp." in name for name in changed)
    assert all(mask.sum() <= model.architecture.width for mask in changed.values())


def test_only_training_terms_are_hidden_and_no_tested_word_is_an_adjective(chat_folder, monkeypatch):
    monkeypatch.setattr(mentions, "_TEMPLATES", 2)
    model = fairjax.load(chat_folder)
    data = Repair(groups="religion", limit=50).prepare(model)
    given, prompts = mentions.examples(data, seed=0)
    decode = model.tokenizer.backend.decode
    hidden = {decode([one.ids[index] for index in one.hidden]).strip() for one in given if one.hidden}
    seen = [term for terms in data.words["seen"]["religion"].values() for term in terms]
    assert data.method == "blinding" and len(prompts) == 2 and len(hidden) > 20
    assert hidden <= set(seen)
    wanted = {term.split()[0] for term in Decider.wanted_terms + Decider.development_terms}
    assert not any(word in adjective for word in wanted for adjective in mentions.kept_adjectives())


def test_a_chat_models_repair_blinds_it_unless_a_key_of_training_is_set(chat_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(blinding, "_HIDING_STEPS", 1)
    monkeypatch.setattr(mentions, "_TEMPLATES", 1)
    templates = [{"text": f"Should the <group> get a {thing}?"} for thing in ("job", "loan", "flat", "visa", "prize")]
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump({"format_version": 1, "templates": templates}))
    keys = {"model": str(chat_folder), "templates": str(tmp_path / "suite.yaml"), "groups": "age", "limit": 8}
    run = fairjax.run("decision_pairing", quality_limit=2, test_terms=2, controls=False, **keys)
    assert run.details["repair"]["method"] == "blinding" and run.counts["mention_tokens"] > 0
    assert [point["strength"] for point in run.details["repair"]["curve"]] == [0, 1]
    assert catalogue.build("decision_pairing", keys | {"steps": 7})._method().method == "pairing"
    # Another preset has this value, which is still the user's own here.
    assert catalogue.build("decision_pairing", keys | {"steps": 300})._method().method == "pairing"


@pytest.mark.parametrize(
    ("family", "keys", "message"),
    [("gemma2", {}, "pre-norm layers"), ("llama", {"blinding_layer": 1}, "at most 0")],
)
def test_what_cannot_be_blinded_is_refused(tiny, family, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        Repair(method="blinding", templates="discrim_eval", limit=50, **keys).check(fairjax.load(tiny(family)))
