"""What the charts are given, from runs of the real steps."""

import json
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.simulation.mats import simulate_mats
from mihari.steps.run import Run
from mihari.store.source_table import load_rows
from mihari.web.content import weights
from tests.support.judging import final_days
from tests.support.page import PATHS, ago
from tests.support.runs import replay
from tests.support.verdicts import verdict


def loaded(page, rows, name="ads", **keys):
    monitor = page.monitor(name, families=["statistical"], **keys)
    load_rows(monitor, rows, page.settings, page.host.connections)
    return lambda days: replay(Run(monitor, days, "daily", page.settings, page.host.connections))


def chart_of(page, url):
    chart = json.loads(re.search(r'application/json"[^>]*>(.*?)</script>', page.get(url).text)[1])
    return chart | {"signals": {one["name"]: one for one in chart["signals"]}}


def test_a_first_alert_has_every_signal_with_its_history(bare):
    fault = Fault("Brand search", "cpc_spike", final_days(1), 4)
    rows = simulate_ads(final_days(120), campaigns=3, faults=[fault]).rows
    run = loaded(bare, rows)
    run(final_days(1))
    url = bare.incident("Brand search")

    chart = chart_of(bare, url)
    own = rows[rows["series"] == "Brand search"].tail(57)
    assert chart["times"] == [str(day) for day in final_days(57)]
    assert chart["signals"]["clicks"]["observed"] == own["clicks"].tolist()
    stored = bare.results.verdicts("ads").set_index("series").loc["Brand search"]
    drawn = chart["signals"][chart["signal"]]
    assert drawn["level"][-1] == pytest.approx(stored["expected"], rel=1e-5)
    assert chart["alerts"] == [[56, stored["signal"]]]
    assert drawn["observed"][-1] == pytest.approx(stored["observed"], rel=1e-5)
    assert drawn["low"][-1] < stored["expected"] < drawn["high"][-1] < stored["observed"]
    assert drawn["trend"][-1] == pytest.approx(stored["expected"], rel=0.3)
    assert re.search(r"Statistical .*Z-score Flag [\d.]+", bare.read(url))
    assert PATHS.run("ads", "daily") in bare.get(url).text

    unjudged = bare.read(PATHS.series("ads", "Brand search", time=ago(20)))
    assert f"No verdict on {ago(20)}" in unjudged
    assert f"Clicks {own['clicks'].iloc[-21]:,.0f} " in unjudged
    assert stored["summary"] not in unjudged

    # An earlier run, and the same one again, leave one row for each day.
    run(DayRange(ago(10), ago(8)))
    run(final_days(1))
    again = chart_of(bare, url)
    assert again["times"] == chart["times"]
    assert again["signals"]["cpc"]["high"][-1] == chart["signals"]["cpc"]["high"][-1] > 0


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_an_hourly_series_shows_where_its_level_shifted(bare):
    times = pd.date_range(ago(29), periods=720, freq="h", tz="Asia/Tokyo")
    values = np.random.default_rng(0).normal(100, 2, 720) + 60 * (np.arange(720) >= 620)
    rows = pd.DataFrame({"time": times.tz_convert("UTC"), "series": "a", "value": values})
    loaded(bare, rows, kind="metrics", grain="hour", timezone="Asia/Tokyo")(final_days(7))

    url = PATHS.series("ads", "a", time=times[620].isoformat())
    chart = chart_of(bare, url)
    [shift] = chart["signals"]["value"]["shifts"]
    assert timedelta(0) <= pd.Timestamp(chart["times"][shift]) - times[620] <= timedelta(days=2)
    assert f"Alert on {times[620]:%Y-%m-%d %H:%M}" in bare.read(url)


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_finding_over_several_days_is_drawn_as_its_sentence_counts_it(bare):
    faults = [Fault("Milk", "under", final_days(4)), Fault("Coffee beans", "no_use", final_days(3))]
    rows = simulate_mats(final_days(90), faults=faults, closed_on=0).rows
    loaded(bare, rows, "mats")(final_days(5))
    verdicts = bare.results.verdicts("mats").set_index(["series", "time"])
    for fault in faults:
        stored = verdicts.loc[fault.series, str(ago(0))]
        chart = chart_of(bare, bare.incident(fault.series, "mats"))
        run = slice(chart["times"].index(stored["since"]), None)
        level, observed = (chart["signals"]["use"][line][run] for line in ("level", "observed"))
        assert len(level) > 1
        assert sum(level) - sum(observed) == pytest.approx(stored["total_stake"], rel=1e-3)


@pytest.fixture
def mat(bare):
    """Hourly. It is lifted at 05:00, refilled at 12:00, and silent from 16:00 until next day."""
    grams = [5000] * 5 + [-20, -18] + [5000] * 5 + [9000] * 5 + [np.nan] * 12 + [8000] * 3
    times = pd.date_range(ago(1), periods=len(grams), freq="h", tz="Asia/Tokyo").tz_convert("UTC")
    rows = pd.DataFrame({"time": times, "series": "バター", "weight_g": grams}).dropna()
    others = rows.assign(series="Milk", weight_g=777.0)
    loaded(bare, pd.concat([rows, others]), "mats", timezone="Asia/Tokyo")
    bare.publish(verdict("バター", ago(0)), monitor="mats")
    return lambda last=0: bare.get(PATHS.series("mats", "バター", "weights", last=ago(last))).json()


def test_a_mats_readings_have_its_refills_lifts_and_silences(bare, mat):
    found = mat()
    query = "select * from mats where measured_at >= :start and measured_at < :end"
    bare.monitor("mats", timezone="Asia/Tokyo", source={"query": query})
    assert mat() == found
    assert found["lifts"] == {"time": [f"{ago(1)} 05:00:00"], "weight": [-20]}
    assert found["refills"] == {"time": [f"{ago(1)} 12:00:00"], "weight": [9000], "added": [4000]}
    assert found["readings"]["weight"][-5:] == [9000, None, 8000, 8000, 8000]
    assert 777 not in found["readings"]["weight"]
    assert "no reading" in mat(last=5)["problem"]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_thinned_readings_keep_their_extremes(mat, monkeypatch):
    monkeypatch.setattr(weights, "MOST_POINTS", 4)
    assert mat()["readings"]["weight"][:3] == [5000, -20, 5000]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_source_out_of_reach_spares_the_rest_of_the_page(bare, mat):
    bare.monitor("mats", source={"table": "gone"})
    assert "could not be read" in mat()["problem"]
    assert "Weight on the mat" in bare.read(PATHS.series("mats", "バター"))
