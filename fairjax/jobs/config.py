"""From a config file and command-line overrides to a validated job."""

import importlib
import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

from fairjax.data import text
from fairjax.engine.settings import validate
from fairjax.errors import InputError, check_choice
from fairjax.jobs import presets
from fairjax.jobs.base import Job

# Imported by name, so that scoring never waits for the trainer's libraries.
JOBS = {
    "adv_debias": "vectors.AdvDebiasJob",
    "apply_transform": "vectors.ApplyTransformJob",
    "attend": "attend.AttendJob",
    "attention_bias": "attention_bias.AttentionBiasJob",
    "audit": "audit.AuditJob",
    "bbq": "benchmarks.BbqJob",
    "biasmeter": "biasmeter.BiasMeterJob",
    "biasmeter_eval": "biasmeter.DetectionJob",
    "cda": "baselines.AugmentationJob",
    "compare": "compare.CompareJob",
    "contest": "contest.ContestJob",
    "contextual": "baselines.ContextualJob",
    "crows_pairs": "benchmarks.CrowsPairsJob",
    "curate": "curate.CurateJob",
    "curation_trial": "curation_trial.CurationTrialJob",
    "equalise": "baselines.EqualisationJob",
    "evaluate": "downstream.EvaluateJob",
    "evaluate_vectors": "vectors.EvaluateVectorsJob",
    "finetune": "finetune.FineTuneJob",
    "generate": "generate.GenerateJob",
    "index": "search.IndexJob",
    "inlp": "baselines.InlpJob",
    "input_erasure": "baselines.InputErasureJob",
    "leace": "baselines.LeaceJob",
    "linear_debias": "vectors.LinearDebiasJob",
    "pairing": "tagging.PairingJob",
    "partial": "partial.PartialJob",
    "perplexity": "benchmarks.PerplexityJob",
    "scm": "biasmeter.ScmJob",
    "score": "score.ScoreJob",
    "search": "search.SearchJob",
    "search_eval": "search.SearchEvaluationJob",
    "seat": "benchmarks.SeatJob",
    "self_debias": "baselines.SelfDebiasJob",
    "sent_debias": "baselines.SentDebiasJob",
    "similarity": "similarity.SimilarityJob",
    "stereoset": "benchmarks.StereoSetJob",
    "subgroup_auc": "downstream.SubgroupAucJob",
    "subjective_search": "search_pipeline.SearchPipelineJob",
    "tagger": "tagging.TaggerJob",
    "unqover": "downstream.UnqoverJob",
    "winobias": "benchmarks.WinoBiasJob",
    "winogender": "benchmarks.WinogenderJob",
}


def job_class(name: str) -> type[Job]:
    check_choice("job", name, JOBS)
    module, _, attribute = JOBS[name].partition(".")
    return getattr(importlib.import_module(f"fairjax.jobs.{module}"), attribute)


def _override(values: dict[str, Any], key: str, written: str) -> None:
    """Plain values stay strings for the key's own type to convert, so `data=2024` names a file."""
    *parents, last = key.split(".")
    for parent in parents:
        values[parent] = {} if values.get(parent) is None else values[parent]
        if not isinstance(values := values[parent], dict):
            raise InputError(f"--config.{key}: {parent!r} has no keys of its own.")
    structured = written.startswith(("[", "{")) or written == "null"
    values[last] = text.parse_yaml(written, f"--config.{key}") if structured else written


def resolve(name: str, overrides: Mapping[str, str] | None = None) -> Job:
    values = presets.read(name)
    for key, written in (overrides or {}).items():
        _override(values, key, written)
    if not isinstance(values.get("job"), str):
        raise InputError(f"{name}: say which job to run with `job:`, or start from a preset with `extends:`.")
    return validate(job_class(values["job"]), values, name)


def to_yaml(config: Job) -> str:
    values = {"format_version": presets.FORMAT_VERSION, "job": config.job} | config.model_dump(mode="json")
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def describe(config: Job) -> str:
    lines, values = [str(type(config).__doc__), ""], config.model_dump(mode="json")
    for key, field in type(config).model_fields.items():
        value = yaml.safe_dump(values[key], default_flow_style=True).removesuffix("...\n").strip()
        lines += [
            f"--config.{key}={value}",
            textwrap.indent(textwrap.fill(field.description or "", 90), "    "),
        ]
    return "\n".join(lines)
