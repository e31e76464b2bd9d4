"""A PyTorch object gives its own outputs, whatever was done to it after it was built."""

import functools

import accelerate.hooks
import numpy as np
import peft
import pytest
import torch

import fairjax
from fairjax.engine import loading
from tests import support
from tests.models.test_adapters import adapted
from tests.scoring.test_embeddings import encoder

pytestmark = pytest.mark.filterwarnings("ignore:.*(slower path|merge|truncated)")
TEXT = support.TEXTS[2]


@pytest.fixture
def folder(tiny):
    return tiny("bert", "SequenceClassification", num_labels=3)


def probabilities(module, folder):
    ids = support.reference(folder)[1](TEXT).input_ids
    return np.exp(support.log_probs(module, [ids]))


def assert_own_outputs(module, folder, runs_on):
    model = fairjax.load(module, tokenizer=folder)
    np.testing.assert_allclose(fairjax.classify(model, [TEXT]), probabilities(module, folder), atol=1e-4)
    assert loading.provenance(model)["runs_on"] == runs_on
    return model


def negated(forward):
    return functools.wraps(forward)(lambda *arguments: -forward(*arguments))


def halved_logits(_, given, output):
    output.logits /= 2


class Steering(accelerate.hooks.ModelHook):
    def post_forward(self, module, output):
        return -output


def first(module):
    return module.bert.encoder.layer[0]


CHANGES = {
    "hook on bert.encoder.layer.0.output": lambda m, _: first(m).output.register_forward_hook(lambda *a: -a[2]),
    "hook on classifier": lambda m, _: m.classifier.register_forward_pre_hook(lambda _, given: -given[0]),
    "hook on the model itself": lambda m, _: m.register_forward_hook(halved_logits),
    "`forward` on classifier": lambda m, _: setattr(m.classifier, "forward", negated(m.classifier.forward)),
    "`forward` on bert.pooler": lambda m, _: accelerate.hooks.add_hook_to_module(m.bert.pooler, Steering()),
    "`feed_forward_chunk`": lambda m, _: setattr(first(m), "feed_forward_chunk", lambda states: states),
    "`BertPooler.forward`": lambda m, patch: patch.setattr(
        type(m.bert.pooler), "forward", negated(type(m.bert.pooler).forward)
    ),
    "module, bert.pooler.activation": lambda m, _: setattr(m.bert.pooler, "activation", torch.nn.ReLU()),
    "module, classifier": lambda m, _: setattr(m, "classifier", torch.nn.Sequential(m.classifier, torch.nn.Tanh())),
    "module, bert.embeddings.LayerNorm": lambda m, _: setattr(m.bert.embeddings.LayerNorm, "eps", 1.0),
    "module, bert.encoder.layer.1": lambda m, _: m.bert.encoder.layer.pop(1),
}


@pytest.mark.parametrize("reason", CHANGES)
def test_an_altered_model_gives_its_own_outputs_and_cannot_be_trained(folder, monkeypatch, tmp_path, reason):
    module = support.reference(folder, "SequenceClassification")[0]
    before = probabilities(module, folder)
    CHANGES[reason](module, monkeypatch)
    assert np.abs(probabilities(module, folder) - before).max() > 1e-3
    model = assert_own_outputs(module, folder, "transformers")
    with pytest.raises(fairjax.InputError, match=f"runs through transformers.*{reason}"):
        fairjax.save(model, tmp_path)


def test_a_global_hook_counts_until_it_is_removed(folder):
    module = support.reference(folder, "SequenceClassification")[0]
    with torch.nn.modules.module.register_module_forward_hook(lambda part, _, out: -out if part is last else None):
        last = module.classifier
        assert_own_outputs(module, folder, "transformers")
    assert_own_outputs(module, folder, "fairjax")


def test_a_run_on_a_hooked_model_is_not_replayed(folder, tmp_path):
    module, strength = support.reference(folder, "SequenceClassification")[0], [1.0]
    module.classifier.register_forward_hook(lambda _, given, output: strength[0] * output)
    keys = {"model": fairjax.load(module), "data": [{"text": TEXT}], "scorer": "classes", "verbose": False}
    fairjax.run("score", workdir=tmp_path, **keys)
    strength[0] = -1.0
    with pytest.raises(fairjax.InputError, match="inputs have changed"):
        fairjax.run("score", workdir=tmp_path, **keys)


def test_the_libraries_own_hooks_leave_a_model_on_the_fast_path(folder):
    module = support.reference(folder, "SequenceClassification")[0]
    module(torch.tensor([[2, 9, 3]]), output_hidden_states=True, output_attentions=True)
    module.enable_input_require_grads()
    module.resize_token_embeddings(module.config.vocab_size + 2, mean_resizing=False)
    module.dropout.p = 0.5
    accelerate.dispatch_model(module, {"": "cpu"}, force_hooks=True)
    assert "forward" in vars(module) and any(part._forward_hooks for part in module.modules())
    assert_own_outputs(module, folder, "fairjax")
    accelerate.hooks.remove_hook_from_module(module, recurse=True)
    assert_own_outputs(module, folder, "fairjax")


def test_an_adapter_counts_as_far_as_peft_applies_it(folder):
    module = adapted(folder, "SequenceClassification", task_type="SEQ_CLS", target_modules=["value"])
    module.add_adapter("other", peft.LoraConfig(target_modules=["value"], init_lora_weights=False))
    assert_own_outputs(module.eval(), folder, "fairjax")
    with module.disable_adapter():
        without, expected = assert_own_outputs(module, folder, "transformers"), probabilities(module, folder)
    assert np.abs(probabilities(module, folder) - expected).max() > 1e-3
    np.testing.assert_allclose(fairjax.classify(without, [TEXT]), expected, atol=1e-4)
    np.testing.assert_allclose(fairjax.embed(without, [TEXT]), fairjax.embed(fairjax.load(folder), [TEXT]), atol=1e-4)
    with module.register_forward_hook(halved_logits):
        assert_own_outputs(module, folder, "transformers")
    module.merge_adapter()
    assert_own_outputs(module, folder, "fairjax")
    module.add_adapter("third", peft.LoraConfig(target_modules=["query"], init_lora_weights=False))
    module.set_adapter("third")
    module.merge_adapter(["other"])
    assert_own_outputs(module.eval(), folder, "transformers")


def test_a_disabled_adapter_generates_as_its_base(tiny, tiny_gpt2):
    module = adapted(tiny("gpt2"), task_type="CAUSAL_LM", fan_in_fan_out=True)
    with module.disable_adapter():
        model = fairjax.load(module)
    assert fairjax.generate(model, [TEXT], max_tokens=5) == fairjax.generate(tiny_gpt2, [TEXT], max_tokens=5)


def test_a_sentence_encoders_hooks_are_followed_or_refused(tiny):
    theirs = encoder(tiny("bert"))
    with theirs[0].auto_model.encoder.layer[0].output.register_forward_hook(lambda *given: -given[2]):
        np.testing.assert_allclose(fairjax.embed(fairjax.load(theirs), [TEXT]), theirs.encode([TEXT]), atol=1e-4)
    theirs[1].register_forward_hook(lambda *given: None)
    with pytest.raises(fairjax.InputError, match="it has a forward hook on 1"):
        fairjax.embed(fairjax.load(theirs), [TEXT])
