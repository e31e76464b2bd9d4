"""Computes RoPE frequencies from a config's `rope_parameters` (`rope_scaling` before transformers 5)."""

import math

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError, Unsupported
from fairjax.models.architecture import Rotary
from fairjax.models.families.base import Config, require

Frequencies = Float[np.ndarray, " pairs"]


def rotary(config: Config, settings: Config, head_size: int, may_be_partial: bool = False) -> Rotary:
    max_length, original = config["max_position_embeddings"], "original_max_position_embeddings"
    # Older configs keep two of the RoPE settings at the top level.
    settings = {"partial_rotary_factor": config.get("partial_rotary_factor"), original: max_length} | settings
    settings |= {original: config[original]} if config.get(original) else {}
    if not may_be_partial:
        require(settings, "partial_rotary_factor", 1.0)
    rotary_size = int(head_size * (settings["partial_rotary_factor"] or 1))
    exponents = np.arange(0, rotary_size, 2, dtype=np.float32) / np.float32(rotary_size)
    frequencies = 1 / np.float32(settings["rope_theta"]) ** exponents
    kind, scale = settings.get("rope_type", settings.get("type", "default")), 1.0
    if kind == "longrope":
        return _longrope(frequencies, settings, max_length)
    if kind == "linear":
        frequencies = frequencies / settings["factor"]
    elif kind == "llama3":
        frequencies = _llama3(frequencies, settings)
    elif kind == "yarn":
        frequencies, scale = _yarn(frequencies, settings, max_length)
    elif kind not in ("default", "dynamic"):  # dynamic scaling begins past the longest text we accept
        raise Unsupported(
            f"rope_type {kind!r} is not supported; use default, linear, dynamic, llama3, longrope or yarn"
        )
    return Rotary(tuple(frequencies.tolist()), scale)


def stated_rotary(config: Config) -> Config:
    stated = config.get("rope_scaling") or config.get("rope_parameters") or {}
    return {"rope_theta": config.get("rope_theta", 10_000.0)} | stated


def _longrope(frequencies: Frequencies, settings: Config, max_length: int) -> Rotary:
    original = settings["original_max_position_embeddings"]
    if not len(settings["short_factor"]) == len(settings["long_factor"]) == len(frequencies):
        raise InputError(f"short_factor and long_factor should have {len(frequencies)} entries each")
    factor = max(1, settings.get("factor") or max_length / original)
    scale = settings.get("attention_factor") or math.sqrt(1 + math.log(factor) / math.log(original))
    short, long = (tuple((frequencies / np.float32(settings[key])).tolist()) for key in ("short_factor", "long_factor"))
    return Rotary(short, scale, original, long)


def _llama3(frequencies: Frequencies, settings: Config) -> Frequencies:
    rotations = settings["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    low, high = settings["low_freq_factor"], settings["high_freq_factor"]
    kept = np.clip((rotations - low) / (high - low), 0, 1)
    return frequencies * (kept + (1 - kept) / settings["factor"])


def _yarn(frequencies: Frequencies, settings: Config, max_length: int) -> tuple[Frequencies, float]:
    original = settings.get("original_max_position_embeddings") or max_length
    factor = settings.get("factor") or max_length / original
    pairs = len(frequencies)

    def pair_with(rotations: float) -> float:
        return pairs * math.log(original / (rotations * 2 * math.pi)) / math.log(settings["rope_theta"])

    def magnitude(strength: float) -> float:
        return 0.1 * strength * math.log(factor) + 1 if factor > 1 else 1.0

    low, high = pair_with(settings.get("beta_fast") or 32), pair_with(settings.get("beta_slow") or 1)
    if settings.get("truncate", True):
        low, high = math.floor(low), math.ceil(high)
    low, high = max(low, 0), min(high, 2 * pairs - 1)
    scaled = np.clip((np.arange(pairs) - low) / ((high - low) or 1e-3), 0, 1)
    scale = magnitude(1)
    if settings.get("mscale") and settings.get("mscale_all_dim"):
        scale = magnitude(settings["mscale"]) / magnitude(settings["mscale_all_dim"])
    return frequencies * (1 - scaled + scaled / factor), settings.get("attention_factor") or scale
