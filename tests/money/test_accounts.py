"""Accounts of other shapes: without some columns, very large, in a sale, or with late revenue."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.alerts.replay import findings_table, replay_mornings
from mihari.core.groups import WHOLE
from mihari.kinds.ads.lag import learn_lag, learn_value_lag, take_snapshot
from mihari.simulation.ads import as_of, simulate_ads
from tests.support.account import HISTORY, VOLUMES, days, healthy, scaled, verdicts_on, within
from tests.support.judging import UNLEARNED
from tests.support.timeline import day


def test_a_source_with_revenue_but_no_count_of_conversions_has_its_roas_judged(team):
    rows = scaled(healthy(), days(0), "Shopping feed", conversion_value=0)
    heard = team(**UNLEARNED).hears(rows.drop(columns="conversions"), days(-1, 0))
    assert list(heard) == [0]
    assert "Revenue fell*\nShopping feed: ¥0 of revenue" in heard[0]
    assert "conversion" not in heard[0]


def test_a_source_with_neither_has_its_spend_judged(team):
    rows = scaled(healthy(), days(0), "Shopping feed", cost=3)
    rows = rows.drop(columns=["conversions", "conversion_value"])
    heard = team(**UNLEARNED).hears(rows, days(-1, 0))
    assert list(heard) == [0]
    assert "Shopping feed: CPC" in heard[0]
    assert not re.search("conversion|revenue|nan", heard[0])


def test_revenue_has_a_lag_of_its_own():
    rows = healthy()[within(healthy(), days(-40, 0))]
    snapshots = {}
    for extracted in days(-4, 1):
        slow = as_of(rows, extracted, half_life=3)["conversion_value"]
        seen = as_of(rows, extracted, half_life=1).assign(conversion_value=slow)
        snapshots[extracted] = take_snapshot(seen, extracted)
    ages = np.arange(1, 8)
    assert learn_lag(snapshots).complete[:7] == pytest.approx(1 - 0.5**ages, abs=0.07)
    assert learn_value_lag(snapshots).complete[:7] == pytest.approx(1 - 0.5 ** (ages / 3), abs=0.07)


def test_a_sale_in_the_calendar_is_quiet_for_the_total_too(team):
    more = (simulate_ads(HISTORY, seed=seed).rows for seed in (1, 2))
    rows = pd.concat([healthy(), *(one[within(one, days(0, 2))] for one in more)])
    rows = rows.groupby(["time", "series"], as_index=False)[list(VOLUMES)].sum()
    assert "Whole account: spent" in team(**UNLEARNED).hears(rows, days(0))[0]
    sale = {"name": "Sale", "from": day(0), "to": day(2), "expect": "busier"}
    ads = team(events=[sale], **UNLEARNED)
    assert ads.hears(rows, days(0, 5)) == {}
    assert ads.incidents(WHOLE) == []


def test_one_broken_tag_among_ten_thousand_equal_campaigns_is_told(team):
    rng = np.random.default_rng(0)
    shape = 10_000, 16
    clicks = rng.poisson(400, shape)
    conversions = rng.binomial(clicks, 0.05)
    conversions[7777, -2:] = 0
    cells = pd.MultiIndex.from_product(
        [[f"c{n}" for n in range(shape[0])], pd.date_range(day(0) - timedelta(15), day(0))],
        names=["series", "time"],
    )
    columns = {"clicks": clicks, "cost": 100 * clicks, "conversions": conversions}
    rows = pd.DataFrame({name: x.ravel() for name, x in columns.items()}, cells, dtype=float)
    timeline = team(**UNLEARNED | {"families": ["statistical"]}).timeline
    verdicts = verdicts_on(timeline.monitor, rows.reset_index(), days(-1, 0))
    found = findings_table(replay_mornings(timeline.monitor, timeline.settings, verdicts))
    assert found[["series", "reason"]].to_numpy().tolist() == [["c7777", "tracking_break"]]


def test_small_wild_accounts_raise_few_alerts_by_size_alone(team):
    """Each has three campaigns, whose spend swings by a factor of two from day to day."""
    monitor = team().timeline.monitor
    alerts = []
    for seed in range(6):
        rows = simulate_ads(days(-70, 13), campaigns=3, seed=seed).rows
        swings = np.random.default_rng(seed).lognormal(0, 0.5, len(rows))
        rows = rows.assign(**{name: (rows[name] * swings).round() for name in VOLUMES})
        verdicts = verdicts_on(monitor, rows, days(-14, 13)).query("series != @WHOLE")
        alerts += list(verdicts["alert"] & (verdicts["score"] < verdicts["threshold"]))
    assert np.mean(alerts) < 0.01
