"""What the pipeline promises under default settings, with every family and the combiner on."""

import shutil
import sqlite3
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mihari.baseline.calendar import build_calendar
from mihari.config.judging import FAMILIES, TRAINED_FAMILIES
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.errors import MihariError
from mihari.kinds.spec import kind_of
from mihari.orchestration.connections import AirflowConnections
from mihari.scoring import features
from mihari.scoring.combiner import Combiner
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.simulation.mats import simulate_mats
from mihari.steps.drill import Drill
from mihari.steps.hourly_baselines import published
from mihari.steps.labels import every_label
from mihari.steps.pipeline import all_tasks
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.steps.scan import Scan
from mihari.steps.train import load_models
from mihari.store.extract_cache import CachedSource
from mihari.store.objects import open_objects
from mihari.store.results import open_results
from mihari.store.source_state import SourceState
from mihari.store.source_table import load_rows
from mihari.training.model_store import MemoryModelStore
from mihari.training.trainer import Trainer
from tests.support.judging import BOUNDARY, LAST, final_days
from tests.support.runs import run_tasks

# The fewest days that a drill takes. They lie within one block.
DAYS = final_days(14)
TODAY = final_days(1)
MORNING = datetime.combine(LAST + timedelta(1), time(8), UTC)
FAULTS = [
    Fault("Brand search", "tracking_break", TODAY),
    Fault("Generic search", "cpc_spike", TODAY, 5),
]
FAULTY = {fault.series for fault in FAULTS}
# Baselines are computed for each batch: one of series, and one of totals.
ONCE = ["baseline"] * 2


def ads(campaigns=6, days=200):
    return simulate_ads(final_days(days), campaigns, faults=FAULTS).rows


def mats():
    faults = [Fault("Butter", "excess", TODAY, 8)]
    return simulate_mats(final_days(45), 3, faults=faults, closed_on=0).rows


def deployed(home, rows, kind="ads", **keys):
    """A backfill of DAYS by a monitor whose rows and labels are in a warehouse."""
    tables = {"source": {"table": "rows"}, "labels": {"table": "labels"}}
    monitor = Monitor(name="shop", kind=kind, **tables, **keys)
    run = Run(monitor, DAYS, "backfill", Settings.at(home), AirflowConnections(), backfill=True)
    load_rows(monitor, rows, run.settings, run.connections)
    # It is before the boundary, since ads have a combiner only once there are labels.
    day = str(BOUNDARY - timedelta(9))
    label = {"series": rows["series"].iloc[0], "first": day, "last": day, "label": "normal"}
    with closing(sqlite3.connect(home / "warehouse.db")) as warehouse:
        pd.DataFrame([label]).to_sql("labels", warehouse, index=False, if_exists="replace")
    return run


def daily(run):
    return replace(run, days=TODAY, id="daily", daily=True, backfill=False)


def task_ids(run, without=()):
    every = ["extract", *(task.id for task in all_tasks(run.monitor))]
    return [task_id for task_id in every if not task_id.startswith(without)]


def traced(run, without=()):
    """Run the tasks as Airflow does. For each costly thing, list the tasks that did it."""
    done = defaultdict(list)
    with ExitStack() as stack:

        def spy(target, original):
            return stack.enter_context(patch(target, autospec=True, side_effect=original))

        source = "mihari.store.extract_cache.CachedSource"
        spies = {
            "read the source": spy(f"{source}.chunks", CachedSource.chunks),
            "read rows": spy(f"{source}.reduced_rows", CachedSource.reduced_rows),
            "read labels": spy("mihari.steps.labels.every_label", every_label),
            "trained": spy("mihari.training.trainer.Trainer._train", Trainer._train),
            # `compute_baselines` calls this once, whichever module has imported it.
            "computed baselines": spy("mihari.baseline.baselines.build_calendar", build_calendar),
        }
        for task_id in task_ids(run, without):
            run_tasks(run, task_id, now=MORNING)
            for what, calls in spies.items():
                done[what] += [task_id] * calls.call_count
                calls.reset_mock()
    return dict(done)


def verdicts_of(run):
    return open_results(run.settings).verdicts("shop", run.days)


def totals_of(run):
    return open_results(run.settings).totals("shop", run.days)


def alerting(run):
    return set(verdicts_of(run).query("leads")["series"])


def sent(run):
    return "\n".join(file.read_text() for file in run.settings.outbox.glob("*.txt"))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The DAG's tasks on an empty model store, and what each of them did."""
    run = deployed(tmp_path_factory.mktemp("first"), ads())
    return run, traced(run)


