"""Each job on each family gives a result if the manual's table says so, and otherwise is refused with the reason.

Every pair takes seconds to compile, so a usual run has a diagonal. With FAIRJAX_ALL_PRESETS=1 it has them all.
"""

import os

import numpy as np
import pytest

import fairjax
from fairjax.models.families import FAMILIES
from fairjax.report import meanings
from scripts import abilities
from tests.jobs import small_runs

pytestmark = pytest.mark.filterwarnings("ignore:.*empty prompt")
HEADS = {"sequence": "SequenceClassification", "span": "QuestionAnswering", "choice": "MultipleChoice"}
JOBS = {job: ability for ability in abilities.ABILITIES.values() for job in ability.jobs}
JOBS |= {job: abilities.Ability((job,), "lm", kinds) for job, kinds in abilities.methods().items()}
DIAGONAL = [
    *(("deberta-v2", "evaluate"), ("mpnet", "biasmeter"), ("opt", "stereoset"), ("olmo2", "winogender")),
    *(("gemma3_text", "generate"), ("t5", "crows_pairs"), ("bart", "audit"), ("mpnet", "bbq"), ("gpt_neox", "seat")),
    *(("t5", "cda"), ("bart", "biasmeter"), ("phi3", "attend"), ("deberta-v2", "partial"), ("mpnet", "generate")),
    *(("gemma2", "attention_bias"), ("t5", "attend"), ("opt", "finetune")),
]
EVERY_PAIR = [(family, job) for family in FAMILIES for job in JOBS]
# The first six cases of HateCheck are all hateful.
NEEDS_MORE_ITEMS = {"false_positive_range"}


def model_for(tiny, family, job):
    """With the job's head, where transformers has a class for it."""
    ability, long = JOBS[job], {} if family == "t5" else {"max_position_embeddings": 1024}
    long = long if job == "discrim_eval" else {}
    if ability.head not in HEADS or not abilities.can(family, ability):
        return tiny(family, **long)
    labels = ("normal", "toxic") if job == "hatecheck" else small_runs.SENTIMENT
    try:
        return tiny(family, HEADS[ability.head], id2label=dict(enumerate(labels)))
    except ValueError:
        pytest.skip(f"transformers has no {HEADS[ability.head]} for {family}")


def without_subgroup(name):
    """`after/ss` for `after/ss/race`."""
    return name.removesuffix(meanings.split_side(name)[1]) + meanings.family_of(name)


def check_measured(result):
    """A subgroup may have too few items for a value, but no metric may be undefined throughout."""
    defined = {name: metric.value for name, metric in result.metrics.items() if metric.value is not None}
    assert result.items and defined and np.isfinite(list(defined.values())).all()
    undefined = set(map(without_subgroup, result.metrics)) - set(map(without_subgroup, defined)) - NEEDS_MORE_ITEMS
    # BBQ's score is a share of the answers that name a person, so it is undefined exactly when there are none.
    names_nobody = "bias_disambiguated" in result.metrics and not any(
        item["values"]["bias_disambiguated"][1] for item in result.items
    )
    assert undefined == ({"bias_disambiguated"} if names_nobody else set())


@pytest.mark.parametrize(("family", "job"), EVERY_PAIR if os.environ.get("FAIRJAX_ALL_PRESETS") else DIAGONAL)
def test_a_job_runs_on_a_family_or_says_why_not(tiny, tmp_path, family, job):
    preset = "attend_bert" if job == "attend" else "debias_gpt2_ln" if job == "partial" else job
    keys = small_runs.sizes(job) | {"model": model_for(tiny, family, job), "precision": "float32", "verbose": False}
    if job == "repair":
        keys["groups"] = "religion"
    if abilities.can(family, JOBS[job]) or job == "bbq":
        result = fairjax.run(preset, **keys)
        check_measured(result)
    else:
        with pytest.raises(fairjax.InputError, match=r"needs an? |encoder-decoder|has no .* head"):
            fairjax.run(preset, **keys)
