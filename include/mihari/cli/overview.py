"""What `mihari run` and `mihari scan` print of their verdicts."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 20


def overview(verdicts: "pd.DataFrame") -> str:
    """How many verdicts of each status there are, then the latest alerts."""
    counts = ", ".join(f"{n:,} {status}" for status, n in verdicts["status"].value_counts().items())
    alerts = verdicts[verdicts["alert"]].sort_values(["time", "score"])
    lines = [f"{len(verdicts):,} verdicts on {verdicts['series'].nunique():,} series ({counts})"]
    if len(alerts) > _LISTED:
        lines.append(f"The latest {_LISTED} alerts:")
    for alert in alerts.tail(_LISTED).to_dict("records"):
        name = "".join(c if c.isprintable() else " " for c in alert["series"])
        lines.append(f"  {alert['time']}  {name}: {alert['summary']}")
    return "\n".join(lines)
