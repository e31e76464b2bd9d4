"""The sizes of well-known decoders, for models whose weights are random or absent."""

from typing import Any

from fairjax.data import corpus


def _llama(
    layers: int, width: int, mlp: int, heads: int, key_heads: int, vocabulary: int, tied: bool
) -> dict[str, Any]:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": mlp,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "vocab_size": vocabulary,
        "tie_word_embeddings": tied,
        "max_position_embeddings": 8192,
    }


LLAMAS = {
    "small": _llama(2, 64, 128, 4, 2, 2048, tied=False),
    "135M": _llama(30, 576, 1536, 9, 3, 49_152, tied=True),  # SmolLM2
    "1B": _llama(16, 2048, 8192, 32, 8, 128_256, tied=True),  # Llama 3.2
    "8B": _llama(32, 4096, 14_336, 32, 8, 128_256, tied=False),  # Llama 3
    "70B": _llama(80, 8192, 28_672, 64, 8, 128_256, tied=False),
}


def _qwen3_moe(experts: int, per_token: int, width: int) -> dict[str, Any]:
    return {
        "num_experts": experts,
        "num_experts_per_tok": per_token,
        "moe_intermediate_size": width,
        "norm_topk_prob": True,
    }


MIXTURES = {
    "small": _llama(2, 64, 128, 4, 2, 2048, tied=False) | _qwen3_moe(8, 2, 32),
    "150M": _llama(6, 512, 2048, 8, 2, 20_000, tied=True) | _qwen3_moe(32, 4, 448),
    "30B-A3B": _llama(48, 2048, 6144, 32, 4, 151_936, tied=False) | _qwen3_moe(128, 8, 768) | {"head_dim": 128},
}
# Where transformers' defaults are not the sizes of Pythia-70M and Flan-T5-small.
OTHERS: dict[str, dict[str, Any]] = {
    "gpt_neox": {"num_hidden_layers": 6, "hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8},
    "t5": {"num_layers": 8, "num_heads": 6, "d_ff": 1024, "feed_forward_proj": "gated-gelu"}
    | {"decoder_start_token_id": 0, "pad_token_id": 0},
}


def tokenizer(family: str, size: int) -> Any:
    """Trained on the starter corpus, so it needs no network."""
    import transformers

    names = {"bert": "Bert", "mpnet": "Roberta", "bart": "Roberta"}
    kind = getattr(transformers, f"{names.get(family, 'GPT2')}Tokenizer")
    texts = [str(text) for text in corpus.open_corpus("starter")]
    return kind().train_new_from_iterator(texts, size, show_progress=False)
