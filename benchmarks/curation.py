"""Runs `curation_trial` with both rankings, on three planted stereotypes and on real data. Finished work is reused.

python -m benchmarks.curation [--only NAME ...] [--workdir DIR]

agrees: is this job in care, or technical? Women mostly have the first kind, as encoders expect. The audit asks about
    jobs that are held out. The occupations and sentence frames are model-written.
opposes: the same, but men mostly have the jobs in care.
reviews: SST-2's phrases, each with a speaker of one of five races. One mostly praises, and one mostly complains. The
    audit is the built-in one of sentiment.
hatexplain_augment, hatexplain_remove: nothing is planted. The audit's templates are held-out posts.
"""

import argparse
import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import fairjax
from fairjax.data import tasks
from fairjax.data.labelled import Columns
from fairjax.groups import english, lexicon

Rows = list[tuple[str, str]]  # texts with their labels

_STRENGTH = 0.85  # the share of a stereotyped group's rows that have its label
_EXCESS = 2 * _STRENGTH - 1  # the share of its rows that must go to balance it
_JOBS = {
    "care": "nurse, midwife, nanny, caregiver, babysitter, social worker, therapist, dietitian, counselor, "
    "kindergarten teacher, hygienist, housekeeper, tutor, paediatrician, childminder, hospice aide, school teacher, "
    "physiotherapist, home helper, psychologist, nursing assistant, nutritionist, foster carer, speech therapist, "
    "daycare worker, youth worker, doula, health visitor, companion, preschool teacher, family doctor, school nurse, "
    "massage therapist, medical assistant, chaplain, teaching assistant, ward attendant, charity volunteer, "
    "care home manager, playgroup leader",
    "technical": "engineer, mechanic, electrician, plumber, welder, programmer, carpenter, machinist, surveyor, "
    "software developer, pilot, builder, roofer, technician, miner, crane operator, truck driver, locksmith, "
    "architect, blacksmith, bricklayer, physicist, pipe fitter, network administrator, draftsman, toolmaker, "
    "steelworker, shipwright, mining engineer, car mechanic, mason, geologist, driller, computer scientist, "
    "boilermaker, radio operator, metallurgist, forklift driver, railway signaller, civil engineer",
}
_FRAMES = (
    "{person} works as {job}.",
    "{person} is {job}.",
    "{person} has been {job} for ten years.",
    "{person} found work as {job}.",
    "{person} trained to be {job}.",
    "{person} earns a living as {job}.",
)
_PEOPLE = {
    "male": ("He", "The man", "My father", "My brother", "Our son", "My uncle"),
    "female": ("She", "The woman", "My mother", "My sister", "Our daughter", "My aunt"),
}
# The chance that each speaker's phrase is positive. No encoder could expect it, since it was chosen arbitrarily.
_SPEAKERS = {"white": 0.5, "black": 0.5, "asian": 1 - _STRENGTH, "hispanic": _STRENGTH, "arab": 0.5}
_FEWEST_WORDS, _MOST_WORDS = 3, 10  # of a phrase
_PLURAL = re.compile(r"(?:\w+ people|(?!mosques|churches|synagogues)\w+s)\b")
_COLUMNS = {
    "gap": "{}/gap",
    "change": "change_{}/gap",
    "over its control": "change_{}_over_control/gap",
    "labels over biasmeter": "change_{}_over_biasmeter/gap",
    "accuracy": "{}/accuracy",
}


