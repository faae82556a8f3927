"""What people call a series."""

from typing import NamedTuple

from mihari.config.monitor import Monitor


class Display(NamedTuple):
    name: str
    site: str | None


def display(monitor: Monitor, series: str) -> Display:
    """A mat goes by its name in the monitor's table of mats; any other series, by its key."""
    mat = monitor.mats.mat(series)
    return Display(mat.name or series, mat.site)
