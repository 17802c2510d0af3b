"""Writes figures as Markdown."""

from collections.abc import Iterable

from tools.markdown import table as table

Figures = dict[str, str]
"""What a section has measured, by the names that page.md gives it."""

NO_DATA = "(not measured without `../shared/data`)"


def milliseconds(seconds: float) -> str:
    value = seconds * 1e3
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def span(values: Iterable[float], digits: int = 1, notation: str = "f") -> str:
    """Returns "0.8 to 1.1", or one number if both ends round to it."""
    ordered = sorted(values)
    ends = (f"{x:.{digits}{notation}}" for x in (ordered[0], ordered[-1]))
    return " to ".join(dict.fromkeys(ends))
