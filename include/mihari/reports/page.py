"""Renders the templates beside this file. Each extends base.html, which inlines page.css."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mihari.alerts.wording import period
from mihari.kinds.words import counted

_TEMPLATES = Environment(
    loader=PackageLoader("mihari.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(counted=counted, period=period, thousands="{:,}".format)


def render_page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
