"""The policy that every DAG keeps, and what happens to broken monitor files."""

import subprocess
import sys
from datetime import timedelta
from types import SimpleNamespace

import pytest
from airflow.serialization.serialized_objects import DagSerialization
from airflow.task.priority_strategy import validate_and_load_priority_weight_strategy

from demo.home import PROJECT
from mihari.cli.init import STARTER
from mihari.config.judging import FAMILIES, LEARNED_FAMILIES
from mihari.config.monitor import Monitor
from mihari.errors import MihariError
from mihari.orchestration.builder import build_dag
from mihari.orchestration.loader import build_dags, report_broken_monitors
from mihari.orchestration.plugin import BackfillsLast

MONITORS = STARTER / "include" / "monitors"
DETECTS = {f"{family}.detect" for family in FAMILIES}
FITS = {"ewm.tune", *(f"{family}.retrain" for family in LEARNED_FAMILIES)}


@pytest.fixture(scope="module", params=["ads_daily", "mats_daily"])
def dag(request):
    return {dag.dag_id: dag for dag in build_dags(MONITORS)}[request.param]


def test_each_monitor_is_one_dag():
    assert [dag.dag_id for dag in build_dags(MONITORS)] == ["ads_daily", "mats_daily"]


def test_this_project_has_sound_monitors_and_the_loaders_that_init_writes():
    report_broken_monitors(PROJECT / "include" / "monitors")
    for loader in ("mihari_monitors.py", "mihari_broken_monitors.py"):
        assert (PROJECT / "dags" / loader).read_text() == (STARTER / "dags" / loader).read_text()


def test_the_tasks_and_their_order(dag):
    of_mats = dag.dag_id == "mats_daily"
    for_mats = {"baselines": {"publish"}, "publish_plan": {"plan"}} if of_mats else {}
    with_a_say = ["statistical", "forecast", "ewm", "pretrained"] if for_mats else ["pretrained"]
    awaited = {f"{family}.detect" for family in with_a_say}
    last = {"data_health", "notify_slack", "notify_email", "export", "publish_scores", "prune"}
    assert {task.task_id: task.upstream_task_ids for task in dag.tasks} == {
        "wait_for_data": set(),
        "extract": {"wait_for_data"},
        "baseline": {"extract"},
        "training_set": {"extract"},
        **{fit: {"training_set"} for fit in FITS},
        "train_combiner": {"training_set", "ewm.tune"} if for_mats else {"training_set"},
        **{detect: {"baseline"} for detect in DETECTS},
        **{f"{fit.partition('.')[0]}.detect": {"baseline", fit} for fit in FITS},
        "decide": {"baseline", *awaited, "train_combiner"},
        "gather": {"decide"},
        "data_health": {"extract"},
        **({} if for_mats else {"explain": {"gather"}}),
        "publish": {"gather"} if for_mats else {"gather", "explain"},
        "notify_slack": {"publish"},
        "notify_email": {"publish"},
        "export": {"publish"},
        "publish_scores": {"publish", *(DETECTS - awaited)},
        "prune": {"publish"},
        **for_mats,
        **({"plan": {"baseline"}} if of_mats else {}),
        "watcher": {*last, *for_mats},
    }


def test_every_task_has_retries_a_timeout_docs_and_gives_way_in_a_backfill(dag):
    assert "Asia/Tokyo" in dag.doc_md
    for task in dag.tasks:
        # An alert would wait for each further try of `explain`.
        assert task.retries == 0 if task.task_id == "explain" else task.retries >= 2
        assert timedelta(minutes=5) <= task.execution_timeout <= timedelta(hours=1)
        assert len(task.doc_md) > 80
        assert validate_and_load_priority_weight_strategy(task.weight_rule) == BackfillsLast()


@pytest.mark.parametrize("shards", [1, 2])
def test_every_task_that_a_message_waits_for_outranks_the_families_without_a_say(shards):
    monitor = Monitor(name="ads", kind="ads", source={"table": "ads"}, shards=shards)
    stored = DagSerialization.from_dict(DagSerialization.to_dict(build_dag(monitor)))
    weights = {
        task.task_id: BackfillsLast().get_weight(SimpleNamespace(task=task, run_id="manual__1"))
        for task in stored.tasks
    }
    notify = stored.get_task("notify_slack")
    urgent = {notify.task_id, *notify.get_flat_relative_ids(upstream=True)}
    unhurried = {"publish_scores", *(DETECTS | FITS) - urgent}
    assert {"neural.retrain", "neural.detect"} < unhurried
    assert min(map(weights.get, urgent)) > max(map(weights.get, unhurried)) > 1


