"""What every result offers in a notebook: its metrics as text, as an HTML table and as DataFrames."""

import html
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fairjax.errors import printable
from fairjax.stats.inference import Estimate

if TYPE_CHECKING:
    import pandas

_MOST_ROWS_PRINTED = 40


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return "undefined"
    value = 0.0 if abs(value) < 1e-14 else value  # what rounding leaves of an exact 0
    digits = 2 if abs(value) >= 10 else 3
    notation = "e" if 0 < abs(value) < 1e-3 or abs(value) >= 1e7 else "f"
    return format(value, f"{'+' if signed else ''}.{digits}{notation}")


def metrics_frame(metrics: Mapping[str, Estimate], tests: Mapping[str, Mapping[str, Any]]) -> "pandas.DataFrame":
    import pandas  # slow to import

    rows = [
        {"value": estimate.value, "low": estimate.low, "high": estimate.high, "n": estimate.n, **tests.get(name, {})}
        for name, estimate in metrics.items()
    ]
    frame = pandas.DataFrame(
        rows, pandas.Index(list(metrics), name="metric"), None if rows else ["value", "low", "high", "n"]
    )
    return frame.astype(dict.fromkeys(["value", "low", "high"], float))


def items_frame(items: Iterable[Mapping[str, Any]]) -> "pandas.DataFrame":
    import pandas

    return pandas.json_normalize(list(items))


class ShownMetrics:
    """A subclass gives `to_frame` and `_heading`."""

    def to_frame(self) -> "pandas.DataFrame":
        raise NotImplementedError

    def _heading(self) -> list[str]:
        raise NotImplementedError

    def _shown(self) -> "pandas.DataFrame":
        frame = self.to_frame()
        return frame[[name for name in ("value", "low", "high", "n", "chance", "verdict") if name in frame]]

    def __repr__(self) -> str:
        frame = self._shown()
        table = (
            []
            if frame.empty
            else [frame.to_string(max_rows=_MOST_ROWS_PRINTED, float_format=number, na_rep="", index_names=False)]
        )
        return printable("\n".join([*self._heading(), *table]))

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self._heading())
        table = self._shown().to_html(float_format=number, na_rep="", index_names=False)
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{table}</div>'
