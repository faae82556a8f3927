"""What the verdict promises with the combiner on."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.core.days import DayRange
from mihari.core.groups import WHOLE
from mihari.evaluation.drill_figures import summarise
from mihari.kinds.spec import kind_of
from mihari.simulation.ads import simulate_ads
from mihari.simulation.mats import simulate_mats
from mihari.steps.drill import Drill
from mihari.steps.scan import Scan
from tests.support import histories as h
from tests.support.judging import BOUNDARY, COMBINED, LAST, final_days, monitor_of
from tests.support.learning import kind_changed, labels_of, trainer_on

ROWS = {
    "ads": lambda: h.ad_rows({f"sound {n}": h.campaign(n, count=250) for n in range(8)}),
    "mats": lambda: h.mat_rows({f"sound {n}": h.noisy(2000, n, 0.1, 250) for n in range(8)}),
    "metrics": lambda: h.metric_rows({f"sound {n}": h.noisy(2000, n, count=250) for n in range(8)}),
}


def with_combiner(rows, kind):
    # Ads have none until there is a label.
    labels = labels_of((rows["series"].iloc[0], 60, 60, "normal"))
    trainer = trainer_on(rows, kind, labels, **COMBINED)
    assert trainer.combiner(LAST) is not None
    return trainer


def judged_by(trainer, rows, days=1, totals=False):
    """Other rows than the models learned from may be judged, which saves fitting them again."""
    scan = Scan(trainer.monitor, [rows], days)
    scan.job = replace(scan.job, models=trainer.store, read_labels=lambda: trainer.labels(LAST))
    verdicts = scan.verdicts().set_index("series")
    return verdicts if totals else verdicts.drop(WHOLE, errors="ignore")


@pytest.fixture(scope="module")
def ads():
    return with_combiner(ROWS["ads"](), "ads")


@pytest.mark.parametrize("kind", ROWS)
def test_the_score_never_falls_as_a_fault_grows_and_a_huge_one_leads(ads, kind):
    trainer = ads if kind == "ads" else with_combiner(ROWS[kind](), kind)
    steps = [judged_by(trainer, rows) for rows in h.growing_faults(kind)]
    h.assert_never_falls([step["score"] for step in steps])
    huge = steps[-1].filter(like="fault", axis=0)
    assert huge["alert"].all()
    # Clicks that cost nothing more are stored, however many they are.
    free = ["fault 5"] if kind == "ads" else []
    assert huge["leads"].drop(free).all()
    # Scores still rank far beyond any size that was drilled.
    assert steps[-1]["score"]["fault 4"] > steps[-2]["score"]["fault 4"]


def test_faults_of_kinds_that_were_never_drilled_still_alert():
    drilled = [fault for fault in kind_of("ads").faults if fault.name == "cpc_spike"]
    with kind_changed("ads", faults=drilled):
        trainer = with_combiner(ROWS["ads"](), "ads")
    odd = {
        "untracked": h.altered(h.campaign(0, clicks=1000), conversions=0),
        "counted thrice": h.altered(h.campaign(1, clicks=1000), conversions=90),
        "shown everywhere": h.altered(h.campaign(2), impressions=80_000),
        "free": h.altered(h.campaign(3), cost=0),
    }
    found = judged_by(trainer, h.ad_rows(odd | {f"sound {n}": h.campaign(n) for n in range(4, 10)}))
    assert set(found.query("alert").index) == set(odd)


@pytest.mark.parametrize(("column", "factor"), [("conversions", 0), ("cost", 1.6), ("cost", 10)])
def test_a_break_in_the_whole_account_is_not_hidden(ads, column, factor):
    rows = ROWS["ads"]()
    rows.loc[rows["time"] == pd.Timestamp(LAST), column] *= factor
    found = judged_by(ads, rows, totals=True)
    assert found.loc[WHOLE, "alert"]
    assert found.loc[WHOLE, "leads"]
    # A campaign whose own part costs little may be left to the total.
    assert found["leads"].drop(WHOLE).sum() >= 7
    assert found["cause"].nunique() == 1


def test_a_day_back_to_normal_does_not_alert(ads):
    mended = {f"{n}": h.altered(h.campaign(n), cost=[*[400_000] * n, 40_000]) for n in (1, 2, 3)}
    series = {name: h.altered(days, clicks=400, impressions=8000) for name, days in mended.items()}
    found = judged_by(
        ads, h.ad_rows(series | {f"sound {n}": h.campaign(n) for n in range(4, 10)}), 2
    )
    for name in mended:
        assert list(found["alert"][name]) == [True, False]


@pytest.mark.parametrize("kind", ["ads", "mats"])
@pytest.mark.parametrize(("series", "days"), [(3, 364), (12, 60)])
def test_few_series_or_little_history_catch_most_faults_quietly(kind, series, days):
    """The days are those before the drilled ones."""
    simulate = {"ads": simulate_ads, "mats": simulate_mats}[kind]
    span = DayRange(BOUNDARY - timedelta(days), BOUNDARY + timedelta(27))
    rates = []
    # One change of pace in a simulated series is three points of a single history's rate.
    for seed in range(2):
        rows = simulate(span, series, seed=seed).rows
        drill = Drill.from_rows(monitor_of(kind, **COMBINED), [rows], BOUNDARY)
        summary = summarise(drill.judge(drill.plant(200, seed=0)))
        assert summary.alerts.share > 0.6
        rates.append(summary.false_alarms_per_100)
    assert sum(rates) / len(rates) < 5


def test_two_hundred_healthy_campaigns_give_mostly_quiet_mornings():
    rows = simulate_ads(final_days(200), 200).rows
    some = rows[rows["series"].isin(rows["series"].unique()[:24])]
    found = judged_by(with_combiner(some, "ads"), rows, days=21)
    assert 0.002 < found["alert"].mean() < 0.02
    assert found.groupby("day")["leads"].any().mean() < 0.25


def test_a_gross_theft_leads_among_many_mats_whose_history_holds_upheavals():
    rng = np.random.default_rng(0)
    upheavals = np.where(rng.random((60, 250)) < 0.01, 6, 1)
    upheavals[:, -14:] = 1
    use = {f"mat {n}": h.noisy(2000, n, 0.1, 250) * upheavals[n] for n in range(60)}
    use["mat 0"] = h.ending(use["mat 0"], 10_000)
    rows = h.mat_rows(use)
    found = judged_by(with_combiner(rows, "mats"), rows)
    assert list(found.index[found["leads"]]) == ["mat 0"]


def test_what_people_said_of_a_pattern_moves_the_next_score_of_an_ad_monitor():
    rng = np.random.default_rng(0)
    series = {f"c{n}": h.campaign(n, count=200) for n in range(8)}
    seen = [(name, ago) for name in series for ago in rng.choice(range(25, 170), 8, replace=False)]
    for name, ago in [*seen, ("c0", 0)]:
        series[name].loc[199 - ago, "impressions"] *= 1.4
    rows = h.ad_rows(series)

    def score(label):
        labels = labels_of(*((name, ago, ago, label) for name, ago in seen))
        return judged_by(trainer_on(rows, "ads", labels, **COMBINED), rows).loc["c0", "score"]

    assert score("real") > score("false_alarm") + 0.3
