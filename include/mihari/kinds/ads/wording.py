"""The likely fault behind a campaign's departures, and the sentence for it."""

from mihari.config.monitor import Monitor
from mihari.kinds.kind import Departure, Explanation
from mihari.kinds.words import counted, number, over, roughly

# One fault moves several signals. Of those that moved nearly as much as the strongest, the
# first here is nearest to the cause. Each has its reason for a fall and for a rise.
_REASONS = {
    "cpc": ("cpc_drop", "cpc_spike"),
    "conversion_rate": ("conversion_drop", "conversion_surge"),
    "ctr": ("ctr_drop", "click_flood"),
    "cost": ("delivery_drop", "overspend"),
    "clicks": ("delivery_drop", "traffic_surge"),
    "cpa": ("cpa_high", "conversion_surge"),
    "impressions": ("delivery_drop", "traffic_surge"),
}
_NEARLY = 0.7


def explain(departures: dict[str, Departure], monitor: Monitor, series: str) -> Explanation:
    strongest = max(abs(departure.deviation) for departure in departures.values())
    signal = next(
        name
        for name in _REASONS
        if name in departures and abs(departures[name].deviation) >= _NEARLY * strongest
    )
    lead = departures[signal]
    reason = _REASONS[signal][lead.amount > lead.expected]
    if reason == "conversion_drop" and lead.amount == 0:
        reason = "tracking_break"
    if reason == "delivery_drop" and not any(d.amount for d in departures.values()):
        reason = "stopped"
    return Explanation(reason, signal, _sentence(signal, lead, monitor))


def _sentence(signal: str, lead: Departure, monitor: Monitor) -> str:
    span = over(lead.periods)
    if signal == "cpc":
        seen = _money(lead.amount / lead.exposure, monitor)
        usual = _money(roughly(lead.expected / lead.exposure), monitor)
        return f"CPC {seen} on {counted(lead.exposure, 'click')}{span}; about {usual} expected"
    if signal == "cost":
        spent, usual = _money(lead.amount, monitor), _money(roughly(lead.expected), monitor)
        return f"spent {spent}{span}; about {usual} expected"
    if signal == "conversion_rate":
        seen = f"{counted(lead.amount, 'conversion')} from {counted(lead.exposure, 'click')}"
    elif signal == "cpa":
        seen = f"{counted(lead.amount, 'conversion')} for {_money(lead.exposure, monitor)} spent"
    elif signal == "ctr":
        seen = f"{counted(lead.amount, 'click')} from {counted(lead.exposure, 'impression')}"
    else:
        seen = counted(lead.amount, signal.removesuffix("s"))
    return f"{seen}{span}; about {number(roughly(lead.expected))} expected"


def written(name: str, value: float, monitor: Monitor, series: str) -> str:
    if name in ("ctr", "conversion_rate"):
        return f"{number(100 * value)}%"
    return _money(value, monitor) if name in ("cost", "cpc", "cpa") else number(value)


def _money(value: float, monitor: Monitor) -> str:
    cents = value >= 0.1 and value < 100 and value != round(value)
    return f"{f'{value:.2f}' if cents else number(value)} {monitor.currency}".rstrip()
