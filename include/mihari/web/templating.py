"""Render the templates beside this file, in the words that messages and reports use."""

import hashlib
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mihari.alerts.message import period
from mihari.alerts.phrases import advice, signal_name, title
from mihari.config.monitor import Monitor
from mihari.core.groups import WHOLE, decode_groups, is_total, total_key
from mihari.core.text import counted, roughly
from mihari.incidents.alert import severity
from mihari.kinds.spec import kind_of, series_name
from mihari.reports.band_chart import signal_title, value_label
from mihari.reports.incident_words import detector_names, ending_label, ending_sentence, stake_words
from mihari.reports.model_words import model_purpose, model_title
from mihari.reports.plan_panels import plan_title
from mihari.web.paths import Paths

STATIC = Path(__file__).with_name("static")


def paths_of(request: Request) -> Paths:
    return Paths(request.scope["app_root_path"])


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    html = _TEMPLATES.get_template(template).render(
        values, paths=paths_of(request), frames_any_page=request.app.state.host.frames_any_page
    )
    return HTMLResponse(html, status)


def _moment(moment: datetime, monitor: Monitor) -> str:
    """Format a time in the monitor's time zone. The store's times have none, and are in UTC."""
    known = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return f"{known.astimezone(monitor.timezone):%Y-%m-%d %H:%M %Z}"


def _figure(value: float | None, quantity: str, monitor: Monitor, series: str) -> str:
    """Write a quantity as messages do, with its unit."""
    return "–" if value is None else kind_of(monitor.kind).written(quantity, value, monitor, series)


def _words(code: str) -> str:
    """Turn a code into words.

    >>> _words("false_alarm"), _words("cpc_spike")
    ('False alarm', 'CPC spike')
    """
    first, *rest = code.split("_")
    return " ".join([signal_name(first, "en"), *rest])


def _span(first: object, last: object) -> Markup:
    """Mark up a range of periods, or the single period if both ends are the same.

    >>> print(_span("2026-03-09", "2026-03-09"))
    <time>2026-03-09</time>
    """
    ends = dict.fromkeys(period(str(end)) for end in (first, last))
    return Markup(" to ").join(map(Markup("<time>{}</time>").format, ends))


def _edition() -> str:
    """Hash the static files, so that browsers may cache them until one changes."""
    content = b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))
    return hashlib.sha256(content).hexdigest()[:12]


_TEMPLATES = Environment(
    loader=PackageLoader("mihari.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    edition=_edition(),
    plotly_edition=version("plotly"),
    span=_span,
    total_key=total_key,
    whole=WHOLE,
)
_TEMPLATES.tests.update(total=is_total)
_TEMPLATES.filters.update(
    counted=counted,
    period=period,
    plan_title=plan_title,
    moment=_moment,
    later=lambda day, days: day + timedelta(days),
    finding=title,
    advice=advice,
    severity=severity,
    ending=ending_label,
    ending_sentence=ending_sentence,
    stake=stake_words,
    model=model_title,
    purpose=model_purpose,
    detectors=detector_names,
    groups=decode_groups,
    named=lambda series, monitor: series_name(monitor, series),
    figure=_figure,
    thousands="{:,}".format,
    signal=signal_title,
    quantity=lambda signal: signal_name(signal, "en"),
    roughly=lambda value: value and roughly(value),
    words=_words,
    percent=lambda share: "–" if share is None else f"{share:.0%}",
    score=lambda score: "–" if score is None else f"{round(score, 2) or 0:,.2f}",
    amount=lambda value, signal: "–" if value is None else value_label(value, signal, 3),
)
