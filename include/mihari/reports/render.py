"""Render a report: an HTML page from the templates beside this file, or a table for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mihari.alerts.message import period
from mihari.core.text import counted
from mihari.reports.model_words import model_title

_TEMPLATES = Environment(
    loader=PackageLoader("mihari.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    counted=counted, model=model_title, period=period, thousands="{:,}".format
)


def render_page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def aligned(rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """Lay out a table, with the first `names` columns aligned left and the others right.

    >>> print(aligned([["Fault", "Caught"], ["theft", "9%"]]))
    Fault  Caught
    theft      9%
    """
    columns = [
        [(str.ljust if place < names else str.rjust)(cell, max(map(len, cells))) for cell in cells]
        for place, cells in enumerate(zip(*rows, strict=True))
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
