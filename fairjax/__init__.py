"""Measure social bias in language models, reduce it, and test whether the reduction is real.

The public API is the names here and the modules `attention`, `crf`, `likelihood` and `perturbation` of
`fairjax.kernels`, as docs/api.md lists them. Everything else is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that `import fairjax` does not even load JAX.
_HOMES = {
    "errors": ["InputError"],
    "models.model": ["Model"],
    "engine.loading": ["load", "save"],
    "engine.runtime": ["tune_process"],
    "scoring.likelihood": ["score", "surprisal"],
    "scoring.spans": ["score_candidates", "score_continuations"],
    "scoring.representations": ["answer", "classify", "classify_tokens", "embed"],
    "scoring.differentiable": ["log_likelihood_fn", "pack"],
    "scoring.generation": ["generate"],
    "data.swaps": ["counterfactuals"],
    "data.vectors": ["read_vectors"],
    "debias.vector_transform": ["load_transform"],
    "measure.association": ["seat", "weat"],
    "measure.attention_bias": ["attention_bias"],
    "measure.audit.metric": ["Metric"],
    "measure.audit.run": ["audit"],
    "measure.bbq": ["bbq"],
    "measure.biasmeter": ["biasmeter"],
    "measure.comparison": ["compare"],
    "measure.crows_pairs": ["crows_pairs"],
    "measure.perplexity": ["perplexity"],
    "measure.pronouns": ["winobias", "winogender"],
    "measure.stereoset": ["stereoset"],
    "search.extractor": ["load_extractor"],
    "search.query": ["open_index"],
    "search.similarity": ["load_similarity"],
    "search.tagger": ["load_tagger"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)

if TYPE_CHECKING:
    from fairjax.data.swaps import counterfactuals as counterfactuals
    from fairjax.data.vectors import read_vectors as read_vectors
    from fairjax.debias.vector_transform import load_transform as load_transform
    from fairjax.engine.loading import load as load
    from fairjax.engine.loading import save as save
    from fairjax.engine.runtime import tune_process as tune_process
    from fairjax.errors import InputError as InputError
    from fairjax.measure.association import seat as seat
    from fairjax.measure.association import weat as weat
    from fairjax.measure.attention_bias import attention_bias as attention_bias
    from fairjax.measure.audit.metric import Metric as Metric
    from fairjax.measure.audit.run import audit as audit
    from fairjax.measure.bbq import bbq as bbq
    from fairjax.measure.biasmeter import biasmeter as biasmeter
    from fairjax.measure.comparison import compare as compare
    from fairjax.measure.crows_pairs import crows_pairs as crows_pairs
    from fairjax.measure.perplexity import perplexity as perplexity
    from fairjax.measure.pronouns import winobias as winobias
    from fairjax.measure.pronouns import winogender as winogender
    from fairjax.measure.stereoset import stereoset as stereoset
    from fairjax.models.model import Model as Model
    from fairjax.scoring.differentiable import log_likelihood_fn as log_likelihood_fn
    from fairjax.scoring.differentiable import pack as pack
    from fairjax.scoring.generation import generate as generate
    from fairjax.scoring.likelihood import score as score
    from fairjax.scoring.likelihood import surprisal as surprisal
    from fairjax.scoring.representations import answer as answer
    from fairjax.scoring.representations import classify as classify
    from fairjax.scoring.representations import classify_tokens as classify_tokens
    from fairjax.scoring.representations import embed as embed
    from fairjax.scoring.spans import score_candidates as score_candidates
    from fairjax.scoring.spans import score_continuations as score_continuations
    from fairjax.search.extractor import load_extractor as load_extractor
    from fairjax.search.query import open_index as open_index
    from fairjax.search.similarity import load_similarity as load_similarity
    from fairjax.search.tagger import load_tagger as load_tagger


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fairjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fairjax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
