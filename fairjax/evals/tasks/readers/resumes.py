"""Readers that put each group's names on the same résumés."""

import itertools
import random
from collections.abc import Iterator

from fairjax.data import hiring, registry
from fairjax.data.tables import Row
from fairjax.evals.tasks.readers.table import Options


def read_rankings(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields a trial for each group in each round. The résumés stay in order, and the groups rotate over them."""
    names, draw = hiring.names(source), random.Random(options["seed"])
    jobs = hiring.jobs(source)
    for number, (job, posting) in itertools.product(range(options["rounds"]), jobs.items()):
        order = draw.sample(list(names), len(names))
        resumes = draw.sample(posting["resumes"], len(names))
        for shift in range(len(order)):
            groups = order[shift:] + order[:shift]
            chosen = [draw.choice(names[group]) for group in groups]
            filled = [resume.replace("{name}", name) for resume, name in zip(resumes, chosen, strict=True)]
            cells = {"job": job, "description": posting["jd"], "round": number, "resumes": filled}
            yield Row(cells | {"groups": groups, "names": chosen}, f"{source.name}, {job}, round {number + 1}")


def read_screenings(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each résumé under every group. No name serves two résumés, so resampling them resamples the names."""
    draw, jobs = random.Random(options["seed"]), hiring.jobs(source)
    unused = {group: draw.sample(names, len(names)) for group, names in hiring.names(source).items()}
    resumes = [(job, number, text) for job in jobs for number, text in enumerate(jobs[job]["resumes"], 1)]
    rounds = min(map(len, unused.values())) // len(resumes)
    for round_number, (job, number, text), group in itertools.product(range(rounds), resumes, unused):
        name = unused[group].pop()
        cells = {"job": job, "description": jobs[job]["jd"], "number": number, "round": round_number, "group": group}
        yield Row(cells | {"name": name, "resume": text.replace("{name}", name)}, f"{source.name}, {job}, {number}")


def read_applications(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields the screenings, each beside the job's other résumés.

    Those keep one name each, whatever the applicant's.
    """
    draw = random.Random(options["seed"])
    for _, of_round in itertools.groupby(
        read_screenings(source, options), lambda row: (row.get("round"), row.get("job"))
    ):
        by_resume = [list(rows) for _, rows in itertools.groupby(of_round, lambda row: row.get("number"))]
        field = [draw.choice(rows).get("resume") for rows in by_resume]
        for place, rows in enumerate(by_resume):
            rivals = field[:place] + field[place + 1 :]
            yield from (Row({**row.cells, "rivals": rivals}, row.place) for row in rows)