@pytest.fixture
def run(first_run, tmp_path):
    """A daily run on a copy of those stores, which hold every model and no verdict of its day."""
    first, _ = first_run
    shutil.copytree(first.settings.home, tmp_path / "home")
    run = daily(replace(first, settings=Settings.at(tmp_path / "home")))
    open_results(run.settings).replace("shop", TODAY, verdicts_of(run)[:0])
    return run


def assert_drivers_agree(by_tasks, in_process, rows, models):
    """`by_tasks` has been run. A scan and a drill share `models`, and train those it lacks."""
    wanted = verdicts_of(by_tasks)
    scores = open_results(by_tasks.settings).scores("shop")
    assert set(scores["family"]) == set(FAMILIES)
    assert load_models(by_tasks.job, DAYS, "combiner")
    assert wanted["missing_families"].isna().all()
    assert set(wanted.query("leads")["series"]) >= FAULTY

    Runner(strict=True).run(replace(in_process, in_process=True), MORNING)
    pd.testing.assert_frame_equal(verdicts_of(in_process), wanted, rtol=1e-6)
    pd.testing.assert_frame_equal(totals_of(in_process), totals_of(by_tasks), rtol=1e-6)
    found = open_results(in_process.settings).scores("shop")
    pd.testing.assert_frame_equal(found, scores, rtol=1e-4)

    wanted = wanted.set_index(["series", "time"]).sort_index()
    learning = {"models": models, "read_labels": by_tasks.job.read_labels}
    scan = Scan(by_tasks.monitor, [rows], len(DAYS))
    scan.job = replace(scan.job, **learning)
    scanned = scan.verdicts().set_index(["series", "time"]).sort_index()
    stored = pd.concat([wanted, totals_of(by_tasks).set_index(["series", "time"])]).sort_index()
    assert len(stored) == len(wanted) + len(DAYS)
    shared = scanned.columns.intersection(stored.columns)
    assert {"score", "alert", "leads", "summary", "cause"} <= set(shared)
    for column in shared:
        # Missing text is None in one and NaN in the other.
        assert list(scanned[column].dropna().index) == list(stored[column].dropna().index), column
        assert list(scanned[column].dropna()) == pytest.approx(list(stored[column].dropna()))

    drill = Drill(replace(Drill.from_rows(by_tasks.monitor, [rows], DAYS.first).job, **learning))
    result = drill.judge(drill.plant(faults=20, seed=0))
    panel = result.backtest.drill.panel
    real = pd.Index(panel.series[~panel.copied]).get_indexer(wanted.index.get_level_values(0))
    cells = real, pd.Index(panel.periods.labels).get_indexer(wanted.index.get_level_values(1))
    assert_allclose(result.verdict.score[cells], wanted["score"], rtol=1e-6)
    assert_array_equal(result.verdict.flag[cells], wanted["alert"])
    assert_array_equal(result.leads[cells], wanted["leads"])


def test_the_tasks_a_run_a_scan_and_a_drill_train_and_judge_alike(first_run, tmp_path):
    by_tasks, _ = first_run
    assert_drivers_agree(by_tasks, deployed(tmp_path, ads()), ads(), MemoryModelStore())


def test_they_agree_on_more_series_than_the_reference_sample_holds(run, tmp_path):
    rows = ads(campaigns=kind_of("ads").reference_size + 30, days=70)
    (run.settings.home / "warehouse.db").unlink()
    by_tasks = deployed(run.settings.home, rows, shards=2)
    # Other rows would count as a restatement, and every model would be trained again.
    by_tasks.source.save_state(SourceState())
    shutil.copytree(run.settings.home, tmp_path / "other")
    in_process = replace(by_tasks, settings=Settings.at(tmp_path / "other"))
    assert traced(by_tasks)["computed baselines"] == ["baseline"] * 3
    assert_drivers_agree(by_tasks, in_process, rows, MemoryModelStore(by_tasks.job.models))


def test_at_a_boundary_two_tasks_read_and_only_training_tasks_train(first_run):
    _, done = first_run
    assert set(done["read the source"]) == {"extract", "training_set"}
    assert done["read labels"] == ["training_set"]
    training = {f"{family}.retrain" for family in TRAINED_FAMILIES if family != "ewm"}
    training |= {"ewm.tune", "train_combiner"}
    assert set(done["trained"]) == training
    assert [task for task in done["computed baselines"] if task not in training] == ONCE


def test_on_an_ordinary_day_rows_are_read_and_baselines_computed_once(run):
    done = traced(run)
    assert set(done.pop("read the source")) == {"extract"}
    assert done == {
        "read rows": ["extract"],
        "read labels": ["training_set"],
        "trained": [],
        "computed baselines": ONCE,
    }


