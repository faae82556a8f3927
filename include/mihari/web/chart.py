"""Build the JSON that the browser's charts draw. None of it is a user's text."""

from typing import Any

import numpy as np
import pandas as pd

from mihari.incidents.incident import Incident
from mihari.kinds.spec import find_quantity
from mihari.reports.band_chart import agreeing_band, signal_title
from mihari.reports.evidence import Evidence, SeriesEvidence, money_signals, ratios_of
from mihari.web.content.series_history import SeriesHistory
from mihari.web.content.weights import Weights

_LINES = ("observed", "expected", "low", "high", "trend", "level")
_LONG_GAP = pd.Timedelta(hours=6)


def series_chart(history: SeriesHistory, focus: str, incident: Incident | None) -> dict[str, Any]:
    """List every signal, then the score, over the periods that have a band or a verdict."""
    verdicts = history.frame.set_index("time")
    series = SeriesEvidence(history.monitor, verdicts, history.bands)
    times = series.times
    shown = history.at(focus)
    signals, opens_on = _signals(series, focus)
    verdicts = verdicts.reindex(times)
    score = {"observed": _listed(verdicts["score"]), "threshold": _listed(verdicts["threshold"])}
    spans = [one.incident for one in history.incidents if one.incident.state != "withdrawn"]
    found = [one for one in history.verdicts if one.has_finding]
    return {
        "grain": history.monitor.grain,
        "times": list(times),
        "signals": [*signals, {"name": "score", "title": "Score", **score}],
        "alerts": [[times.get_loc(one.time), one.signal] for one in found if one.alert],
        "ongoing": [[times.get_loc(one.time), one.signal] for one in found if not one.alert],
        "incidents": [[one.first, one.last, one == incident] for one in spans],
        "signal": shown and opens_on.get(shown.signal, shown.signal),
        "focus": focus,
    }


def weight_chart(weights: Weights) -> dict[str, Any]:
    """List a mat's weights, with a break at each long gap, lest it look like a steady weight."""
    readings = weights.readings
    waits = readings["time"].diff().shift(-1)
    before_gap = readings[waits > max(_LONG_GAP, 4 * pd.Timedelta(waits.median()))]
    broken = pd.concat([readings, before_gap.assign(weight=np.nan)]).sort_index(kind="stable")
    return {
        name: {"time": frame["time"].dt.strftime("%Y-%m-%d %H:%M:%S").tolist()}
        | {str(column): _listed(frame[column]) for column in frame.columns.drop("time")}
        for name, frame in weights._replace(readings=broken)._asdict().items()
    }


def _signals(
    series: SeriesEvidence, focus: str | None
) -> tuple[list[dict[str, Any]], dict[str | None, str]]:
    """List the signals, then conversions and revenue, which are judged as ratios.

    Also return, for each of those ratios, the amount that its sentences count.
    """
    bands = {name: band.reindex(series.times) for name, band in series.bands.items()}
    signals = [_signal([name], series.as_judged(name, focus), bands[name]) for name in bands]
    amounts: dict[str | None, str] = {}
    for name in money_signals(series.monitor):
        if name in bands and (evidence := series.as_told(name, focus)).given:
            ratios = ratios_of(evidence.quantity, series.monitor)
            signals.append(_signal(ratios, evidence, bands[name]))
            amounts |= dict.fromkeys(ratios, evidence.quantity)
    return signals, amounts


def _signal(judged: list[str], evidence: Evidence, band: pd.DataFrame) -> dict[str, Any]:
    name = evidence.quantity
    periods = evidence.periods.assign(**agreeing_band(evidence.periods))
    return {
        "name": name,
        "judged": judged,
        "title": signal_title(name),
        "rate": find_quantity(name).unit == "%",
        # A shift is accepted on the evidence of the period before the one that it first applies to.
        "shifts": np.maximum(np.flatnonzero(band["shifted"] > 0) - 1, 0).tolist(),
        **{line: _listed(periods[line]) for line in _LINES},
    }


def _listed(values: "pd.Series[Any]") -> list[float | None]:
    """Round to the stored digits, with None for what is not finite, which JSON cannot hold."""
    numbers = values.to_numpy(float, na_value=np.nan)
    finite = np.isfinite(numbers).tolist()
    return [
        float(f"{x:.7g}") if ok else None for x, ok in zip(numbers.tolist(), finite, strict=True)
    ]
