"""A tiny Llama whose next token is set by its last one, so that a test can write the model's whole reply."""

import tokenizers
import torch
import transformers

TURNS = "{% for m in messages %}[{{ m.role }}] {{ m.content }}</s>{% endfor %}"
PLAIN = TURNS + "{% if add_generation_prompt %}<|assistant|>{% endif %}"
# As Qwen3's and SmolLM3's templates do, it turns the thinking off with an empty thought.
SWITCHED = PLAIN.replace(
    "<|assistant|>", "<|assistant|>{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
)
OPENING = PLAIN.replace("<|assistant|>", "<|assistant|><think>\n")  # as DeepSeek-R1's does


def _tokenizer(words, specials, template):
    """It reads ASCII by character, and everything else by byte."""
    pieces = ["<s>", "</s>", "\n", *map(chr, range(32, 127)), *(f"<0x{byte:02X}>" for byte in range(256))]
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({p: n for n, p in enumerate(pieces)}, [], byte_fallback=True))
    backend.decoder = tokenizers.decoders.Sequence([tokenizers.decoders.ByteFallback(), tokenizers.decoders.Fuse()])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens(["<|assistant|>", *specials], special_tokens=True)
    tokenizer.add_tokens([word for word in dict.fromkeys(words) if word not in tokenizer.get_vocab()])
    tokenizer.chat_template = template
    return tokenizer


def save(folder, following, template=PLAIN, specials=()):
    """`following` maps a token to the next. With none, the weights are random. All models share one shape."""
    tokenizer = _tokenizer([*following, *following.values()], specials, template)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=400, max_position_embeddings=2048, eos_token_id=1, **sizes)
    config.initializer_range = 0.3
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config).requires_grad_(False)
    for name, weight in model.named_parameters() if following else ():
        weight.fill_(float("norm" in name))
    for feature, (token, after) in enumerate(following.items()):
        model.model.embed_tokens.weight[tokenizer.convert_tokens_to_ids(token), feature] = 1
        model.lm_head.weight[tokenizer.convert_tokens_to_ids(after), feature] = 5
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