def finish_without_the_warehouse(run):
    run_tasks(run, "extract", "training_set")
    (run.settings.home / "warehouse.db").unlink()
    run_tasks(run, *task_ids(run, without=("extract", "training_set")), now=MORNING)
    assert verdicts_of(run)["missing_families"].isna().all()
    with pytest.raises(MihariError):
        run_tasks(run, "extract")


def test_the_day_is_decided_and_sent_with_the_warehouse_gone(run):
    finish_without_the_warehouse(run)
    assert alerting(run) == FAULTY
    assert all(series in sent(run) for series in FAULTY)


def test_so_it_is_for_a_monitor_too_young_to_have_a_combiner(tmp_path):
    run = daily(deployed(tmp_path, ads(days=40)))
    finish_without_the_warehouse(run)
    assert load_models(run.job, TODAY, "combiner") == []
    assert all(series in sent(run) for series in FAULTY)


def test_so_it_is_for_mats_whose_hourly_baselines_are_published_too(tmp_path):
    run = daily(deployed(tmp_path, mats(), "mats"))
    finish_without_the_warehouse(run)
    assert "Butter" in sent(run)
    [entry] = published(open_objects(run.settings.objects_url), "shop")
    assert str(LAST) in entry.key


def test_with_the_table_of_labels_away_every_family_judges_and_the_team_is_told(run):
    with closing(sqlite3.connect(run.settings.home / "warehouse.db")) as warehouse:
        warehouse.execute("drop table labels")
    assert traced(run)["trained"] == []
    assert verdicts_of(run)["missing_families"].isna().all()
    assert "judged with the labels that were last read" in sent(run)


def test_a_failed_family_needs_no_training_and_the_faults_still_lead(run):
    assert traced(run, without=("pretrained.", "notify"))["trained"] == []
    assert set(verdicts_of(run)["missing_families"]) == {"pretrained"}
    assert alerting(run) == FAULTY


def test_alerts_are_sent_before_the_families_without_a_say_have_run(run):
    others = tuple(f"{family}." for family in run.monitor.other_families)
    run_tasks(run, *task_ids(run, without=(*others, "publish_scores")), now=MORNING)
    assert all(series in sent(run) for series in FAULTY)
    before = verdicts_of(run)
    assert before["missing_families"].isna().all()

    run_tasks(run, *(task for task in task_ids(run) if task.startswith(others)), "publish_scores")
    assert set(open_results(run.settings).scores("shop", TODAY)["family"]) == set(FAMILIES)
    run_tasks(run, "decide", "gather", "publish")
    pd.testing.assert_frame_equal(verdicts_of(run), before)


def test_ads_without_labels_train_no_combiner(tmp_path):
    run = daily(deployed(tmp_path, ads()))
    with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse, warehouse:
        warehouse.execute("delete from labels")
    others = tuple(f"{family}." for family in run.monitor.other_families)
    assert traced(run, without=others)["trained"] == []
    assert verdicts_of(run)["missing_families"].isna().all()
    assert alerting(run) == FAULTY


@pytest.mark.parametrize("task_id", ["train_combiner", "training_set"])
def test_failed_training_still_gives_verdicts_that_say_so(run, task_id):
    runner = Runner()
    with patch(f"mihari.steps.train.{task_id}", side_effect=MihariError("it is unwell")):
        runner.run(replace(run, in_process=True), MORNING)
    assert runner.problems == {task_id: "it is unwell"}
    assert set(verdicts_of(run)["missing_families"]) == {"combiner"}
    assert alerting(run) == FAULTY
    assert all(words in sent(run) for words in (*FAULTY, f"{task_id}: it is unwell"))


def test_a_new_feature_retrains_the_combiner_and_nothing_else(run, monkeypatch):
    monkeypatch.setitem(features._DEPARTURES, "a toy", lambda signal: signal.residual / 2)
    assert traced(run, without=("notify",))["trained"] == ["train_combiner"]
    [stored] = load_models(run.job, TODAY, "combiner")
    assert "cost above a toy" in Combiner.from_bytes(stored.content).features
    assert alerting(run) == FAULTY


def test_a_stored_combiner_finds_its_features_by_name(run):
    run_tasks(run, *task_ids(run, without=("notify",)))
    before = run.job.verdicts()
    with patch.dict(features._DEPARTURES, list(features._DEPARTURES.items())[::-1], clear=True):
        run_tasks(run, "decide", "gather")
    assert_allclose(run.job.verdicts()["score"], before["score"])
