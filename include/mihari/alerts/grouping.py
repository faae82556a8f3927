"""Group a message's updates into findings: one for each total, shared cause or series."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mihari.alerts.updates import FINDING_TOPICS, Update, is_behind
from mihari.config.monitor import Monitor
from mihari.core.groups import WHOLE, is_total
from mihari.incidents.alert import severity
from mihari.kinds.spec import kind_of

# So many series with the same kind of trouble on one day are shown as one finding.
_LEAST_ALIKE = 3


def group_updates(updates: Sequence[Update], monitor: Monitor) -> list[list[Update]]:
    """Group updates, the gravest and costliest first. A group with a total starts with that."""
    ranked = sorted(updates, key=lambda one: (_breadth(one), _rank([one], monitor)))
    totals = [
        one for one in ranked if one.topic in FINDING_TOPICS and is_total(one.incident.series)
    ]
    troubles = Counter(_trouble(one, monitor) for one in ranked)
    groups: dict[object, list[Update]] = defaultdict(list)
    for one in ranked:
        key: object = one.topic, one.incident.series
        trouble = _trouble(one, monitor)
        if head := _total_of(one, totals, monitor):
            key = head.topic, head.incident.series
        elif trouble and (troubles[trouble] >= _LEAST_ALIKE or (one.alert or one.incident).cause):
            key = trouble
        groups[key].append(one)
    return sorted(groups.values(), key=lambda group: _rank(group, monitor))


def group_stake(group: Sequence[Update]) -> float:
    """Return what a group costs. A total already holds its series, and totals may overlap."""
    stakes = [
        (
            one.alert.full_stake if one.alert else one.incident.stake or 0,
            is_total(one.incident.series),
        )
        for one in group
    ]
    return next((stake for stake, total in stakes if total and stake), sum(x for x, _ in stakes))


def is_critical(group: Sequence[Update], monitor: Monitor) -> bool:
    return any(one.alert and severity(one.alert, monitor) == "critical" for one in group)


def _total_of(one: Update, totals: Sequence[Update], monitor: Monitor) -> Update | None:
    """Find the broadest total in the message that a finding is part of."""
    if one.topic not in FINDING_TOPICS or one.alert is None:
        return None
    return next((t for t in totals if t.alert and is_behind(one.alert, t.alert, monitor)), None)


def _trouble(one: Update, monitor: Monitor) -> tuple[object, ...] | None:
    """Say what an update must have in common with others to share a finding or a line."""
    incident = one.incident
    if is_total(incident.series) or one.undoes:
        return None
    site = monitor.site_of(incident.series)
    if one.alert is None:
        # Endings share a line only if it is true of them all.
        span = incident.first, incident.last, incident.ended, incident.ending
        return None if incident.level_signal else (one.topic, one.known_as, site, span)
    sort = "finding" if one.topic in ("opened", "worsened", "changed") else one.topic
    return sort, kind_of(monitor.kind).theme(one.alert.reason), site


def _breadth(one: Update) -> int:
    series = one.incident.series
    return 0 if series == WHOLE else 1 if is_total(series) else 2


def _rank(group: Sequence[Update], monitor: Monitor) -> tuple[bool, float, float, str]:
    first = group[0].alert or group[0].incident
    return not is_critical(group, monitor), -group_stake(group), -(first.score or 0), first.series
