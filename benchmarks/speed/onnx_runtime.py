"""all-MiniLM-L6-v2 under ONNX Runtime, as a peer for embeddings."""

import functools
from collections.abc import Sequence
from typing import Any

import huggingface_hub
import numpy as np
import transformers

_EXPORT = "Xenova/all-MiniLM-L6-v2"
_BATCH, _MOST_TOKENS = 32, 256  # as in sentence-transformers


@functools.cache
def _opened() -> tuple[Any, Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    path = huggingface_hub.hf_hub_download(_EXPORT, "onnx/model.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session, transformers.AutoTokenizer.from_pretrained(_EXPORT)


def embed(texts: Sequence[str]) -> np.ndarray:
    """Returns unit vectors. Batches hold texts of similar token counts, so that little is padding."""
    session, tokenizer = _opened()
    encoded = tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)
    order, sums = np.argsort(list(map(len, encoded.input_ids))), []
    for start in range(0, len(order), _BATCH):
        rows = {name: [column[index] for index in order[start : start + _BATCH]] for name, column in encoded.items()}
        batch = tokenizer.pad(rows, return_tensors="np")
        (states,) = session.run(["last_hidden_state"], dict(batch))
        sums.append(np.einsum("tlw,tl->tw", states, batch["attention_mask"].astype(np.float32)))
    vectors = np.concatenate(sums)[np.argsort(order)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
