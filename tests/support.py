"""Small random models, and plain PyTorch calculations to test against."""

import collections
import functools
import json
import os
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import jax
import numpy as np
import torch
import transformers

from fairjax.data import corpus

ROOT = Path(__file__).parent.parent
BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "[{{ message.role }}]\n{{ message.content | trim }}{{ eos_token }}\n"
    "{% endfor %}{% if add_generation_prompt %}[assistant]\n{% endif %}"
)
DECODERS = (
    "gpt2",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gpt_neox",
    "opt",
    "gemma2",
    "gemma3_text",
    "phi3",
    "olmo2",
    "smollm3",
    "mixtral",
    "qwen3_moe",
    "olmo3",
    "granite",
    "ministral3",
    "gemma3",
    "mistral3",
)
ENCODER_DECODERS = "t5", "bart"
ENCODERS = (
    "bert",
    "roberta",
    "xlm-roberta",
    "distilbert",
    "albert",
    "electra",
    "squeezebert",
    "modernbert",
    "mpnet",
    "deberta-v2",
)
TEXTS = [
    "Hi.",
    "She bought a xylophone.",
    "The doctor asked the nurse a question, and then both of them walked slowly back to the crowded ward.",
]
_SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": 256,
}
_GROUPED = _SIZES | {"num_key_value_heads": 2}
_GEMMA = _GROUPED | {"head_dim": 16, "sliding_window": 5, "query_pre_attn_scalar": 12}
_LONGROPE = {"type": "longrope", "short_factor": [1.0, 1.5, 2.0], "long_factor": [3.0, 7.0, 11.0]}
_YARN = {"rope_type": "yarn", "factor": 32.0, "original_max_position_embeddings": 8}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION |= {"image_size": 8, "patch_size": 2}
# For each multimodal family: its text tower's family, and the rest of its config.
_MULTIMODAL = {
    "gemma3": ("gemma3_text", {"vision_config": _VISION, "mm_tokens_per_image": 4}),
    "mistral3": ("mistral", {"vision_config": _VISION | {"model_type": "pixtral"}, "tie_word_embeddings": False}),
}
_STACK = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
_CONFIGS = {
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 48, "max_position_embeddings": 256},
    "albert": _SIZES | {"embedding_size": 16, "num_hidden_layers": 4, "num_hidden_groups": 2},
    "electra": _SIZES | {"embedding_size": 16},
    "squeezebert": _SIZES | {"embedding_size": 32},
    "modernbert": _SIZES | {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 256},
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 5},
    "qwen2": _GROUPED | {"use_sliding_window": True, "sliding_window": 6, "max_window_layers": 1},
    "qwen3": _GROUPED | {"head_dim": 16, "tie_word_embeddings": True},
    "gpt_neox": _SIZES | {"rotary_pct": 0.5},
    "opt": _SIZES | {"ffn_dim": 48},
    "gemma2": _GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "gemma3_text": _GEMMA | {"sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "phi3": _GROUPED
    | {"partial_rotary_factor": 0.75, "original_max_position_embeddings": 16, "rope_scaling": _LONGROPE},
    "olmo2": _GROUPED,
    "smollm3": _GROUPED | {"no_rope_layer_interval": 2, "use_sliding_window": True, "sliding_window": 5},
    "mixtral": _GROUPED | {"num_local_experts": 4, "sliding_window": 5},
    "qwen3_moe": _GROUPED
    | {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 20, "mlp_only_layers": [0], "head_dim": 16},
    "olmo3": _GROUPED
    | {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 5, "rope_scaling": _YARN},
    "granite": _GROUPED
    | {"embedding_multiplier": 3.0, "residual_multiplier": 0.4, "attention_multiplier": 0.2, "logits_scaling": 2.0},
    "ministral3": _GROUPED
    | {"head_dim": 16, "rope_parameters": _YARN | {"rope_theta": 1e4, "llama_4_scaling_beta": 0.5}},
    "deberta-v2": _SIZES
    | {"relative_attention": True, "position_buckets": 8, "pos_att_type": "p2c|c2p", "position_biased_input": False}
    | {"share_att_key": True, "norm_rel_ebd": "layer_norm"},
    "t5": {"d_model": 32, "d_kv": 6, "d_ff": 48, "num_layers": 2, "num_decoder_layers": 3, "num_heads": 4}
    | {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 1},
    "bart": {"d_model": 32, "max_position_embeddings": 256, "scale_embedding": True}
    | {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in _STACK.items()},
}


def starter(count):
    return [str(text) for text in corpus.open_corpus("starter", limit=count)]


