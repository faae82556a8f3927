"""Give a demo monitor its past: rows, four to eight weeks of verdicts, and labels."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from demo import ads, mats
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import BLOCK_DAYS, DayRange, boundary
from mihari.core.groups import is_total
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.faults import Fault, Simulation
from mihari.steps.labels import add_label
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.store.results import open_results
from mihari.store.source_table import load_rows

_SIMULATIONS = {"ads": ads.simulate, "mats": mats.simulate}
_REVIEWER = "demo"


def simulate(monitor: Monitor, yesterday: date) -> Simulation:
    return _SIMULATIONS[monitor.name](monitor, yesterday)


def build_history(monitor: Monitor, settings: Settings, yesterday: date) -> Sequence[Fault]:
    """Load simulated rows, then judge and label the weeks before yesterday. Return the faults."""
    simulation = simulate(monitor, yesterday)
    connections = AirflowConnections()
    load_rows(monitor, simulation.rows, settings, connections)
    # Block by block, since a block's models are trained on the labels before it.
    for block in judged_days(yesterday).split(BLOCK_DAYS):
        run = Run(monitor, block, "history", settings, connections, backfill=True, in_process=True)
        Runner(strict=True).run(run, datetime.now(UTC))
        _label_incidents(monitor, settings, block, simulation.faults)
    return simulation.faults


def judged_days(yesterday: date) -> DayRange:
    """Return the days before yesterday in its block and the one before. Each takes a training."""
    first = boundary(yesterday - timedelta(BLOCK_DAYS), BLOCK_DAYS)
    return DayRange(first, yesterday - timedelta(1))


def _label_incidents(
    monitor: Monitor, settings: Settings, block: DayRange, faults: Sequence[Fault]
) -> None:
    """Label the incidents that ended in a block, as real if a fault was planted in them."""
    incidents = open_results(settings).incidents(monitor.name)
    for incident in reversed(incidents.find(["resolved"], since=block.first)):
        if incident.severity == "minor" or incident.ended_day is None:
            continue
        days = DayRange(incident.first_day, incident.last_day)
        own = [one for one in faults if one.series == incident.series or is_total(incident.series)]
        planted = any(fault.covers(day) for fault in own for day in days)
        # Simulated mats also go offline by chance.
        real = planted or incident.reason == "offline"
        add_label(
            monitor,
            settings,
            incident.series,
            days,
            "real" if real else "false_alarm",
            author=_REVIEWER,
            now=datetime.combine(incident.ended_day + timedelta(1), time(), monitor.timezone),
        )
