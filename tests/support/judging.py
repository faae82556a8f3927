"""The one way in for tests of judging: raw rows in, verdicts or evidence out."""

from datetime import date, timedelta

import pandas as pd

from mihari.config.families import FAMILIES
from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.judging.block import Block, measure_panel
from mihari.kinds.registry import KINDS
from mihari.steps.scan import Scan

# A Sunday, and the first day of its block: up to 21 final days are judged in one go.
LAST, BOUNDARY = date(2026, 3, 15), date(2026, 2, 23)


def day(ago):
    """The `time` of the verdict that many days before LAST."""
    return str(LAST - timedelta(ago))


def final_days(count):
    return DayRange(LAST - timedelta(count - 1), LAST)


# Fitting takes seconds, so tests of anything else do without it.
UNLEARNED = {"families": ["statistical", "forecast", "ewm"], "learning": {"combiner": False}}
LEARNED = {"families": FAMILIES, "learning": {}}
COMBINED = UNLEARNED | {"learning": {}}


def monitor_of(kind, **keys):
    plain = {"name": "test", "kind": kind, "source": {"table": "rows"}}
    return Monitor(**plain | UNLEARNED | keys)


def judge(rows, kind, last=1, **monitor_keys):
    """Verdicts on the final `last` periods, indexed by series and time."""
    scan = Scan(monitor_of(kind, **monitor_keys), rows, last)
    verdicts = pd.concat(scan.verdicts(part) for part in scan.parts)
    return verdicts.set_index(["series", "time"]).sort_index()


def evidence_of(rows, kind, days, **monitor_keys):
    """What detectors are given for `days`, which lie in one block. Rows are in order of name."""
    monitor = monitor_of(kind, **monitor_keys)
    return Block.measure(monitor, KINDS[kind].reduce([rows], monitor), days).evidence


def panel_of(rows, kind, days, **monitor_keys):
    monitor = monitor_of(kind, **monitor_keys)
    return measure_panel(monitor, KINDS[kind].reduce([rows], monitor), days)