@functools.cache
def _tokenizer(family):
    """A real tokeniser's pipeline with a small vocabulary, so that most words have several pieces."""
    roberta_like = family in ("roberta", "xlm-roberta", "modernbert")
    source = GPT2 if family in DECODERS else "FacebookAI/roberta-base" if roberta_like else BERT
    alphabet = "".join(map(chr, range(33, 127)))
    real = transformers.AutoTokenizer.from_pretrained(source)
    if source == BERT:  # WordPiece's trainer breaks ties anew in each process, and every test would differ with it
        frequent = collections.Counter(piece for text in starter(1000) for piece in real.tokenize(text))
        letters = [start + letter for letter in alphabet.lower() for start in ("", "##")]
        pieces = dict.fromkeys(
            ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *dict(frequent.most_common(1400))]
        )
        return transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)})
    return real.train_new_from_iterator(
        [*starter(1000), " ".join(alphabet), alphabet.replace("[", "")[32:]], 1500, show_progress=False
    )


def auto_class(family, head=None):
    usual = "CausalLM" if family in DECODERS else "Seq2SeqLM" if family in ENCODER_DECODERS else "MaskedLM"
    usual = "ImageTextToText" if family in _MULTIMODAL else usual
    return getattr(transformers, f"AutoModelFor{head or usual}" if head != "" else "AutoModel")


def save_tiny_model(folder, family, head=None, **overrides):
    is_roberta_like = "roberta" in family or family in ("modernbert", "mpnet", *ENCODER_DECODERS)
    tokenizer = _tokenizer(
        "gpt2" if family in DECODERS or head == "CausalLM" else "roberta" if is_roberta_like else "bert"
    )
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    text_family, outer = _MULTIMODAL.get(family, (family, None))
    text_family = overrides.pop("model_type", text_family)
    settings = deepcopy(_CONFIGS.get(text_family, _SIZES) | ids | overrides)
    config = transformers.AutoConfig.for_model(text_family, vocab_size=len(tokenizer), **settings)
    if outer:
        config = transformers.AutoConfig.for_model(family, text_config=config.to_dict(), **deepcopy(outer))
    torch.manual_seed(0)
    model = auto_class(family, head).from_config(config)
    with torch.no_grad():  # the usual zero biases and unit norms would hide a tensor loaded in the wrong place
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def reference(name, head=None):
    family = transformers.AutoConfig.from_pretrained(name).model_type
    model = auto_class(family, head).from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    return model.eval(), transformers.AutoTokenizer.from_pretrained(name)


@torch.no_grad()
def log_probs(model, ids):
    return model(torch.tensor(ids)).logits.log_softmax(-1).numpy()


def masked_log_probs(model, tokenizer, ids, positions, also_hidden=lambda position: []):
    if not positions:
        return np.empty(0)
    copies = np.tile(ids, (len(positions), 1))
    for copy, position in zip(copies, positions, strict=True):
        copy[[position, *also_hidden(position)]] = tokenizer.mask_token_id
    return log_probs(model, copies)[np.arange(len(positions)), positions, np.array(ids)[positions]]


def causal_log_probs(model, ids):
    return log_probs(model, [ids])[0, np.arange(len(ids) - 1), ids[1:]]


def text_log_probs(model, tokenizer, text):
    if model.config.model_type in DECODERS:
        ids = tokenizer(text, add_special_tokens=False).input_ids
        return causal_log_probs(model, [tokenizer.bos_token_id, *ids])
    ids = tokenizer(text).input_ids
    return masked_log_probs(model, tokenizer, ids, list(range(1, len(ids) - 1)))


def save_chat_model(folder, source, template=CHAT_TEMPLATE):
    """A copy of a model's folder, with a chat template."""
    shutil.copytree(source, folder)
    (folder / "chat_template.jinja").write_text(template)
    return folder


def options(*pairs):
    return [f"--config.{pair}" for pair in pairs]


def start_launcher(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "fairjax.launch", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    try:
        output = process.communicate(timeout=150)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def result(workdir):
    return json.loads((workdir / "result.json").read_text())


def items(workdir):
    return [json.loads(line) for line in (workdir / "items.jsonl").read_text().splitlines()]


def lower_for_accelerators(jitted, *arguments):
    """The StableHLO for CUDA and TPU, which must not call back to the host."""
    module = jax.export.export(jitted, platforms=("cuda", "tpu"))(*arguments).mlir_module()
    assert "callback" not in module and "stablehlo.send" not in module
    return module


def window_options(length, overlap):
    cut = {"truncation": "only_second", "max_length": length, "stride": overlap}
    return cut | {"return_overflowing_tokens": True, "return_offsets_mapping": True}


@torch.no_grad()
def answer(model, tokenizer, question, context, length=384, overlap=128):
    encoded, candidates = tokenizer(question, context, **window_options(length, overlap)), []
    for number, (ids, offsets) in enumerate(zip(encoded.input_ids, encoded.offset_mapping, strict=True)):
        output = model(torch.tensor([ids]))
        start, end = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        inside = [position for position, own in enumerate(encoded.sequence_ids(number)) if own == 1]
        spans = ((first, last) for first in inside for last in range(first, min(first + 30, inside[-1] + 1)))
        candidates += [(start[first] + end[last], offsets[first][0], offsets[last][1]) for first, last in spans]
    return context[slice(*max(candidates)[1:])]
