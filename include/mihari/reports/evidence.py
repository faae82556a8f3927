"""Lay a series' findings over its bands, so that a chart shows what their sentences say.

A band follows its series, and so takes in a move that lasts. A finding is judged against the level
from before the move, and its sentence counts conversions where the signal is a CPA.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mihari.config.monitor import Monitor
from mihari.core.arrays import Floats, divide
from mihari.kinds.spec import find_quantity, find_signal, kind_of
from mihari.reports.band_chart import signal_title
from mihari.scoring.bands import BAND_COLUMNS
from mihari.scoring.findings import ONGOING

_LINES = [*BAND_COLUMNS, "trend"]
# For each amount that arrives late, the ratio that its expected value in the verdicts comes from.
_EXPECTED_BY = {"conversions": "cpa", "conversion_value": "roas"}


class Counted(NamedTuple):
    """The two sides of a ratio, such as conversions for the cost behind a CPA."""

    amount: str
    exposure: str


class Evidence(NamedTuple):
    """What one chart draws."""

    quantity: str
    # For an amount: what it was expected from, such as cost for conversions.
    given: str | None
    # By time: observed, expected, low, high and trend from the band; `level`, which a finding was
    # compared with; the marks `alert` and `ongoing`; and `shaded` over one finding's periods.
    periods: pd.DataFrame

    @property
    def title(self) -> str:
        given = f", for the {signal_title(self.given).lower()}" if self.given else ""
        return signal_title(self.quantity) + given


@dataclass(frozen=True)
class SeriesEvidence:
    """One series' verdicts, and its bands by signal. All are indexed by time."""

    monitor: Monitor
    verdicts: pd.DataFrame
    bands: Mapping[str, pd.DataFrame]

    @cached_property
    def times(self) -> pd.Index:
        known = set(self.verdicts.index).union(*(band.index for band in self.bands.values()))
        times: pd.Index = pd.Index(sorted(known), dtype=object)
        return times

    def as_judged(self, signal: str, focus: str | None = None) -> Evidence:
        """Give a signal in its own units. `focus` is the time of one finding."""
        findings = self._lay_findings([signal], focus, self._level)
        return Evidence(signal, None, self._band(signal).assign(**findings))

    def as_told(self, signal: str, focus: str | None = None) -> Evidence:
        """Give a signal in the terms of its sentences, with every finding that counts the same."""
        counted = counted_as(signal, self.monitor)
        by_rule = focus in self._findings and self._limit(self._findings[focus]) is not None
        if counted is None or by_rule or np.isnan(self._observed(counted.exposure)).all():
            return self.as_judged(signal, focus)
        exposures = {name: self._exposure(name) for name in ratios_of(counted.amount, self.monitor)}

        def level(finding: Mapping[str, Any], run: slice) -> Floats:
            rate = _converted(finding["signal"], np.array(self._level(finding, run), float))
            return rate * exposures[finding["signal"]][run]

        amounts = self._rates(signal).mul(exposures[signal], axis=0)
        stored = self._column(counted.amount)
        periods = amounts.assign(
            observed=np.where(np.isnan(stored), amounts["observed"], stored),
            trend=np.nan,
            **self._lay_findings(list(exposures), focus, level),
        )
        return Evidence(counted.amount, counted.exposure, periods)

    def _lay_findings(
        self,
        signals: list[str],
        focus: str | None,
        level_of: Callable[[Mapping[str, Any], slice], Floats | float],
    ) -> dict[str, Any]:
        """Give the columns that findings fill. Where they overlap, `focus` or the later wins."""
        times = self.times
        findings = {time: one for time, one in self._findings.items() if one["signal"] in signals}
        level = np.full(len(times), np.nan)
        shaded = np.zeros(len(times), bool)
        for time in sorted(findings, key=lambda time: (time == focus, time)):
            since = findings[time]["since"]
            first = times.searchsorted(since if isinstance(since, str) else time)
            run = slice(int(first), int(times.searchsorted(time)) + 1)
            level[run] = level_of(findings[time], run)
            shaded[run] = time == focus
        marks = {
            status: times.isin([time for time, one in findings.items() if one["status"] == status])
            for status in ("alert", ONGOING)
        }
        return {"level": level, "shaded": shaded, **marks}

    @cached_property
    def _findings(self) -> dict[Any, dict[Any, Any]]:
        return self.verdicts[self.verdicts["status"].isin(["alert", ONGOING])].to_dict("index")

    @cached_property
    def _verdicts_by_time(self) -> pd.DataFrame:
        return self.verdicts.reindex(self.times)

    def _column(self, name: str) -> Floats:
        if name not in self.verdicts:
            return np.full(len(self.times), np.nan)
        return self._verdicts_by_time[name].to_numpy(float)

    def _band(self, signal: str) -> pd.DataFrame:
        """Read a signal's band. Where none is kept, the verdicts have some of its figures."""
        verdicts = self._verdicts_by_time
        shown = (verdicts["signal"] == signal).to_numpy(bool)
        own = {name: np.where(shown, self._column(name), np.nan) for name in _LINES}
        own["observed"] = np.where(shown, own["observed"], self._column(signal))
        lines = np.column_stack(list(own.values()))
        if signal in self.bands:
            band = self.bands[signal]
            lines[self.times.get_indexer(band.index)] = band[_LINES].to_numpy(float)
        return pd.DataFrame(lines, self.times, _LINES)

    def _observed(self, quantity: str) -> Floats:
        return self._band(quantity)["observed"].to_numpy(float)

    def _rates(self, signal: str) -> pd.DataFrame:
        """Read a ratio's band as amounts per exposure."""
        band = self._band(signal)
        if not find_quantity(signal).inverse:
            return band
        rates = (1 / band).rename(columns={"low": "high", "high": "low"})
        # Without conversions there is no CPA, and no upper end to its band.
        none = 0 * rates["expected"]
        return rates.fillna({"observed": none, "low": none})

    def _exposure(self, signal: str) -> Floats:
        counted = counted_as(signal, self.monitor)
        assert counted is not None
        return self._observed(counted.exposure) * self._arrived(counted.amount)

    def _arrived(self, amount: str) -> Floats | float:
        """Work out the share of an amount that had arrived when each period was judged."""
        if (signal := _EXPECTED_BY.get(amount)) is None:
            return 1.0
        counted = counted_as(signal, self.monitor)
        assert counted is not None
        in_full = _converted(signal, self._column(f"expected_{signal}"))
        share = divide(self._column(f"expected_{amount}"), in_full * self._column(counted.exposure))
        return np.nan_to_num(share, nan=1.0)

    def _limit(self, finding: Mapping[str, Any]) -> float | None:
        rules = (rule for rule in self.monitor.rules if rule.reason == finding["reason"])
        return next((rule.below if rule.above is None else rule.above for rule in rules), None)

    def _level(self, finding: Mapping[str, Any], run: slice) -> Floats | float:
        """Give what a finding's periods were compared with, in its signal's units."""
        signal = finding["signal"]
        if (limit := self._limit(finding)) is not None:
            return limit
        if pd.isna(baseline := finding.get("baseline", np.nan)):
            return np.nan
        if find_quantity(signal).ratio:
            return _converted(signal, np.array(baseline, float))
        season = self._column("season")[run]
        kind = kind_of(self.monitor.kind)
        spec = find_signal(signal)
        is_count = spec is None or spec.is_count
        # The verdicts hold one signal's season. Its levels add up to what the sentence expects.
        if is_count and signal == (kind.spend or kind.signal_specs[0].name):
            return np.asarray(baseline * np.nan_to_num(season, nan=1))
        # The verdict expects one period's worth, which the season carries to the others.
        if is_count:
            return np.asarray(
                finding["expected"] * np.nan_to_num(divide(season, season[-1:]), nan=1)
            )
        return np.asarray(finding["expected"] + np.nan_to_num(season - season[-1]))


def counted_as(signal: str, monitor: Monitor) -> Counted | None:
    """Name what a ratio's sentence counts. A price, such as a CPC, is told as it is."""
    quantity = find_quantity(signal)
    if quantity.ratio is None:
        return None
    counted = Counted(*quantity.ratio[:: -1 if quantity.inverse else 1])
    return None if counted.amount == kind_of(monitor.kind).spend else counted


def ratios_of(amount: str, monitor: Monitor) -> list[str]:
    """List the ratios whose sentences count an amount."""
    counted = {name: counted_as(name, monitor) for name in kind_of(monitor.kind).quantities}
    return [name for name, sides in counted.items() if sides and sides.amount == amount]


def money_signals(monitor: Monitor) -> list[str]:
    """List the signals whose moves are told for what they cost."""
    return list(dict.fromkeys(move.signal for move in kind_of(monitor.kind).costly_moves))


def _converted(signal: str, values: Floats) -> Floats:
    """Convert between amounts per exposure and the figures that people know, such as a CPA."""
    return divide(np.ones_like(values), values) if find_quantity(signal).inverse else values
