"""The demo's simulated campaigns, with faults in the past weeks and on the last day."""

from datetime import date
from functools import partial

from demo.days import SIMULATED_DAYS, days_ending
from mihari.config.monitor import Monitor
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault, Simulation
from mihari.simulation.segments import SegmentFault, split_ads


def simulate(monitor: Monitor, yesterday: date) -> Simulation:
    days = partial(days_ending, yesterday)
    faults = [
        Fault("Shopping feed", "cpc_spike", days(2, ago=23)),
        Fault("Competitor terms", "overspend", days(2, ago=17)),
        Fault("Shopping feed", "tracking_break", days(2, ago=11)),
        Fault("Lookalike audiences", "click_flood", days(1, ago=7)),
        Fault("Brand search", "tracking_break", days(1)),
        Fault("Generic search", "cpc_spike", days(1)),
        Fault("App installs", "delivery_drop", days(2)),
    ]
    one_segment = {"ad_group": "Kitchen", "device": "Mobile"}
    overspend = SegmentFault("Retargeting", "overspend", days(1), size=15, segment=one_segment)
    return split_ads(simulate_ads(days(SIMULATED_DAYS), faults=faults), [overspend])
