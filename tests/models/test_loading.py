import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

import fairjax
from tests import support


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny("bert"), tmp_path / "model")


def edit_tensors(folder, edit):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    edit(tensors)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_sharded_bfloat16(folder, tiny_bert):
    reference, _ = support.reference(folder)
    (folder / "model.safetensors").unlink()
    reference.to(torch.bfloat16).save_pretrained(folder, max_shard_size="20KB")
    shards = sorted(folder.glob("model-*.safetensors"))
    assert len(shards) > 1
    rounded = jax.tree.map(lambda leaf: leaf.astype("bfloat16").astype("float32"), tiny_bert.params)
    jax.tree.map(np.testing.assert_array_equal, fairjax.load(folder).params, rounded)
    shards[0].unlink()
    with pytest.raises(fairjax.InputError, match=f"{shards[0].name} is missing"):
        fairjax.load(folder)


def test_bin_checkpoint_converts(folder, tiny_bert, monkeypatch):
    torch.save(support.reference(folder)[0].state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    jax.tree.map(np.testing.assert_array_equal, fairjax.load(folder).params, tiny_bert.params)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(fairjax.InputError, match="`torch` extra"):
        fairjax.load(folder)


def test_bin_checkpoint_runs_no_code(folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return type(tmp_path).mkdir, (tmp_path / "ran",)

    (folder / "model.safetensors").unlink()
    torch.save({"weight": MakesAFolder()}, folder / "pytorch_model.bin")
    with pytest.raises(fairjax.InputError, match="something other than tensors"):
        fairjax.load(folder)
    assert not (tmp_path / "ran").exists()


NAME = "bert.encoder.layer.1.output.dense.bias"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: t.pop(NAME), f"missing tensors: {NAME}"),
        (lambda t: t.update({"bert.extra.weight": t[NAME]}), "unexpected tensors: bert.extra.weight"),
        (lambda t: t.update({NAME: t[NAME][:5]}), rf"{NAME} has shape \(5,\)"),
        (lambda t: t.update({NAME: t[NAME] * np.nan}), f"{NAME} holds NaN"),
        (lambda t: t.update({"cls.predictions.decoder.weight": t[NAME]}), "says they are tied"),
    ],
)
def test_faulty_tensors_are_named(folder, edit, message):
    edit_tensors(folder, edit)
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "own"}, "no architecture 'own'. Nor has transformers"),
        ({"architectures": ["BertForSequenceClassification"]}, "missing tensors: .*classifier.weight"),
    ],
)
def test_faulty_configs_are_named(folder, changes, message):
    edit_config(folder, **changes)
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(folder)


def test_a_variant_that_we_lack_runs_through_transformers_unless_that_drops_weights(folder):
    edit_config(folder, hidden_act="mish")
    with pytest.warns(UserWarning, match="'mish'.*slower path"):
        assert fairjax.load(folder).pytorch is not None
    edit_config(folder, hidden_act="gelu", position_embedding_type="relative_key")
    distances = "bert.encoder.layer.0.attention.self.distance_embedding.weight"
    edit_tensors(folder, lambda tensors: tensors.update({distances: tensors[NAME].copy()}))
    with pytest.raises(fairjax.InputError, match=f"unexpected tensors under transformers: {distances}"):
        fairjax.load(folder)


@pytest.mark.real_model
def test_a_model_without_the_head_is_refused():
    model = fairjax.load("sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(fairjax.InputError, match="no language-model head"):
        fairjax.score(model, ["Hi."])
    assert len(model.tokenizer.backend.encode("word " * 200)) == 202  # its file asks for 128


def test_save_overwrites_only_when_asked(tiny_bert, tiny_gpt2, tmp_path):
    fairjax.save(tiny_bert, tmp_path / "model")
    with pytest.raises(fairjax.InputError, match="overwrite=True"):
        fairjax.save(tiny_gpt2, tmp_path / "model")
    with pytest.raises(fairjax.InputError, match="not a model folder"):
        fairjax.save(tiny_gpt2, tmp_path, overwrite=True)
    fairjax.save(tiny_gpt2, tmp_path / "model", overwrite=True)
    assert fairjax.load(tmp_path / "model").causal
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_import_is_light_and_scoring_needs_no_torch(tiny, tiny_bert):
    program = f"""
import sys
sys.modules["torch"] = None
import fairjax
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
for name in fairjax.__all__:
    getattr(fairjax, name)
print(fairjax.score(fairjax.load({str(tiny("bert"))!r}), ["Hi."])[0])
assert {{key: jax.config.values[key] for key in before}} == before
assert not {{"transformers", "orbax.checkpoint", "lm_eval"}} & sys.modules.keys()
"""
    output = subprocess.run([sys.executable, "-c", program], cwd=support.ROOT, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    assert float(output.stdout) == pytest.approx(fairjax.score(tiny_bert, ["Hi."])[0])


@pytest.mark.parametrize(
    ("family", "setting"),
    [("bert", {"do_lower_case": False}), ("bert", {"strip_accents": False}), ("roberta", {"add_prefix_space": True})],
)
def test_the_tokeniser_config_overrules_tokenizer_json_as_in_transformers(tiny, tmp_path, family, setting):
    path = shutil.copytree(tiny(family), tmp_path / "model") / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | setting))
    text = "The café"
    plain, expected = (
        transformers.AutoTokenizer.from_pretrained(f)(text).input_ids for f in (tiny(family), path.parent)
    )
    assert fairjax.load(path.parent).tokenizer.backend.encode(text).ids == expected != plain
