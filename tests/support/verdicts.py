"""Small frames of verdicts and scores, written out by hand."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from mihari.core.days import DayRange
from mihari.store import schema

DAY = date(2026, 3, 9)


def verdict(series, day=DAY, **fields):
    return {
        "series": series,
        "time": day.isoformat(),
        "day": day,
        "score": 0.5,
        "threshold": 2.5,
        "alert": False,
        "status": "ok",
        "reason": None,
        "signal": None,
        "observed": np.nan,
        "expected": np.nan,
        "low": np.nan,
        "high": np.nan,
        "since": None,
        "summary": None,
        "missing_families": None,
        "leads": False,
        "stake": np.nan,
        "at_stake": None,
        "detectors": None,
        "cause": None,
        "name": series,
    } | fields


def alert(series, day=DAY, **fields):
    figures = {
        "score": 6.0,
        "alert": True,
        "status": "alert",
        "leads": True,
        "reason": "conversions_low",
        "signal": "conversion_rate",
        "observed": 0.0,
        "expected": 0.03,
        "low": 0.01,
        "high": 0.06,
        "since": day.isoformat(),
        "summary": "0 conversions from 412 clicks; about 12 expected",
    }
    return verdict(series, day, **figures | fields)


def frame(*rows):
    """With every column of a verdict, and `drivers` if a total has them."""
    names = [column.name for column in schema.verdicts.columns if column.name != "monitor"]
    names += ["drivers"] * any("drivers" in row for row in rows)
    return pd.DataFrame(list(rows), columns=names)


def scores_of(verdicts):
    keys = verdicts[["series", "time", "day"]]
    return keys.assign(**{"ewm hotelling score": 1.5, "ewm hotelling flag": verdicts["alert"]})


def many_verdicts(series, days):
    """A range of days, and a verdict for each series on each. One in fifty is an alert."""
    span = DayRange(DAY - timedelta(days - 1), DAY)
    makers = [verdict if n % 50 else alert for n in range(series)]
    rows = (make(f"Campaign {n}", day=day) for day in span for n, make in enumerate(makers))
    names = [prefix + name for name in schema.FIGURES for prefix in ("", "expected_")]
    figures = np.random.default_rng(0).uniform(0, 1000, series * days)
    return span, frame(*rows).assign(**dict.fromkeys(names, figures))
