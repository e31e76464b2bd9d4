"""llama.cpp's server on loopback, as a peer and as a served model. It needs `llama-server` on the PATH."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def is_installed() -> bool:
    return shutil.which("llama-server") is not None


def write_model(model: Any, tokenizer: Any, path: Path, half: str) -> None:
    """Writes a transformers Llama or SmolLM3 with a byte-level tokeniser as a GGUF file.

    `half` is the type of its matrices: "BF16", "F16", "F32", "Q8_0" or "Q4_0".
    """
    import gguf

    config = model.config
    writer = gguf.GGUFWriter(path, config.model_type)
    head_width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe" if config.model_type == "smollm3" else "smollm")
    names = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    names += [f"<unused{n}>" for n in range(config.vocab_size - len(names))]
    writer.add_token_list(names)
    # Only an added token that is marked as one is found whole in a prompt, as <think> must be.
    kinds = [gguf.TokenType.NORMAL] * len(names)
    for number, token in tokenizer.added_tokens_decoder.items():
        kinds[number] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    table, kind = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers),
        gguf.GGMLQuantizationType[half],
    )
    for name, parameter in model.named_parameters():
        tensor = parameter.detach().to("cpu", torch.float32).numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring pairs, not halves
            tensor = tensor.reshape(-1, 2, head_width // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        stored = table.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 2:
            writer.add_tensor(stored, gguf.quantize(tensor, kind), raw_dtype=kind)
        else:
            writer.add_tensor(stored, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server:
    def __init__(self, port: int, log: Path) -> None:
        self.address, self.log = f"http://127.0.0.1:{port}", log

    @property
    def instructions(self) -> str:
        """The widest that this build uses. One made for any x86 processor is several times slower."""
        return next(
            (name for name in ("AVX512_BF16", "AVX512", "AVX2", "NEON") if f"{name} = 1" in self.log.read_text()),
            "none wide",
        )

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError), _DIRECT.open(f"{self.address}/health", timeout=5):
            return True
        return False

    def complete(self, prompts: Sequence[Sequence[int]], count: int, reuse: bool) -> list[list[int]]:
        """Greedy tokens, with one slot a prompt. With `reuse`, a slot skips what it still holds of its last prompt."""

        def one(slot: int) -> list[int]:
            body = {"prompt": list(prompts[slot]), "n_predict": count, "id_slot": slot, "cache_prompt": reuse}
            body |= {"samplers": ["top_k"], "top_k": 1, "ignore_eos": True, "return_tokens": True}
            with _DIRECT.open(f"{self.address}/completion", json.dumps(body).encode(), timeout=600) as reply:
                return json.load(reply)["tokens"]

        with ThreadPoolExecutor(len(prompts)) as pool:
            return list(pool.map(one, range(len(prompts))))


@contextlib.contextmanager
def serving(path: Path, slots: int, length: int, **others: Any) -> Iterator[Server]:
    """`others` are further options of the server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = {"model": path, "host": "127.0.0.1", "port": port, "parallel": slots, "ctx-size": slots * length}
    options |= {"threads": os.cpu_count(), "threads-http": slots + 2, "cache-ram": 0, "log-verbosity": 4} | others
    command = [
        "llama-server",
        "--offline",
        *(str(part) for key, value in options.items() for part in (f"--{key}", value)),
    ]
    log = path.with_suffix(".log")
    server = Server(port, log)
    with log.open("w") as stream, subprocess.Popen(command, stdout=stream, stderr=stream) as process:
        try:
            deadline = time.monotonic() + 120
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield server
        finally:
            process.kill()
