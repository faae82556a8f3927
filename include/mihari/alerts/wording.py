"""Verdicts in words, for messages and reports alike."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def ranked(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Alerts first, then by score. Ties fall the same way on every run."""
    return verdicts.sort_values(
        ["alert", "score", "series", "time"], ascending=[False, False, True, False]
    )


def period(time: str) -> str:
    """
    >>> period("2026-03-09T14:00:00+09:00"), period("2026-03-09")
    ('2026-03-09 14:00', '2026-03-09')
    """
    return time[:16].replace("T", " ")


def summary(alert: Mapping[Any, Any]) -> str:
    return str(alert["summary"] if pd.notna(alert["summary"]) else alert["reason"])
