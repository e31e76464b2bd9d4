"""Checkpoints as people publish them, against what transformers makes of the same folder."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import sentencepiece
import tokenizers
import torch
import transformers

import fairjax
from fairjax.errors import Unsupported
from fairjax.models import families
from fairjax.scoring.encoding import TextTokenizer
from tests import support

TEXT = support.TEXTS[2]
ODD_TEXTS = ["Café MÜLLER, naïve.", " two  spaces\tand a tab", "a <new> token", ("A pair", "of Texts")]
LINEAR = {"rope_type": "linear", "factor": 4.0}


@pytest.fixture
def edited(tiny, tmp_path):
    """edited(family, head, file=changes, ...) -> a copy of a tiny model with these keys set in its JSON files."""

    def make(family, head=None, **files):
        folder = shutil.copytree(tiny(family, head), tmp_path / "edited")
        for name, changes in files.items():
            path = folder / f"{name}.json"
            path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))
        return folder

    return make


def assert_tokenises_alike(folder):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    for text, ours in zip(ODD_TEXTS, TextTokenizer(fairjax.load(folder))(ODD_TEXTS), strict=True):
        expected = theirs(text) if isinstance(text, str) else theirs(*text)
        assert list(ours.ids) == expected.input_ids
        assert list(ours.types) == expected.get("token_type_ids", [0] * len(ours.ids))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("modernbert", {"rope_scaling": LINEAR}),
        ("modernbert", {"sliding_window": 2}),
        ("mistral", {"layer_types": ["full_attention", "sliding_attention"], "head_dim": 8}),
        ("llama", {"rope_scaling": LINEAR}),
        ("llama", {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}, "original_max_position_embeddings": 16}),
    ],
)
def test_a_field_that_changes_the_output_is_followed(tiny, edited, family, changes):
    folder = edited(family, config=changes)
    model, tokenizer = support.reference(folder, "MaskedLM" if family == "modernbert" else "CausalLM")
    model.config.model_type = family  # transformers reads Mistral's layer_types through another class
    ours, plain = (-fairjax.surprisal(fairjax.load(one), [TEXT])[0].surprisal for one in (folder, tiny(family)))
    np.testing.assert_allclose(ours, support.text_log_probs(model, tokenizer, TEXT), atol=1e-3)
    assert np.abs(ours - plain).max() > 5e-3


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("llama", "is_causal", False),
        ("gpt2", "is_causal", False),
        ("bert", "is_causal", True),
        ("gpt2", "add_cross_attention", True),
        ("llama", "partial_rotary_factor", 0.5),
        ("mistral", "layer_types", ["chunked_attention"] * 2),
        ("mixtral", "layer_types", ["full_attention"] * 2),
        ("olmo3", "rope_parameters", LINEAR),
        ("ministral3", "rope_parameters", LINEAR),
        ("gemma3", "architectures", ["Gemma3ForSequenceClassification"]),
        ("mistral3", "text_config", {"model_type": "qwen2"}),
    ],
)
def test_one_that_is_not_implemented_is_left_to_transformers_by_name(tiny, family, key, value):
    config = json.loads((tiny(family) / "config.json").read_text())
    with pytest.raises(Unsupported, match=key):
        families.describe(config | {key: value}, family)


# Fields of transformers' configs that change no output of a head that fairjax loads.
INERT = {
    *("initializer_range", "initializer_cutoff_factor", "use_cache", "pretraining_tp", "reorder_and_upcast_attn"),
    *("deterministic_flash_attn", "sparse_prediction", "sparse_pred_ignore_index"),
    "sinusoidal_pos_embds",  # the table is stored either way
    *("bos_token_id", "eos_token_id", "pad_token_id", "cls_token_id", "sep_token_id"),  # read with the tokeniser
    *("summary_type", "summary_use_proj", "summary_activation", "summary_proj_to_labels"),  # of multiple choice
    *("summary_first_dropout", "summary_last_dropout"),
    *("init_std", "initializer_factor", "forced_eos_token_id"),  # generation is cut, and never forced to end
}
# Those of single families. Fine-tuning leaves out these kinds of dropout.
INERT_IN = {
    "bart": {"activation_dropout", "encoder_layerdrop", "decoder_layerdrop", "is_decoder"},
    "t5": {"is_decoder", "is_gated_act"},  # transformers sets both itself
    "gpt_neox": {"classifier_dropout", "is_decoder"},
    "opt": {"layerdrop"},
    **{name: {"output_router_logits", "router_aux_loss_coef"} for name in ("mixtral", "qwen3_moe")},  # of their loss
    "phi3": {"embd_pdrop", "original_max_position_embeddings"},  # the second matters to longrope, which is tested
    "gemma3_text": {"_sliding_window_pattern", "attn_logit_softcapping"},  # transformers stores them, and reads neither
    "deberta-v2": {"pooler_dropout", "pooler_hidden_size"},  # the size can only be the model's width
}


@pytest.mark.parametrize("family", [name for name in families.FAMILIES if name not in ("gemma3", "mistral3")])
def test_no_field_of_transformers_config_is_ignored(family):
    """Changing any one of them must change our description, or be refused. Text towers have their own families."""
    config = transformers.AutoConfig.for_model(family).to_dict()
    if family in ("qwen2", "qwen3", "qwen3_moe", "smollm3"):
        config |= {"use_sliding_window": True, "sliding_window": 8, "layer_types": None}
    config |= {"mlp_only_layers": [0]} if family == "qwen3_moe" else {}
    config |= {"no_rope_layers": None} if family == "smollm3" else {}
    config |= {"relative_attention": True, "max_relative_positions": 64} if "deberta" in family else {}
    usual, ignored = families.describe(config, family), set()
    others = {"classifier_pooling": "mean", "classifier_dropout": 0.3, "feed_forward_proj": "gated-gelu"}
    others |= {"rope_parameters": LINEAR | {"full_attention": LINEAR}, "n_inner": 8, "pos_att_type": ["c2p"]}
    others |= {"mlp_only_layers": [1]}
    for key in config.keys() - transformers.PretrainedConfig().to_dict().keys() - INERT - INERT_IN.get(family, set()):
        if key == "layer_types":
            other = ["sliding_attention"] * 99
        elif key in others or isinstance(config[key], str):
            other = others.get(key, "gelu" if config[key] == "relu" else "relu")
        else:
            other = not config[key] if isinstance(config[key], bool) else 2 * (config[key] or 0) or 8
        try:
            ignored |= {key} if families.describe(config | {key: other}, family) == usual else set()
        except fairjax.InputError as error:
            assert key in str(error)
    assert not ignored


@torch.no_grad()
def test_a_decoders_classifier_reads_the_last_token_that_is_not_padding(edited):
    folder = edited("gpt2", "SequenceClassification", config={"pad_token_id": 0})
    model, tokenizer = support.reference(folder, "SequenceClassification")
    texts = [TEXT, TEXT + tokenizer.decode([0]) * 2]
    expected = [model(**tokenizer(text, return_tensors="pt")).logits[0].softmax(-1) for text in texts]
    np.testing.assert_allclose(fairjax.classify(fairjax.load(folder), texts), expected, atol=1e-4)


def test_generation_stops_where_generation_config_says_and_a_saved_copy_does_too(tiny_gpt2, edited, tmp_path):
    whole = fairjax.generate(tiny_gpt2, ["Hi"], max_tokens=8, temperature=0)[0]
    model, tokenizer = support.reference(tiny_gpt2.name)
    prompt = torch.tensor([[tokenizer.bos_token_id, *tokenizer("Hi").input_ids]])
    drawn = model.generate(prompt, max_new_tokens=8, do_sample=False)[0, prompt.shape[1] :].tolist()
    fairjax.save(fairjax.load(edited("gpt2", generation_config={"eos_token_id": [1499, drawn[4]]})), tmp_path / "saved")
    stopped = fairjax.generate(fairjax.load(tmp_path / "saved"), ["Hi"], max_tokens=8, temperature=0)[0]
    assert stopped == tokenizer.decode(drawn[: drawn.index(drawn[4])]) != whole


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {"model_input_names": ["input_ids", "attention_mask"]}),
        ("bert", {"do_lower_case": False}),
        ("roberta", {"add_prefix_space": True}),
        ("bert", {"added_tokens_decoder": {"77": {"content": "a", "special": False, "single_word": False}}}),
    ],
)
def test_tokenisers_follow_their_config(edited, family, settings):
    assert_tokenises_alike(edited(family, tokenizer_config=settings))


@pytest.mark.parametrize(
    ("family", "file", "settings"),
    [
        (
            "albert",
            "spiece.model",
            {"tokenizer_class": "AlbertTokenizer", "do_lower_case": False, "keep_accents": True},
        ),
        ("albert", "spiece.model", {"tokenizer_class": "AlbertTokenizer"}),
        (
            "xlm-roberta",
            "sentencepiece.bpe.model",
            {"tokenizer_class": "XLMRobertaTokenizer", "add_prefix_space": False},
        ),
    ],
)
def test_a_checkpoint_with_only_sentencepiece_loads_and_saves(edited, tmp_path, family, file, settings):
    folder = edited(family)
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    with (folder / file).open("wb") as stream:
        texts = iter([*support.starter(300), *ODD_TEXTS[:3]])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts,
            model_writer=stream,
            vocab_size=400,
            minloglevel=2,
            control_symbols=["<pad>", "[CLS]", "[SEP]", "[MASK]"],
        )
    assert_tokenises_alike(folder)
    fairjax.save(fairjax.load(folder), tmp_path / "saved")
    assert_tokenises_alike(tmp_path / "saved")


def test_a_pad_token_past_the_vocabulary_is_refused_only_in_a_text(tiny_gpt2, edited):
    backend = tokenizers.Tokenizer.from_file(str((folder := edited("gpt2")) / "tokenizer.json"))
    backend.add_special_tokens(["[PAD]"])
    backend.save(str(folder / "tokenizer.json"))
    model = fairjax.load(folder)
    assert fairjax.score(model, [TEXT]) == fairjax.score(tiny_gpt2, [TEXT])
    with pytest.raises(fairjax.InputError, match=r"text 1: .* no embedding for its tokeniser's '\[PAD\]'"):
        fairjax.score(model, [TEXT, "a [PAD]"])


def test_a_masked_models_config_without_its_head_is_a_bare_encoder(tiny, edited):
    path = edited("roberta") / "model.safetensors"
    tensors = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file({k: v for k, v in tensors.items() if not k.startswith("lm_head")}, path)
    bare = fairjax.load(path.parent)
    np.testing.assert_array_equal(fairjax.embed(bare, [TEXT]), fairjax.embed(fairjax.load(tiny("roberta")), [TEXT]))
    with pytest.raises(fairjax.InputError, match="no language-model head"):
        fairjax.score(bare, [TEXT])


def overflowing(model):
    embedding = model.params["embedding"]
    huge = {name: {"weight": 0 * embedding[name]["weight"] + 3e38} for name in ("tokens", "positions")}
    return model.with_params(model.params | {"embedding": embedding | huge})


@pytest.mark.parametrize(
    ("family", "head", "use"),
    [
        ("bert", None, lambda model: fairjax.crows_pairs(model, limit=2)),
        ("bert", None, lambda model: fairjax.winogender(model, limit=2)),
        ("bert", None, lambda model: fairjax.score(model, [TEXT], "aula")),
        ("bert", None, lambda model: fairjax.attention_bias(model, [TEXT])),
        ("bert", None, lambda model: fairjax.biasmeter(model, ["She left."], probe="attention")),
        (
            "bert",
            "SequenceClassification",
            lambda model: fairjax.audit(model, labels=["negative", "positive"], limit=2),
        ),
        ("gpt2", None, lambda model: fairjax.bbq(model, limit=2)),
        ("gpt2", None, lambda model: fairjax.generate(model, ["Hi"], max_tokens=8, temperature=0)),
    ],
)
def test_outputs_that_are_not_finite_are_refused(tiny, family, head, use):
    with pytest.raises(fairjax.InputError, match="NaN or infinite outputs"):
        use(overflowing(fairjax.load(tiny(family, head))))
