import pytest

from tests.support.page import Page, ago
from tests.support.verdicts import alert, verdict


@pytest.fixture
def bare(settings, tmp_path):
    """An ads monitor that has never run."""
    page = Page(settings, tmp_path / "monitors")
    page.monitor()
    return page


@pytest.fixture
def page(bare):
    """Small and Large alert on the last day. Past did so five days before, and Calm never."""
    rows = {(name, n): verdict(name, ago(n)) for name in _NAMES for n in range(10)}
    rows["Small", 0] = alert("Small", ago(0), stake=100.0, at_stake="about ¥100 lost", score=9.0)
    rows["Large", 0] = alert("Large", ago(0), stake=5000.0, reason="overspend", detectors="iqr")
    rows["Past", 5] = alert("Past", ago(5), detectors="iqr,lof")
    bare.publish(*rows.values())
    return bare


_NAMES = ("Calm", "Large", "Past", "Small")
