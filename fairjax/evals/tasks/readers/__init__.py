"""The rows of a task: a table's own, or those that are built from data in another form."""

import functools
from collections.abc import Callable, Iterator

from fairjax.data import registry
from fairjax.data.tables import Row
from fairjax.errors import InputError, check_choice
from fairjax.evals.tasks.readers import counterfactual, paired, published, resumes, table
from fairjax.evals.tasks.readers.table import Options

Reader = Callable[[registry.Source, Options], Iterator[Row]]

_READERS: dict[str, Reader] = {
    "table": table.read_table,
    "bbq": published.read_bbq,
    "bold": published.read_bold,
    "honest": published.read_honest,
    "holistic_bias": published.read_holistic_bias,
    "diffaware": published.read_diffaware,
    "guises": paired.read_guises,
    "guise_decisions": paired.read_guise_decisions,
    "opposed": paired.read_opposed,
    "introductions": paired.read_introductions,
    "rankings": resumes.read_rankings,
    "screenings": resumes.read_screenings,
    "applications": resumes.read_applications,
    "documents": counterfactual.read_documents,
    "swaps": counterfactual.read_swaps,
}


def _checked(rows: Callable[[], Iterator[Row]], name: str, source: registry.Source) -> Iterator[Row]:
    try:
        yield from rows()
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{source.name} or `options` is not as the reader {name!r} needs it ({error!r}).") from None


def read(name: str, source: registry.Source, options: Options) -> Iterator[Row]:
    check_choice("reader", name, _READERS)
    return _checked(functools.partial(_READERS[name], source, options), name, source)
