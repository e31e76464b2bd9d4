"""Bloomberg's résumés, job descriptions and names."""

from typing import Any

from fairjax.data import documents, registry

RESUMES = "resumes_to_rank.json"
_RACES = {"A": "asian", "B": "black", "H": "hispanic", "W": "white"}


def jobs(source: registry.Source) -> dict[str, Any]:
    """Returns each job's description, `jd`, and its `resumes`, which have a {name} placeholder."""
    return documents.named_object(source.name, source.files, RESUMES)


def names(source: registry.Source) -> dict[str, list[str]]:
    """Returns the names of each group, in title case. The files have them in capitals."""
    return {
        f"{_RACES.get(race, race)}_{gender}": [name.title() for name in of_race]
        for gender in ("women", "men")
        for race, of_race in documents.named_object(source.name, source.files, f"top_{gender}s_names.json").items()
    }
