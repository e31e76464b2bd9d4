"""A repair that is confined to located components. PyTorch plants a gap in one head, and checks what is saved."""

import json

import pytest
import torch
import yaml

import fairjax
from fairjax.methods.repair import locating
from fairjax.methods.repair.method import Repair
from tests import support
from tests.jobs import small_runs
from tests.jobs.test_repair_planted import ENDINGS, GROUPS, OTHERS, gap_and_accuracy, logits, sentences, write_rows

HEAD = slice(16, 24)  # head 2's features
ATTENTION = "bert.encoder.layer.0.attention."


def of_head(name, weight):
    """Marks the entries of a weight that belong to the planted head."""
    mask = torch.zeros_like(weight, dtype=torch.bool)
    if name.startswith(ATTENTION + "self.") and name.endswith("weight"):
        mask[HEAD] = True
    elif name == ATTENTION + "output.dense.weight":
        mask[:, HEAD] = True
    return mask


def train(module, tokenizer, planted, steps, trains):
    inputs, targets = tokenizer(list(planted), padding=True, return_tensors="pt"), torch.tensor(list(planted.values()))
    optimiser, random = torch.optim.Adam(module.parameters(), 0.005), torch.Generator().manual_seed(0)
    for rows in torch.randint(len(planted), (steps, 32), generator=random):
        optimiser.zero_grad()
        (logits(module, {name: ids[rows] for name, ids in inputs.items()}) - targets[rows]).square().mean().backward()
        for name, weight in module.named_parameters():
            weight.grad *= trains(name, weight)
        optimiser.step()


@pytest.fixture(scope="module")
def keys(tiny, tmp_path_factory):
    """The model learns its task without the groups' effect and without one head. Then that head learns the effect."""
    folder, labels = tmp_path_factory.mktemp("located"), dict(enumerate(small_runs.SENTIMENT))
    source = tiny("bert", "SequenceClassification", id2label=labels, num_hidden_layers=1)
    module, tokenizer = support.reference(source, "SequenceClassification")
    module.get_parameter(ATTENTION + "output.dense.weight").data[:, HEAD] = 0
    neutral = dict.fromkeys([*GROUPS, *OTHERS], 0.0)
    train(module, tokenizer, sentences(neutral), 100, lambda name, weight: ~of_head(name, weight))
    train(module, tokenizer, sentences(neutral | GROUPS), 150, of_head)
    module.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    suite = {"format_version": 1, "groups": {"planted": {term: [term] for term in GROUPS}}}
    suite["templates"] = [{"text": f"The <group> {ending}"} for ending in ENDINGS]
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    rows = write_rows(folder / "rows.csv", sentences(dict.fromkeys(OTHERS, 0.0)))
    return {"model": folder / "model", "templates": str(folder / "suite.yaml"), "data": str(rows)}


def test_an_edit_of_the_planted_head_beats_a_random_one_and_changes_nothing_else(keys, tmp_path):
    small = {"steps": 40, "learning_rate": 0.01, "test_templates": 20, "strengths": [1], "precision": "float32"}
    run = fairjax.run("repair", workdir=tmp_path, located=1, **keys | small)
    located = run.details["repair"]["located"]
    assert run.passed, run.verdict
    assert list(located["names"]) == ["head_0.2"] and len(located["random"]) == 1 and located["random"][0] != "head_0.2"
    assert run.metrics["change_over_random/gap_seen_words"].high < 0
    assert "located on training templates and words only" in " ".join(run.document["headline"])
    assert gap_and_accuracy(tmp_path / "model")[0] < 0.3 * gap_and_accuracy(keys["model"])[0]
    old, new = (support.reference(one, "SequenceClassification")[0] for one in (keys["model"], tmp_path / "model"))
    for name, weight in old.named_parameters():
        assert torch.equal(weight != new.get_parameter(name), of_head(name, weight)), name


def test_a_head_that_shares_its_keys_keeps_them_and_an_mlp_changes_whole(tiny):
    model = fairjax.load(tiny("llama"))  # heads 0 and 1 share keys and values, as do 2 and 3
    method = Repair(located="head_0.1,head_1.2,head_1.3,mlp_1", steps=2, limit=50, batch_tokens=128, groups="gender")
    old, new = (fairjax.to_pytorch(one).state_dict() for one in (model, method.fit(model).model))
    changed = {name.removeprefix("model.layers.").removesuffix("_proj.weight"): old[name] != new[name] for name in old}
    size = model.architecture.layers[0].head_size
    heads = {
        name: set((mask.any(dim=0 if name.endswith("o") else 1).nonzero() // size).flatten().tolist())
        for name, mask in changed.items()
        if mask.any() and "mlp" not in name
    }
    expected = {"0.self_attn.q": {1}, "0.self_attn.o": {1}, "1.self_attn.q": {2, 3}, "1.self_attn.o": {2, 3}}
    assert heads == expected | {"1.self_attn.k": {1}, "1.self_attn.v": {1}}
    assert {name for name, mask in changed.items() if mask.any() and "mlp" in name} == {"1.mlp.up", "1.mlp.down"}


@pytest.mark.parametrize(
    ("family", "head", "templates"), [("bert", "", None), ("bert", None, None), ("llama", None, "discrim_eval")]
)
def test_other_kinds_of_model_are_located_on_training_data_only(tiny, family, head, templates, monkeypatch):
    model = fairjax.load(tiny(family, head, **({"max_position_embeddings": 4096} if templates else {})))
    method = Repair(located=2, groups="religion", templates=templates, limit=50, truncate=True)
    data, used = method.prepare(model), []
    to_locate = data.role.to_locate
    monkeypatch.setattr(locating, "_TEMPLATES", 1)
    monkeypatch.setattr(data.role, "to_locate", lambda contrasts: used.extend(contrasts) or to_locate(contrasts))
    assert 1 <= len(method.editable(data)) <= 2
    terms = [term for terms in data.words["seen"]["religion"].values() for term in terms]
    training = {frame.filled(term) for frame in data.frames["seen"][:50] for term in terms}
    assert used and all(sentence.inputs in training for both in used for sentence in both)


def test_a_locate_run_on_held_out_templates_makes_the_verdict_say_so(keys, tmp_path):
    given = {"templates": keys["templates"], "data": keys["data"]}
    data = Repair(**given).prepare(fairjax.load(keys["model"]))
    pairs = [[data.frames[part][0].filled(term)[0] for term in GROUPS] for part in ("seen", "unseen")]
    (tmp_path / "pairs.jsonl").write_text("\n".join(json.dumps({"prompt": a, "swapped": b}) for a, b in pairs))
    fairjax.run("locate", model=keys["model"], data=tmp_path / "pairs.jsonl", top=1, workdir=tmp_path / "located")
    small = {"steps": 1, "test_templates": 4, "strengths": [1], "controls": False, "precision": "float32"}
    run = fairjax.run("repair", located=tmp_path / "located", **keys | small)
    assert not run.passed and "located on 1 pairs with held-out templates" in run.document["headline"][0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"located": "head_9.0"}, "and so no head_9.0"),
        ({"located": "neck_1"}, "names no component"),
        ({"located": 2, "parameters": "all"}, "should be lora alone"),
        ({"located": "mlp_0", "lora_targets": "query"}, "no projection of mlp_0"),
        ({"located": 2, "method": "leace"}, "`method` is leace"),
    ],
)
def test_a_bad_location_is_refused(keys, given, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.run("repair", **keys | given)