def test_no_memory_address_makes_each_parse_a_new_version(dag):
    assert " at 0x" not in str(DagSerialization.to_dict(dag))


def test_the_sensor_holds_no_worker_between_looks(dag):
    assert dag.get_task("wait_for_data").reschedule


def test_unpausing_starts_one_run_at_most(dag):
    assert (dag.catchup, dag.max_active_runs) == (False, 1)


def test_publishing_updates_the_monitors_asset(dag):
    (asset,) = dag.get_task("publish").outlets
    assert asset.uri == f"mihari://verdicts/{dag.dag_id.removesuffix('_daily')}"


def test_airflow_stores_no_secret_and_no_markup_of_a_monitor(tmp_path):
    (tmp_path / "shop.yaml").write_text(
        "kind: ads\n"
        "description: '![x](y) {{ 1 + 1 }}'\n"
        "source: {url: 'postgresql://me:hunter2@db/ads', table: ads}\n"
        "destination: {url: 'postgresql://me:hunter2@db/ads', table: verdicts}\n"
    )
    (dag,) = build_dags(tmp_path)
    stored = str(DagSerialization.to_dict(dag))
    assert "shop_daily" in stored
    assert "hunter2" not in stored
    assert r"\!\[x\]\(y\)" in dag.doc_md


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("timzone: UTC", "bad.yaml: unknown key 'timzone'"),
        ("rules: [", "bad.yaml, line"),
        ("schedule: every morning", "monitor 'bad': schedule: 'every morning'"),
        ("schedule: 0 8 31 2 *", "monitor 'bad': schedule"),
    ],
)
def test_a_broken_monitor_is_named_and_the_others_are_built(tmp_path, text, problem):
    (tmp_path / "good.yaml").write_text("kind: ads\nsource: {table: ads}\n")
    (tmp_path / "bad.yaml").write_text(f"kind: ads\nsource: {{table: ads}}\n{text}\n")
    assert [dag.dag_id for dag in build_dags(tmp_path)] == ["good_daily"]
    with pytest.raises(MihariError, match=problem):
        report_broken_monitors(tmp_path)


def test_a_mats_monitor_with_an_intraday_schedule_has_a_second_dag(tmp_path):
    monitor = "kind: mats\nsource: {table: mats}\nintraday: {schedule: '%s'}"
    (tmp_path / "shop.yaml").write_text(monitor % "*/15 * * * *")
    (tmp_path / "typo.yaml").write_text(monitor % "often")
    daily, intraday = build_dags(tmp_path)
    assert (daily.dag_id, intraday.dag_id) == ("shop_daily", "shop_intraday")
    assert (intraday.catchup, intraday.max_active_runs) == (False, 1)
    assert [task.task_id for task in intraday.leaves] == ["watcher"]
    assert " at 0x" not in str(DagSerialization.to_dict(intraday))
    with pytest.raises(MihariError, match=r"'typo': intraday\.schedule: 'often'"):
        report_broken_monitors(tmp_path)


def test_the_environment_can_name_another_folder(tmp_path, monkeypatch):
    (tmp_path / "other.yaml").write_text("kind: mats\nsource: {table: mats}\n")
    monkeypatch.setenv("MIHARI_MONITORS", str(tmp_path))
    assert [dag.dag_id for dag in build_dags(MONITORS)] == ["other_daily"]


def test_parsing_imports_no_numeric_library():
    program = "import runpy, sys, mihari.orchestration.plugin\n"
    program += "[runpy.run_path(p) for p in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", program, *STARTER.glob("dags/*.py")]
    imported = set(subprocess.check_output(command, text=True).split())
    assert "mihari.orchestration.builder" in imported
    assert not imported & {"numpy", "pandas", "scipy", "sklearn", "numba", "jax", "pyarrow"}
