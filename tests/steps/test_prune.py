import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.steps.labels import add_label, label_history
from mihari.steps.prune import prune
from mihari.steps.run import Run
from mihari.store.objects import open_objects
from tests.support.judging import monitor_of
from tests.support.verdicts import DAY, alert, frame, scores_of

NOW = datetime(2026, 3, 10, 8, tzinfo=UTC)


def test_only_old_scores_and_files_of_the_monitor_go(settings, results):
    run = Run(
        monitor_of("ads", name="ads"), DayRange(DAY, DAY), "today", settings, None, daily=True
    )
    old = DAY - timedelta(400)
    kept = DAY - timedelta(399)
    verdicts = frame(alert("a", old), alert("a", kept))
    for name in ("ads", "ads2"):
        results.replace(name, DayRange(old, kept), verdicts)
        results.replace_scores(name, DayRange(old, kept), [scores_of(verdicts)])
    add_label(run.monitor, settings, "a", DayRange(old, old), "real", author="aiko", now=NOW)
    objects = open_objects(settings.objects_url)
    ages = {"runs/ads/old/a": 8, "runs/ads/cleared/a": 30, "runs/ads/cleared/b": 6}
    ages |= {"runs/ads/cleared/baselines": 2, "runs/ads/today/baselines": 1}
    for key, age in (ages | {"runs/ads2/old/a": 8, "models/ads/lof/unrecorded": 1}).items():
        objects.put(key, b"x")
        os.utime(Path(settings.objects_url, key), ((NOW - timedelta(age)).timestamp(),) * 2)

    prune(replace(run, daily=False), NOW)
    assert len(list(objects.list())) == len(ages) + 2
    prune(run, NOW)

    left = [
        "runs/ads/cleared/a",
        "runs/ads/cleared/b",
        "runs/ads/today/baselines",
        "runs/ads2/old/a",
    ]
    assert [entry.key for entry in objects.list()] == left
    assert list(results.scores("ads")["day"]) == [kept]
    assert len(results.scores("ads2")) == len(results.verdicts("ads")) == 2
    assert len(label_history(run.monitor, settings)) == 1


def test_old_messages_and_the_partial_files_of_killed_writers_go(tmp_path):
    monitor = monitor_of("ads", name="ads", destination={"folder": tmp_path / "copy"})
    run = Run(monitor, DayRange(DAY, DAY), "today", Settings.at(tmp_path), None, daily=True)
    gone = {
        "outbox/ads_1_finding_0a1b2c.eml": 91,
        "outbox/1.mihari-partial": 2,
        "objects/runs/ads/killed/2.mihari-partial": 2,
        "copy/monitor=ads/day=2026-03-01/3.mihari-partial": 2,
    }
    kept = {
        "outbox/ads_1_finding_3d4e5f.txt": 89,
        "outbox/ads_notes.txt": 400,
        "objects/runs/ads/writing/4.mihari-partial": 0,
    }
    for name, age in (gone | kept).items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, ((NOW - timedelta(age)).timestamp(),) * 2)
    prune(run, NOW)
    assert {name for name in gone | kept if (tmp_path / name).exists()} == set(kept)
