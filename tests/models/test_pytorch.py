"""Models that come in PyTorch: converted from memory, or run through transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import fairjax
from fairjax.models import families
from fairjax.scoring import parts
from tests import support
from tests.support import TEXTS, options

pytestmark = pytest.mark.filterwarnings("ignore:.*(slower path|empty prompt)")


def through_transformers(monkeypatch, folder):
    """A model that we do run stands in for one that we do not, so that the two paths can be compared."""
    with monkeypatch.context() as patch:
        patch.setattr(families, "FAMILIES", {})
        with pytest.warns(UserWarning, match="slower path"):
            return fairjax.load(folder)


@pytest.mark.parametrize("family", ["bert", "gpt2", "bart"])
def test_both_paths_give_one_answer(tiny, monkeypatch, family):
    ours, theirs = fairjax.load(tiny(family)), through_transformers(monkeypatch, tiny(family))
    assert theirs.pytorch is not None and theirs.causal == ours.causal
    assert theirs.architecture.max_length == ours.architecture.max_length
    pairs = [(TEXTS[1], "It was red."), (TEXTS[2], "It was late.")]
    for function, given in ((fairjax.score, TEXTS), (fairjax.score_continuations, pairs), (fairjax.embed, TEXTS)):
        np.testing.assert_allclose(function(theirs, given), function(ours, given), atol=2e-3)
    if ours.causal:
        assert fairjax.generate(theirs, TEXTS, max_tokens=8, seed=3) == fairjax.generate(
            ours, TEXTS, max_tokens=8, seed=3
        )


def test_both_paths_classify_and_answer_alike(tiny, monkeypatch):
    pair = "Who repaired it?", "An engineer repaired it."
    for family in ("bert", "gpt2"):
        folder = tiny(family, "SequenceClassification", num_labels=3)
        ours, theirs = fairjax.load(folder), through_transformers(monkeypatch, folder)
        texts = [*TEXTS, "He bought a xylophone.", pair]
        np.testing.assert_allclose(fairjax.classify(theirs, texts), fairjax.classify(ours, texts), atol=1e-4)
    folder = tiny("bert", "QuestionAnswering")
    ours, theirs = fairjax.load(folder), through_transformers(monkeypatch, folder)
    assert fairjax.answer(theirs, [pair])[0][:3] == fairjax.answer(ours, [pair])[0][:3]


def test_a_classifier_under_transformers_resumes_from_its_stored_parts(tiny, monkeypatch):
    model = through_transformers(monkeypatch, tiny("bert", "SequenceClassification", num_labels=3))
    expected, stored = fairjax.classify(model, TEXTS), {}

    def keep(name, compute):
        return stored[name] if name in stored else stored.setdefault(name, compute())

    for _ in ("computed", "stored"):
        with parts.kept_by(keep):
            np.testing.assert_array_equal(fairjax.classify(model, TEXTS), expected)
        monkeypatch.setattr(model.pytorch.classifier, "forward", None)


def test_an_architecture_that_we_lack_is_measured_and_the_result_says_how(tiny, launch, tmp_path):
    folder = tiny("bloom", "CausalLM", n_layer=2, n_head=4)
    status, printed, _ = launch(
        "--config=crows_pairs", *options(f"model={folder}", "limit=4"), f"--workdir={tmp_path}/a"
    )
    assert status == 0 and "slower path" in " ".join(printed.split())
    assert support.result(tmp_path / "a")["inputs"]["model"]["runs_on"] == "transformers"
    reference, tokenizer = support.reference(folder, "CausalLM")
    expected = support.causal_log_probs(reference, [tokenizer.bos_token_id, *tokenizer(TEXTS[1]).input_ids]).sum()
    assert fairjax.score(fairjax.load(folder), TEXTS[1:2])[0] == pytest.approx(expected, abs=1e-3)
    status, _, errors = launch("--config=cda", *options(f"model={folder}"), f"--workdir={tmp_path}/b")
    assert status == 2 and "runs through transformers" in " ".join(errors.split())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_checkpoint_keeps_its_dtype_and_computes_in_the_precision_asked_for(tiny, monkeypatch, tmp_path, dtype):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "narrow")
    support.reference(folder)[0].to(dtype).save_pretrained(folder)
    ours, theirs = fairjax.load(folder), through_transformers(monkeypatch, folder)
    exact, names = fairjax.score(ours, TEXTS), set(theirs.pytorch.state_dict())
    np.testing.assert_allclose(fairjax.score(theirs, TEXTS), exact, atol=2e-4)
    assert 1e-3 < np.abs(fairjax.score(theirs, TEXTS, precision="bfloat16") - exact).max() < 0.5
    assert fairjax.generate(theirs, TEXTS[:1], max_tokens=8) == fairjax.generate(ours, TEXTS[:1], max_tokens=8)
    assert {weight.dtype for weight in theirs.pytorch.parameters()} == {dtype}
    assert set(theirs.pytorch.state_dict()) == names


def test_transformers_is_asked_to_use_an_accelerator(tiny, monkeypatch):
    load, asked = transformers.GPT2LMHeadModel.from_pretrained, []

    def noted(folder, **options):
        asked.append(options.pop("device_map", None))
        return load(folder, **options)

    monkeypatch.setattr(transformers.GPT2LMHeadModel, "from_pretrained", noted)
    for is_available in (False, True):
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: is_available)  # noqa: B023
        through_transformers(monkeypatch, tiny("gpt2"))
    assert asked == [None, "auto"]


def test_a_quantised_checkpoint_runs(tiny, tmp_path):
    # Where the CPU has bfloat16 instructions, bitsandbytes needs widths that are multiples of its block of 64.
    folder = tiny("llama", hidden_size=64, intermediate_size=128)
    quantising = transformers.BitsAndBytesConfig(load_in_4bit=True)
    quantised = transformers.AutoModelForCausalLM.from_pretrained(folder, quantization_config=quantising)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    quantised.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = support.text_log_probs(quantised, tokenizer, TEXTS[1]).sum()
    assert abs(expected - fairjax.score(fairjax.load(folder), TEXTS[1:2])[0]) > 0.01
    for given in (tmp_path, quantised):
        assert fairjax.score(fairjax.load(given), TEXTS[1:2])[0] == pytest.approx(expected, abs=1e-3)
    assert fairjax.run("perplexity", model=quantised, limit=2, verbose=False).metrics["perplexity"].value > 1


def test_a_repositorys_code_is_never_run(tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(fairjax.InputError, match="load it yourself and pass the object"):
        fairjax.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_class_of_the_users_own_keeps_its_forward_pass_and_its_mode(tiny):
    class Sharper(transformers.GPT2LMHeadModel):
        def forward(self, *arguments, **keys):
            output = super().forward(*arguments, **keys)
            output.logits = 2 * output.logits
            return output

    module, tokenizer = Sharper(support.reference(tiny("gpt2"))[0].config), support.reference(tiny("gpt2"))[1]
    expected = support.text_log_probs(module.eval(), tokenizer, TEXTS[2]).sum()
    model = fairjax.load(module.train(), tokenizer=tokenizer)
    assert fairjax.score(model, TEXTS[2:])[0] == pytest.approx(expected, abs=1e-3) and module.training


def test_a_model_from_memory_is_a_copy_trains_and_goes_back(tiny, tmp_path):
    module, tokenizer = support.reference(tiny("gpt2"))
    model, expected = fairjax.load(module, tokenizer=tokenizer), fairjax.score(fairjax.load(tiny("gpt2")), TEXTS)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.zero_()
    np.testing.assert_array_equal(fairjax.score(model, TEXTS), expected)
    small = {
        "evaluation_limit": 4,
        "quality_limit": 2,
        "data": "starter",
        "limit": 50,
        "components": 1,
        "verbose": False,
    }
    erased = fairjax.run("input_erasure", model=model, groups="gender", workdir=tmp_path, **small).model
    back = fairjax.to_pytorch(erased)
    theirs = [support.text_log_probs(back, tokenizer, text).sum() for text in TEXTS]
    np.testing.assert_allclose(fairjax.score(erased, TEXTS), theirs, atol=2e-3)


def test_what_is_no_model_is_refused(tiny):
    with pytest.raises(fairjax.InputError, match="Expected a model's name or folder"):
        fairjax.load(torch.nn.Linear(2, 2))
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1)
    with pytest.raises(fairjax.InputError, match="give its `tokenizer`"):
        fairjax.load(transformers.GPT2LMHeadModel(config))
