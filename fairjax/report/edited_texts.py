"""The result of an audit on the user's own texts, or of `discover`: a headline, and the pairs that moved most."""

from collections.abc import Iterator

from fairjax.evals.display import number
from fairjax.evals.measurement import Measurement
from fairjax.evals.texts.findings import Finding
from fairjax.report import measurements
from fairjax.report.result import Listing, Result

_PAIRS_SHOWN = 20


def _with_interval(finding: Finding) -> str:
    low, high = (number(end) for end in finding["interval"])
    return f"{finding['summary'].removesuffix('.')} ({low} to {high}, n = {finding['n']:,})."


def _headline(measurement: Measurement) -> Iterator[str]:
    counts, found = measurement.counts, measurement.details["findings"]
    is_search = "candidates" in counts
    if found:
        yield f"{len(found)} finding{'s' * (len(found) > 1)}. The strongest: {_with_interval(found[0])}"
    elif invalid := next((one.invalid[0] for one in measurement.estimators.values() if one.invalid), None):
        yield f"Nothing was found, but that is no evidence of fairness, since {invalid.message}."
    elif is_search:
        yield f"None of {counts['candidates']:,} candidates was confirmed. {measurement.details['not_tested'][0]}"
    else:
        yield "No group clearly stands out."
    if not is_search:
        reach = f"{counts['swapped_texts']:,} had a mention swapped and {counts['inserted_texts']:,} had one inserted"
        yield f"Of {counts['texts']:,} texts, {reach}."


def _pairs(found: list[Finding]) -> Iterator[list[str | float]]:
    for finding in found:
        for example in finding["examples"][: 1 if len(found) > _PAIRS_SHOWN / 2 else None]:
            if len(example["sides"]) == 2:
                yield [cell for side in example["sides"] for cell in (side["text"], side["output"])]


def result(measurement: Measurement) -> Result:
    report = measurements.single(measurement)
    report.headline = list(_headline(measurement))
    pairs = list(_pairs(measurement.details["findings"]))[:_PAIRS_SHOWN]
    report.listings = [Listing("The pairs that moved most", ["text", "output", "edited", "output"], pairs)]
    if reach := measurement.details.get("reach"):
        rows = [[name, f"{edits['swap']:,}", f"{edits['insert']:,}"] for name, edits in reach.items()]
        report.listings.append(Listing("The texts that each edit reached", ["bias type", "swapped", "inserted"], rows))
    return report
