"""The kinds, by name."""

from mihari.config.layouts import KindName
from mihari.kinds import ads, mats, metrics
from mihari.kinds.kind import Kind

KINDS: dict[KindName, Kind] = {"ads": ads, "mats": mats, "metrics": metrics}
