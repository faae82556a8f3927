"""A morning on the Celery cluster. Runs are dear, so the tests look at one sequence of them."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from mihari.config.judging import FAMILIES
from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.simulation.mats import simulate_mats
from mihari.steps.labels import import_labels
from tests.services.cluster import WORKERS, YESTERDAY, ZONE, Cluster, ago, final
from tests.support.servers import sql

pytestmark = pytest.mark.services

BACKFILLED = DayRange(ago(2), ago(1))


@pytest.fixture
def cluster(tmp_path):
    monitors = {"ads": ("ads", "isolation"), "mats": ("mats", "statistical")}
    with Cluster.running(tmp_path, monitors) as cluster:
        yield cluster


def test_daily_runs_a_backfill_and_a_replay(cluster, slack, smtp):
    cluster.connect(slack, smtp)
    faults = [
        Fault("Brand search", "tracking_break", final(1)),
        Fault("Generic search", "cpc_spike", BACKFILLED),
    ]
    ads = simulate_ads(final(150), 4, faults=faults).rows
    unloaded = (ads["time"] == pd.Timestamp(YESTERDAY)) & ads["series"].str.endswith("search")
    cluster.load("ads", ads[~unloaded])

    backfilled = backfill_while_the_daily_run_waits(cluster)
    assert (slack.messages, smtp.messages) == ([], [])

    slack.refuse_next(429, "rate_limited", {"Retry-After": "1"})
    slack.refuse_next(500, "rollup_error")
    smtp.refusals.append("451 try later")
    cluster.load("ads", ads[unloaded])
    run_mats(cluster)
    assert cluster.finished("ads") == cluster.finished("mats") == ["success"]
    assert slack.refusals == smtp.refusals == []
    assert {file[:4] for file in slack.files.values()} == {b"\x89PNG"}
    for texts in (slack.texts, smtp.texts):
        assert sorted(("Brand search" in text, "Butter" in text) for text in texts) == [
            (False, True),
            (True, False),
        ]

    replayed = replay_in_one_pass(cluster)
    pd.testing.assert_frame_equal(replayed, backfilled, rtol=1e-4)
    assert len(slack.messages) == len(smtp.messages) == 2
    cluster.assert_published_once("ads", 4 * 3)
    cluster.assert_published_once("mats", 3)
    for worker in WORKERS:
        assert list((cluster.folder / worker).glob("home/logs/dag_id=ads_daily/*/task_id=*"))
        assert not (cluster.folder / worker / "home/mihari").exists()
    cluster.assert_no_secret_was_written()


@pytest.mark.slow
def test_the_default_families_and_the_combiner_judge_a_day(tmp_path, slack, smtp):
    labelled = DayRange(ago(70), ago(68))
    faults = [
        Fault("Brand search", "tracking_break", final(1)),
        Fault("Generic search", "cpc_spike", labelled),
    ]
    # Ads have a combiner only once there is a label.
    labels = tmp_path / "labels.csv"
    labels.write_text(
        f"series,first,last,label\nGeneric search,{labelled.first},{labelled.last},real\n"
    )
    with Cluster.running(tmp_path, {"ads": ("ads",)}) as cluster:
        cluster.connect(slack, smtp)
        cluster.load("ads", simulate_ads(final(230), 6, faults=faults).rows)
        monitor = cluster.monitor("ads")
        import_labels(monitor, cluster.settings, labels, author="aiko", now=datetime.now(UTC))
        cluster.unpause("ads")
        assert cluster.finished("ads") == ["success"]
        assert cluster.results.verdicts("ads")["missing_families"].isna().all()
        assert set(cluster.results.scores("ads")["family"]) == set(FAMILIES)
        fitted = sql(cluster.results_url, "SELECT name FROM mihari_models WHERE status = 'fitted'")
        assert ("combiner",) in fitted
        for [text] in (slack.texts, smtp.texts):
            assert "Brand search" in text
        cluster.assert_published_once("ads", 6)
        cluster.assert_no_secret_was_written()


def backfill_while_the_daily_run_waits(cluster):
    cluster.unpause("ads")
    cluster.wait_until(
        lambda: cluster.state("ads", "wait_for_data") == "up_for_reschedule", "the sensor to wait"
    )
    first, end = map(str, BACKFILLED.instants(ZONE))
    cluster.command(
        "backfill", "create", "--dag-id=ads_daily", "--from-date", first, "--to-date", end
    )
    assert cluster.finished("ads", "backfill") == ["success"] * len(BACKFILLED)
    assert cluster.state("ads", "extract") is None
    verdicts = cluster.results.verdicts("ads")
    assert set(verdicts["day"]) == set(BACKFILLED)
    assert "Generic search" in set(verdicts.query("alert")["series"])
    assert sql(cluster.results_url, "SELECT DISTINCT status FROM mihari_models") == [("fitted",)]
    return verdicts


def run_mats(cluster):
    options = {"zone": ZONE, "closed_on": ago(-1).weekday()}
    faults = [Fault("Butter", "excess", final(1), size=8)]
    cluster.load("mats", simulate_mats(final(90), 3, faults=faults, **options).rows)
    cluster.unpause("mats")


def replay_in_one_pass(cluster):
    sql(cluster.results_url, "DELETE FROM mihari_verdicts WHERE day < :day", day=YESTERDAY)
    sql(cluster.results_url, "DELETE FROM mihari_models")
    conf = {"start": str(BACKFILLED.first), "end": str(BACKFILLED.last)}
    cluster.airflow.call("POST", "dags/ads_daily/dagRuns", logical_date=None, conf=conf)
    assert cluster.finished("ads", "manual") == ["success"]
    return cluster.results.verdicts("ads", BACKFILLED)
