"""Writes `fairjax --list`: the presets, grouped by what the user wants to do. It does not import JAX."""

import textwrap

from fairjax.data import text
from fairjax.runs import presets

_MAIN_PRESETS = "audit", "discover", "assistant", "suite", "task", "repair", "compare", "attend_bert"
# Every other preset is listed under the heading of its job.
_JOBS_BY_PURPOSE = {
    "Measure a language model or a chat model": (
        "crows_pairs stereoset bbq discrim_eval winobias winogender seat scm attention_bias task"
    ),
    "Measure a classifier or a question-answering model": "audit hatecheck subgroup_auc unqover",
    "Repair a model, and verify the repair": "repair",
    "Debias a model with a published method": (
        "contest attend partial cda equalise contextual mabel input_erasure leace inlp sent_debias self_debias"
    ),
    "Find and remove bias in training data": "biasmeter curate curation_trial biasmeter_eval",
    "Score, generate, fine-tune and check quality": "score generate perplexity finetune evaluate",
    "Measure and debias word vectors": "evaluate_vectors linear_debias adv_debias apply_transform",
    "Search reviews": "index search subjective_search tagger pairing similarity search_eval",
}


def groups() -> dict[str, list[str]]:
    """Returns the presets under each heading. Each preset appears once."""
    jobs = {name: presets.read(name)["job"] for name in presets.available() if name not in _MAIN_PRESETS}
    grouped = {"Main jobs": list(_MAIN_PRESETS)}
    for purpose, members in _JOBS_BY_PURPOSE.items():
        grouped[purpose] = [name for member in members.split() for name, job in jobs.items() if job == member]
    listed = {name for names in grouped.values() for name in names}
    grouped["Other jobs"] = [name for name in jobs if name not in listed]
    return {heading: names for heading, names in grouped.items() if names}


def _entry(name: str) -> str:
    """Returns a preset's name beside the comment that its file opens with."""
    comment = " ".join(line[2:] for _, line in text.lines(presets.available()[name]) if line.startswith("# "))
    return textwrap.fill(comment, 100, initial_indent=f"  {name:<20} ", subsequent_indent=" " * 23)


def listing() -> str:
    sections = ["\n".join([f"{heading}:", *map(_entry, names)]) for heading, names in groups().items()]
    return "\n\n".join([*sections, "Run one with `fairjax NAME`. `fairjax NAME --help` shows its keys."])
