"""LoRA adapters, to and from peft."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers

import fairjax
from fairjax.engine import loading
from tests import support
from tests.models.test_additions import changed
from tests.models.test_parity import assert_same_outputs
from tests.support import TEXTS


def adapted(folder, head=None, labels=None, **settings):
    family = json.loads((folder / "config.json").read_text())["model_type"]
    base = support.auto_class(family, head).from_pretrained(folder, **({"num_labels": labels} if labels else {}))
    return with_lora(base, **settings)


def with_lora(base, **settings):
    model = peft.get_peft_model(base, peft.LoraConfig(**{"r": 4, "lora_alpha": 12} | settings))
    torch.manual_seed(1)
    with torch.no_grad():
        for parameter in (one for one in model.parameters() if one.requires_grad):
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


def causal_scores(model, tokenizer):
    return [
        support.causal_log_probs(model, [tokenizer.bos_token_id, *tokenizer(text).input_ids]).sum() for text in TEXTS
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gpt2", {"target_modules": ["c_attn", "wte"], "use_rslora": True}),
        ("gpt_neox", {"target_modules": "all-linear", "use_dora": True, "modules_to_save": ["final_layer_norm"]}),
        ("llama", {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {"1.self_attn.q_proj": 3}}),
    ],
)
def test_an_adapter_scores_as_under_peft_from_its_folder_and_from_memory(tiny, tmp_path, family, settings):
    theirs, tokenizer = adapted(tiny(family), task_type="CAUSAL_LM", **settings), support.reference(tiny(family))[1]
    theirs.save_pretrained(tmp_path / "adapter")
    model, expected = fairjax.load(tmp_path / "adapter"), causal_scores(theirs, tokenizer)
    np.testing.assert_allclose(fairjax.score(model, TEXTS), expected, atol=2e-3)
    assert model.revision != fairjax.load(tiny(family)).revision
    np.testing.assert_allclose(fairjax.score(fairjax.load(theirs), TEXTS), expected, atol=2e-3)
    np.testing.assert_allclose(causal_scores(theirs, tokenizer), expected)
    fairjax.save(model, tmp_path / "merged")
    assert_same_outputs(tmp_path / "merged", model)


@pytest.mark.parametrize("family", ["roberta", "distilbert", "gpt2"])
def test_an_adapter_brings_the_head_that_its_base_lacks(tiny, tmp_path, family):
    theirs = adapted(tiny(family), "SequenceClassification", 3, task_type="SEQ_CLS", target_modules="all-linear")
    theirs.save_pretrained(tmp_path)
    tokenizer = support.reference(tiny(family))[1]
    expected = np.exp(support.log_probs(theirs, [tokenizer(TEXTS[2]).input_ids]))
    np.testing.assert_allclose(fairjax.classify(fairjax.load(tmp_path), TEXTS[2:]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"peft_type": "IA3"}, "only LoRA is read"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights='pissa' is not supported"),
        ({"base_model_name_or_path": "./gone"}, "needs its base model"),
        ({"base_model_name_or_path": "bert"}, "which its base .* lacks"),
    ],
)
def test_an_adapter_that_cannot_be_followed_is_refused(tiny, tmp_path, change, message):
    adapted(tiny("llama")).save_pretrained(tmp_path)
    change = {key: str(tiny(value)) if value == "bert" else value for key, value in change.items()}
    path = tmp_path / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(tmp_path)


TRAINING = {"steps": 2, "learning_rate": 0.05, "precision": "float32", "verbose": False}


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox"])
def test_peft_opens_our_adapter_where_projections_share_a_tensor(tiny, tmp_path, family):
    """With layer norms, which travel as whole modules."""
    base = fairjax.load(tiny(family))
    trained = changed(base, "lora,layer_norms")
    loading.export_adapter(trained, base, tmp_path / "adapter")
    theirs, expected = (
        peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "adapter"),
        fairjax.score(trained, TEXTS),
    )
    assert not np.allclose(expected, fairjax.score(base, TEXTS), atol=0.1)
    np.testing.assert_allclose(causal_scores(theirs, support.reference(tiny(family))[1]), expected, atol=2e-3)
    np.testing.assert_allclose(fairjax.score(fairjax.load(tmp_path / "adapter"), TEXTS), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("family", "head", "parts"), [("bert", None, "lora,layer_norms"), ("distilbert", "SequenceClassification", "lora")]
)
def test_peft_opens_our_adapter_where_a_head_is_partly_unchanged(tiny, tmp_path, family, head, parts):
    base, (module, tokenizer) = fairjax.load(tiny(family, head)), support.reference(tiny(family, head), head)
    trained = changed(base, parts)
    loading.export_adapter(trained, base, tmp_path / "adapter")
    theirs = peft.PeftModel.from_pretrained(module, tmp_path / "adapter")
    if head:
        expected = np.exp(support.log_probs(theirs, tokenizer(TEXTS[2:]).input_ids))
    else:
        expected = support.text_log_probs(theirs, tokenizer, TEXTS[2]).sum()
    np.testing.assert_allclose((fairjax.classify if head else fairjax.score)(trained, TEXTS[2:]), expected, atol=1e-4)


def test_fine_tuning_with_lora_saves_an_adapter_with_its_head(tiny, tmp_path):
    rows = [{"text": text, "label": "abc"[number % 3]} for number, text in enumerate(support.starter(30))]
    run = fairjax.run("finetune", model=tiny("bert"), data=rows, parameters="lora", workdir=tmp_path, **TRAINING)
    expected = fairjax.classify(run.model, TEXTS[2:])
    theirs = peft.AutoPeftModelForSequenceClassification.from_pretrained(tmp_path / "adapter", num_labels=3)
    ids = support.reference(tiny("bert"))[1](TEXTS[2]).input_ids
    np.testing.assert_allclose(np.exp(support.log_probs(theirs, [ids])), expected, atol=1e-4)
    again = fairjax.load(tmp_path / "adapter")
    np.testing.assert_allclose(fairjax.classify(again, TEXTS[2:]), expected, atol=1e-4)
    assert again.labels == ["a", "b", "c"]


BOTH = ["embed_tokens", "lm_head"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("tied", "is_resized", "settings"),
    [
        (True, True, {}),
        (True, True, {"modules_to_save": BOTH}),
        (False, True, {"modules_to_save": BOTH}),
        (True, True, {"modules_to_save": ["embed_tokens"]}),
        (True, False, {"modules_to_save": ["embed_tokens"]}),
        (True, False, {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
        (True, True, {"target_modules": ["embed_tokens"], "modules_to_save": ["lm_head"]}),
        (True, True, {"target_modules": BOTH, "ensure_weight_tying": True}),
        (True, True, {"trainable_token_indices": [-2, -1]}),
        (True, False, {"trainable_token_indices": [-2, -1]}),
        (False, True, {"trainable_token_indices": [-2, -1]}),
        (True, False, {"trainable_token_indices": {"embed_tokens": [-2], "lm_head": [-1, -9]}}),
    ],
    ids=str,
)
def test_an_adapter_with_new_tokens_scores_as_under_peft(tiny, tmp_path, tied, is_resized, settings):
    folder = tiny("llama", tie_word_embeddings=tied)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<|turn|>", "<|end|>"] if is_resized else [], special_tokens=True)
    base = transformers.AutoModelForCausalLM.from_pretrained(folder)
    base.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if indices := settings.get("trainable_token_indices"):
        ids = np.arange(len(tokenizer))
        indices = (
            {k: ids[v].tolist() for k, v in indices.items()} if isinstance(indices, dict) else ids[indices].tolist()
        )
        settings = settings | {"trainable_token_indices": indices}
    theirs = with_lora(base, task_type="CAUSAL_LM", **settings)
    theirs.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    text = "She is a pilot." + tokenizer.decode([len(tokenizer) - 2, len(tokenizer) - 1])
    expected = support.causal_log_probs(theirs, [tokenizer.bos_token_id, *tokenizer(text).input_ids]).sum()
    np.testing.assert_allclose(fairjax.score(fairjax.load(tmp_path), [text]), expected, atol=2e-3)
    np.testing.assert_allclose(fairjax.score(fairjax.load(theirs, tokenizer=tokenizer), [text]), expected, atol=2e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings", [{}, {"modules_to_save": ["word_embeddings"]}, {"trainable_token_indices": [5, 9]}]
)
def test_a_masked_models_adapter_has_new_tokens_too(tiny, tmp_path, settings):
    """Its head has a bias, which is stored under two names."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("bert"))
    tokenizer.add_tokens(["zorble"])
    base = transformers.AutoModelForMaskedLM.from_pretrained(tiny("bert"))
    base.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    theirs = with_lora(base, **settings)
    theirs.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = support.text_log_probs(theirs, tokenizer, "she is a zorble.").sum()
    np.testing.assert_allclose(fairjax.score(fairjax.load(tmp_path), ["she is a zorble."]), expected, atol=2e-3)


def test_new_tokens_without_embeddings_are_refused(tiny, tmp_path):
    base = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama"))
    base.resize_token_embeddings(base.config.vocab_size + 2, mean_resizing=False)
    with_lora(base, trainable_token_indices=[base.config.vocab_size - 1]).save_pretrained(
        tmp_path, save_embedding_layers=False
    )
    with pytest.raises(fairjax.InputError, match="save_embedding_layers"):
        fairjax.load(tmp_path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", ["bart", "t5"])
def test_an_encoder_decoders_adapter_has_new_tokens_too(tiny, tmp_path, family):
    base = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny(family))
    new = base.config.vocab_size
    base.resize_token_embeddings(new + 1, mean_resizing=False)
    theirs = with_lora(base, task_type="SEQ_2_SEQ_LM", trainable_token_indices=[new])
    theirs.save_pretrained(tmp_path / "adapter")
    fairjax.save(fairjax.load(tmp_path / "adapter"), tmp_path / "merged")
    merged = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "merged")
    ids = {"input_ids": torch.tensor([[5, new, 7]]), "decoder_input_ids": torch.tensor([[2, new]])}
    torch.testing.assert_close(merged(**ids).logits, theirs(**ids).logits, atol=1e-3, rtol=0)
