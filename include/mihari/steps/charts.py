"""A chart for each of a message's first findings."""

import io
import logging
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
from matplotlib.dates import DateFormatter
from sqlalchemy import select

from mihari.alerts.message import Chart, Finding, Message, one_line
from mihari.alerts.phrases import say, signal_name
from mihari.config.monitor import Monitor
from mihari.errors import MihariError
from mihari.incidents.alert import Alert
from mihari.judging.bands import BAND_COLUMNS, bands
from mihari.judging.block import Block
from mihari.reports.band_chart import band_chart
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace
from mihari.store.frames import read_frame
from mihari.store.results import Results
from mihari.store.tables import verdicts

log = logging.getLogger(__name__)

MAX_CHARTS = 5
_DAYS = {"day": 28, "hour": 3}
_FEWEST_PERIODS = 7


class Charts:
    """Drawn from stored verdicts. Those hold one signal a period, so the run's data fills gaps."""

    def __init__(self, run: Run, results: Results) -> None:
        self._run = run
        self._results = results
        self._latest: Block | None = None

    def added_to(self, message: Message) -> Message:
        charted = [replace(one, chart=self._chart(one)) for one in message.findings[:MAX_CHARTS]]
        return replace(message, findings=(*charted, *message.findings[MAX_CHARTS:]))

    def _chart(self, finding: Finding) -> Chart | None:
        alert, language = finding.alert, self._run.monitor.language
        if alert.signal is None:
            return None
        try:
            png = _png(self._history(alert), alert.signal, self._run.monitor)
        except Exception:
            # Whatever is wrong with a chart, the finding must still go out.
            log.exception("No chart for %r", alert.series)
            return None
        signal = signal_name(alert.signal, language)
        if self._run.monitor.kind == "mats":
            signal = say(language, "grams", signal=signal)
        what = say(language, "chart", signal=signal)
        return Chart(f"{one_line(alert.name or alert.series, 80)}: {what}", png) if png else None

    def _history(self, alert: Alert) -> pd.DataFrame:
        first = self._first_day(alert.day)
        column = verdicts.c
        query = select(
            *(column[name] for name in ("time", "alert", "signal", *BAND_COLUMNS))
        ).where(
            column.monitor == self._run.monitor.name,
            column.series == alert.series,
            column.time >= first.isoformat(),
            column.day <= max(alert.day, self._run.days.last),
        )
        with self._results.database.reading() as connection:
            stored = read_frame(connection, query).set_index("time")
        history = stored.loc[stored["signal"] == alert.signal, list(BAND_COLUMNS)]
        if len(history) < max(len(stored), _DAYS["day"]) and (block := self._block(alert.series)):
            found = bands(block, [alert.series]).set_index("time")
            own = (found["signal"] == alert.signal) & (found.index >= first.isoformat())
            history = found.loc[own, list(BAND_COLUMNS)].combine_first(history)
        history = history.reindex(history.index.union(stored.index))
        return history.assign(alert=history.index.isin(stored.index[stored["alert"]]))

    def _first_day(self, last: date) -> date:
        return last - timedelta(days=_DAYS[self._run.monitor.grain] - 1)

    def _block(self, series: str) -> Block | None:
        """The series' batch of the run's last block, made to start where a chart does."""
        try:
            block = Workspace(self._run).last_block_with(series)
        except MihariError:
            return None
        if self._latest is None or self._latest.batch != block.batch:
            self._latest = replace(block, first_day=self._first_day(self._run.days.last))
        return self._latest


def _png(history: pd.DataFrame, signal: str, monitor: Monitor) -> bytes | None:
    if history["observed"].count() < max(_FEWEST_PERIODS, len(history) / 2):
        return None
    # Without its offset, a time is the monitor's own wall clock.
    moments = pd.to_datetime(history.index.str[:19], format="ISO8601")
    axes = band_chart(history.assign(moment=moments, trend=float("nan")), signal)
    if monitor.language == "ja":
        # In digits, since a worker may have no Japanese font.
        pattern = "%m/%d %H:%M" if monitor.grain == "hour" else "%m/%d"
        axes.xaxis.set_major_formatter(DateFormatter(pattern))  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(file, format="png", dpi=200)
    return file.getvalue()
