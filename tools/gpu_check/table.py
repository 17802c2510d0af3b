"""The table of the transducer's times, for docs/performance.md."""

import statistics
from collections.abc import Sequence

from tools import markdown

Row = dict[str, str | float | None]
"""The cells by their columns' names. `None` is a figure that was not measured."""


def to_markdown(rows: Sequence[Row]) -> str:
    """Returns the table, with a last row for the geometric mean of each column of ratios."""
    header = list(rows[0])
    means: Row = {header[0]: "Geometric mean"}
    for name in filter(_is_ratio, header):
        ratios = [x for row in rows if isinstance(x := row[name], float)]
        # A mean that leaves a row out would not be that of the table.
        means[name] = statistics.geometric_mean(ratios) if len(ratios) == len(rows) else None
    cells = [[_format(name, row.get(name, "")) for name in header] for row in [*rows, means]]
    return markdown.table(header, cells) + "\n"


def _is_ratio(name: str) -> bool:
    return " / " in name


def _format(name: str, value: str | float | None) -> str:
    if value is None:
        return "not run"
    if isinstance(value, str):
        return value
    return f"{value:.3g}" if _is_ratio(name) else f"{value:,.0f}"
