"""The demo's simulated weight mats, with faults in the past weeks and on the last day."""

from datetime import date, timedelta
from functools import partial

from demo.days import SIMULATED_DAYS, days_ending
from mihari.config.monitor import Monitor
from mihari.simulation.faults import Fault, Simulation
from mihari.simulation.mats import simulate_mats


def simulate(monitor: Monitor, yesterday: date) -> Simulation:
    days = partial(days_ending, yesterday)
    faults = [
        Fault("Bread flour", "excess", days(1, ago=22)),
        Fault("Sugar", "no_use", days(5, ago=14)),
        Fault("Paper cups", "excess", days(1, ago=9), size=6),
        Fault("Butter", "excess", days(1)),
        Fault("Milk", "under", days(4)),
        Fault("Coffee beans", "no_use", days(3)),
    ]
    # The shop must have been open yesterday, on whichever weekday the demo is run.
    today = yesterday + timedelta(days=1)
    return simulate_mats(
        days(SIMULATED_DAYS), zone=monitor.timezone, faults=faults, closed_on=today.weekday()
    )
