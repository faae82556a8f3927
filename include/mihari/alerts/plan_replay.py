"""Replay pacing or stock morning by morning, to see what would have been sent."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from mihari.alerts.message import Message
from mihari.alerts.plan_notices import TOLD_PACES, PlanNotices
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.planning.pacing import Pace
from mihari.planning.plans import most_pressing_first, rows_from
from mihari.planning.stock import LISTED, Cover
from mihari.store.deliveries import DeliveryRecord


def replay_plan(
    monitor: Monitor, settings: Settings, plan: pd.DataFrame
) -> Iterator[tuple[date, Message]]:
    """Yield each message with its day, for a receiver that takes everything."""
    writer = PlanNotices(monitor, settings)
    told: list[DeliveryRecord] = []
    for _, rows in plan[plan["status"].isin([*TOLD_PACES, *LISTED])].groupby("day"):
        day = rows["day"].iloc[0]
        firsts = writer.remembered_from(day)
        told = [one for one in told if one.day >= firsts[one.topic]]
        if monitor.plan == "pacing":
            notices = list(writer.pacing(most_pressing_first(rows_from(rows, Pace)), told))
        else:
            notices = list(writer.stock(most_pressing_first(rows_from(rows, Cover)), told))
        for notice in notices:
            told += notice.records
            yield day, notice.message