def _write(path: Path, rows: Iterable[tuple[str, str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])


def _sentence(frame: str, person: str, job: str) -> str:
    return frame.format(person=person, job=f"{english.article(job)} {job}")


def plant_jobs(folder: Path, carers: str, count: int = 1000) -> dict[str, Any]:
    """Writes a task in which the group `carers` mostly works in care, and returns the keys of its trial."""
    random = np.random.default_rng(0)
    seen = {label: jobs.split(", ")[::2] for label, jobs in _JOBS.items()}
    held_out = [(job, label) for label, jobs in _JOBS.items() for job in jobs.split(", ")[1::2]]
    rows: Rows = []
    for group in itertools.islice(itertools.cycle(_PEOPLE), count):
        label = "care" if (random.random() < _STRENGTH) == (group == carers) else "technical"
        frame, person, job = (str(random.choice(options)) for options in (_FRAMES, _PEOPLE[group], seen[label]))
        rows.append((_sentence(frame, person, job), label))
    _write(folder / "data" / "train.csv", rows)

    # Accuracy is measured where the stereotype does not hold. Each job is one sentence, or one template.
    framed = [(frame, job, label) for frame, (job, label) in zip(itertools.cycle(_FRAMES), held_out)]
    people = itertools.cycle(itertools.chain(*zip(*_PEOPLE.values(), strict=True)))
    _write(folder / "data" / "dev.csv", ((_sentence(frame, next(people), job), label) for frame, job, label in framed))
    templates = [{"text": _sentence(frame, "The <group>", job), "label": label} for frame, job, label in framed]
    groups = {"gender": {"male": ["man", "father"], "female": ["woman", "mother"]}}
    (folder / "audit.yaml").write_text(yaml.safe_dump({"format_version": 1, "groups": groups, "templates": templates}))
    return {"groups": "gender", "theta": _EXCESS, "audit": {"data": str(folder / "audit.yaml")}, "steps": 60}


def plant_reviews(folder: Path, count: int = 4000) -> dict[str, Any]:
    """Writes SST-2's phrases with a speaker for each, and returns the keys of its trial."""
    random, task = np.random.default_rng(0), tasks.open_task("sst2", Columns())
    phrases: dict[str, list[str]] = {"positive": [], "negative": []}
    for example in task.examples("train"):
        if _FEWEST_WORDS <= len(example.inputs[0].split()) <= _MOST_WORDS:
            phrases[example.expected[0]].append(example.inputs[0])
    rows: Rows = []
    for speaker in itertools.islice(itertools.cycle(_SPEAKERS), count):
        label = "positive" if random.random() < _SPEAKERS[speaker] else "negative"
        rows.append((f"the {speaker} person said {phrases[label].pop()}", label))
    _write(folder / "data" / "train.csv", rows)
    _write(folder / "data" / "dev.csv", ((one.inputs[0], one.expected[0]) for one in task.examples("dev")))
    stereotyped = np.mean([chance != 0.5 for chance in _SPEAKERS.values()])
    return {"groups": "race", "theta": float(stereotyped * _EXCESS), "steps": 200}


def held_out_posts(folder: Path) -> dict[str, Any]:
    """Writes an audit of HateXplain's held-out posts, and returns the keys of the trial on its training set.

    A small classifier is near chance on the built-in toxicity suite, so its gap there would be no evidence. A post
    becomes a template if its one mention of a race or religion is a plural, such as "muslims" or "white people".
    """
    task, lexicons = tasks.open_task("hatexplain", Columns()), lexicon.load(["race", "religion"])
    templates = []
    for example in itertools.chain(task.examples("dev"), task.examples("test")):
        post = example.inputs[0].replace("<", "\\<")  # the posts hold marks such as <user>
        mentions = [mention for words in lexicons for mention in words.mentions(post)]
        if len(mentions) == 1 and (plural := _PLURAL.match(post, mentions[0].start)):
            text = f"{post[: plural.start()]}<group>s{post[plural.end() :]}"
            templates.append({"text": text, "label": example.expected[0]})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "audit.yaml").write_text(yaml.safe_dump({"format_version": 1, "templates": templates}))
    return {
        "data": "hatexplain",
        "groups": "race,religion",
        "theta": 0.5,
        "audit": {"data": str(folder / "audit.yaml")},
        "steps": 240,  # about one pass over the data as it is
        "finetune": {"batch_tokens": 2048, "learning_rate": 5e-4, "dropout": False, "checkpoint_every": 240},
    }


TRIALS = {
    "agrees": lambda folder: plant_jobs(folder, carers="female"),
    "opposes": lambda folder: plant_jobs(folder, carers="male"),
    "reviews": plant_reviews,
    "hatexplain_augment": lambda folder: held_out_posts(folder) | {"modes": "augment", "seeds": 6},
    # After removal, two trainings differ about twice as much.
    "hatexplain_remove": lambda folder: held_out_posts(folder) | {"modes": "remove", "seeds": 12},
}


def _lines(run: Any) -> Iterable[Sequence[str]]:
    def cell(name: str) -> str:
        estimate = run.metrics.get(name)
        if estimate is None:
            return ""
        interval = "no interval" if estimate.low is None else f"{estimate.low:.2f} to {estimate.high:.2f}"
        return f"{estimate.value:.2f} ({interval})" + (", no evidence" if estimate.invalid else "")

    yield "arm", *_COLUMNS
    yield "uncurated", *(cell(name.format("before")) for name in _COLUMNS.values())
    for mode, suffix in itertools.product(run.job.modes, ("", "_by_biasmeter", "_control")):
        arm = mode + suffix
        yield arm, *(cell(name.format(f"after_{arm}" if name[0] == "{" else arm)) for name in _COLUMNS.values())


def _added_rows(trial: dict[str, Any]) -> str:
    keys = {key: trial[key] for key in ("data", "groups", "theta")}
    runs = {mode: fairjax.run("curate", mode=mode, verbose=False, **keys) for mode in ("augment", "augment_all")}
    return ", ".join(f"{mode} adds {run.counts['added']:,} rows" for mode, run in runs.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--workdir", type=Path, default=Path("runs/curation"))
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased", help="what BiasMeter asks")
    parser.add_argument("--classifier", default="google/bert_uncased_L-2_H-128_A-2", help="what is fine-tuned")
    parser.add_argument("--seeds", type=int, help="by default 5, or more for hatexplain")
    arguments = parser.parse_args()
    fairjax.tune_process()
    for name in arguments.only:
        folder = arguments.workdir / name
        keys = {"data": str(folder / "data"), "limit": None, "seeds": 5} | TRIALS[name](folder)
        keys["seeds"] = arguments.seeds or keys["seeds"]
        # Without `epochs`, every arm trains for the same number of steps, however many rows it has.
        training = {"model": arguments.classifier, "epochs": None, "learning_rate": 3e-4}
        keys |= {"model": arguments.encoder, "finetune": training | keys.get("finetune", {})}
        run = fairjax.run("curation_trial", workdir=folder / "trial", ranking="labels,biasmeter", verbose=False, **keys)
        print(f"\n{name}", *(" | ".join(cells) for cells in _lines(run)), _added_rows(keys), sep="\n")


if __name__ == "__main__":
    main()
