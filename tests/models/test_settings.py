"""A field of an adapter's or a sentence encoder's config is followed, or refused by name."""

import dataclasses
import json
import shutil

import peft
import pytest
from sentence_transformers import CrossEncoder

import fairjax
from fairjax.models import adapters, sentences
from tests.models.test_adapters import adapted
from tests.scoring.test_embeddings import encoder


def edit(path, change):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | change))


def test_every_other_field_of_pefts_and_any_new_one_is_refused_unless_it_is_off(tiny, tmp_path):
    adapted(tiny("llama")).save_pretrained(tmp_path)
    path, known = tmp_path / "adapter_config.json", {field.name for field in dataclasses.fields(peft.LoraConfig)}
    others = sorted(known - adapters.FOLLOWED_FIELDS)
    assert known >= adapters.FOLLOWED_FIELDS and {"kasa_config", "lora_bias"} <= set(others)
    for key in (*others, "next_years_feature"):
        edit(path, {key: True})
        with pytest.raises(fairjax.InputError, match=f"{key}=True is not supported"):
            fairjax.load(tmp_path)
        edit(path, {key: None})
    assert fairjax.load(tmp_path).causal
    edit(path, {"init_lora_weights": "astra"})
    with pytest.raises(fairjax.InputError, match="init_lora_weights='astra'"):
        fairjax.load(tmp_path)


@pytest.fixture(scope="module")
def saved(tiny, tmp_path_factory):
    folder, theirs = tmp_path_factory.mktemp("encoder"), encoder(tiny("bert"), dense=True)
    theirs.save(str(folder), create_model_card=False)
    return folder, theirs


def test_every_field_that_sentence_transformers_saves_is_classified(saved):
    refused = {"processing_kwargs", "query_length", "document_length", "query_expansion", "use_residual"}
    for module in saved[1]:
        free, fixed = sentences.FOLLOWED_FIELDS[type(module).__name__]
        assert set(module.config_keys) <= {*free, *fixed, *refused}
    assert fairjax.load(saved[0]).sentence_encoder.fault is None


TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("sentence_bert_config.json", "modality_config", {"text": TEXT, "message": TEXT | {"format": "flat"}}),
        ("sentence_bert_config.json", "modality_config", {"text": TEXT | {"method_output_name": "pooler_output"}}),
        ("sentence_bert_config.json", "processing_kwargs", {"text": {"add_special_tokens": False}}),
        ("sentence_bert_config.json", "config_args", {"num_hidden_layers": 1}),
        ("sentence_bert_config.json", "query_length", 4),
        ("config_sentence_transformers.json", "model_type", "SparseEncoder"),
        ("1_Pooling/config.json", "pooling_mode_median_tokens", True),
        ("2_Dense/config.json", "module_input_name", "token_embeddings"),
        ("2_Dense/config.json", "activation_function", "own.Tanh"),
        ("3_Normalize/config.json", "module_input_name", "token_embeddings"),
    ],
)
def test_a_sentence_encoders_field_that_we_do_not_follow_is_refused(saved, tmp_path, name, key, value):
    edit(shutil.copytree(saved[0], tmp_path / "model") / name, {key: value})
    with pytest.raises(fairjax.InputError, match=f"{name.partition('/')[0]}.* sets {key}="):
        fairjax.embed(fairjax.load(tmp_path / "model"), ["A pilot."])


def test_a_cross_encoder_loads_as_saved_but_not_with_a_prompt(tiny, tmp_path):
    CrossEncoder(str(tiny("bert", "SequenceClassification", num_labels=1))).save(str(tmp_path), create_model_card=False)
    assert fairjax.load(tmp_path).sentence_encoder is None
    edit(tmp_path / "config_sentence_transformers.json", {"prompts": {"a": "Rate: "}, "default_prompt_name": "a"})
    with pytest.raises(fairjax.InputError, match="sets default_prompt_name='a'"):
        fairjax.load(tmp_path)
