"""Things that break during a run on the Celery cluster. Each is held at a known point first."""

import pytest

from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from tests.services.cluster import ZONE, Cluster, ago, final
from tests.support.servers import sql

pytestmark = [pytest.mark.services, pytest.mark.slow]

CAMPAIGNS = 4


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    monitors = dict.fromkeys(["cut_off", "backfilled"], ("ads", "statistical"))
    monitors["killed"] = ("ads", "isolation")
    with Cluster.running(tmp_path_factory.mktemp("cluster"), monitors) as cluster:
        faults = [Fault("Brand search", "tracking_break", final(1))]
        for name in monitors:
            cluster.load(name, simulate_ads(final(150), CAMPAIGNS, faults=faults).rows)
        yield cluster


@pytest.fixture
def cluster(running, slack, smtp):
    running.connect(slack, smtp)
    yield running
    running.assert_no_secret_was_written()


def told(stand_in):
    return sum("Brand search" in text for text in stand_in.texts)


def assert_nothing_is_lost_or_doubled(cluster, name):
    cluster.assert_published_once(name, CAMPAIGNS)
    verdicts = cluster.results.verdicts(name)
    assert "Brand search" in set(verdicts.query("alert")["series"])
    assert verdicts["missing_families"].isna().all()
    once = """SELECT channel, count(*) FROM mihari_deliveries
        WHERE monitor = :name AND subject = 'Brand search' GROUP BY 1 ORDER BY 1"""
    assert sql(cluster.results_url, once, name=name) == [("email", 1), ("slack", 1)]


def test_a_worker_is_killed_during_extract_retrain_publish_and_notify(cluster, slack, smtp):
    killed = []

    def kill_when(is_held, task_id):
        cluster.wait_until(is_held, f"{task_id} to be held")
        cluster.kill_worker_of("killed", task_id)
        killed.append(task_id)

    assert cluster.results.verdicts("killed").empty
    with cluster.holding_writes_to("mihari_deliveries") as notifying:
        with cluster.s3.holding("panel") as extracting:
            cluster.unpause("killed")
            kill_when(extracting, "extract")
        with cluster.s3.holding("models/killed/isolation") as retraining:
            kill_when(retraining, "isolation.retrain")
        with cluster.holding_writes_to("mihari_verdicts") as publishing:
            kill_when(publishing, "publish")
            assert cluster.results.verdicts("killed").empty
        # Both messages have gone out, and neither is recorded.
        kill_when(lambda: notifying() == 2, "notify_slack")
        assert (told(slack), told(smtp)) == (1, 1)

    assert cluster.finished("killed") == ["success"]
    tasks = cluster.tasks("killed")
    assert all(tasks[task_id].try_number > 1 for task_id in killed)
    assert_nothing_is_lost_or_doubled(cluster, "killed")
    # The one case of a repeat. Email shares it only if its task was on the same worker.
    assert (told(slack), told(smtp)) == (2, tasks["notify_email"].try_number)


def test_s3_goes_away_the_database_restarts_and_slack_answers_410(cluster, slack, smtp):
    def reaches(task_id, *states):
        def reached():
            cluster.restart_stopped_services()
            return cluster.state("cut_off", task_id) in states

        cluster.wait_until(reached, f"{task_id} to be {states}")

    assert cluster.results.verdicts("cut_off").empty
    slack.refuse_next(410, "channel_is_archived")
    with cluster.holding_writes_to("mihari_verdicts") as publishing:
        with cluster.s3.holding("panel") as extracting:
            cluster.unpause("cut_off")
            cluster.wait_until(extracting, "extract to be held")
            cluster.s3.stop()
        reaches("extract", "up_for_retry")
        cluster.s3.start()
        cluster.wait_until(publishing, "publish to be held")
        # Airflow's own tables are on this server too.
        cluster.postgresql.stop()
        cluster.postgresql.start()

    reaches("watcher", "success", "failed")
    assert cluster.finished("cut_off") == ["failed"]
    tasks = cluster.tasks("cut_off")
    assert tasks["publish"].try_number > 1
    assert {name for name, task in tasks.items() if task.state != "success"} == {
        "notify_slack",
        "watcher",
    }
    assert (told(slack), told(smtp)) == (0, 1)
    assert "410" in smtp.texts[-1]

    cluster.clear("cut_off", "notify_slack", "notify_email")
    assert cluster.finished("cut_off") == ["success"]
    assert (told(slack), told(smtp)) == (1, 1)
    assert_nothing_is_lost_or_doubled(cluster, "cut_off")


def test_ten_days_are_backfilled_at_once_and_the_daily_run_passes_them(cluster, slack, smtp):
    first, end = map(str, DayRange(ago(20), ago(11)).instants(ZONE))
    # The request that the UI's form makes.
    days = {"from_date": first, "to_date": end}
    cluster.airflow.call("POST", "backfills", dag_id="backfilled_daily", **days)
    cluster.unpause("backfilled")
    cluster.wait_until(
        lambda: cluster.runs("backfilled", "backfill") == ["running"] * 10, "ten runs at once"
    )
    assert cluster.finished("backfilled") == ["success"]
    assert "running" in cluster.runs("backfilled", "backfill")
    assert cluster.finished("backfilled", "backfill") == ["success"] * 10
    cluster.assert_published_once("backfilled", CAMPAIGNS * 11)
    assert len(slack.messages) == len(smtp.messages) == told(slack) == 1
