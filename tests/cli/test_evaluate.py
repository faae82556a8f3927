from datetime import timedelta

import pytest

from mihari.config.loading import find_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.steps.evaluate import evaluate
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.results import open_results
from mihari.training.model_store import ModelRecord, StoredModel
from tests.support.verdicts import DAY, alert, frame, scores_of, verdict

DAYS = DayRange(DAY - timedelta(39), DAY)
CURVE = {"values": [3.5, 7, 14], "earlier": [0.5, 0.7, 0.6], "later": [0.4, 0.7, 0.5]}
METRICS = {
    "tuning": {
        "source": "drills",
        "incidents": 80,
        "curves": {"halflife": CURVE | {"default": 14.0, "chosen": 7.0}},
    },
    "rbm": {"best_round": 2, "curves": {"held_out_error": [3, 1, 2], "training_error": [3, 2, 1]}},
    "alocc": {
        "best_round": 1,
        "curves": {
            "held_out_error": [1, 2],
            "rebuilder_loss": [4, 3],
            "discriminator_loss": [1, 1],
        },
    },
    "isolation_forest": {"importance": {"<b>cost</b>": 0.2, "ctr": -0.01}},
    "combiner": {"family_weights": {"ewm": 1.0, "neural": 0.0}},
}


@pytest.fixture
def results(command, tmp_path):
    (tmp_path / "ads.yaml").write_text("kind: ads\nsource: {table: rows}\n")
    return open_results(Settings.from_environment())


def store(results, verdicts):
    results.replace("ads", DAYS, verdicts)
    results.replace_scores("ads", DAYS, [scores_of(verdicts)])


def test_says_what_to_run_or_label_first(command, results, tmp_path):
    assert "'mihari run ads --from 2026-03-01'" in command("evaluate ads --from 2026-03-01").err
    store(results, frame(verdict("a")))
    assert "mihari labels add ads" in command("evaluate ads").out
    assert (tmp_path / "ads-evaluation.html").read_text().count('card empty"') == 5


def test_prints_the_table_and_writes_the_page(command, results, tmp_path):
    rows = [(alert if day.day in (1, 9) else verdict)("a", day) for day in DAYS]
    store(results, frame(*rows, *(verdict("b", day) for day in DAYS)))
    models = DatabaseModelStore(
        results, open_objects(Settings.from_environment().objects_url), "ads"
    )
    for name, metrics in METRICS.items():
        record = ModelRecord(name, DAY, "neural", metrics=metrics)
        models.put(StoredModel(b"", record))
    command("labels add ads a real --from 2026-02-28 --to 2026-03-01")
    printed = command(f"evaluate ads --from {DAYS.first} --to {DAY} --out pages").out
    row = next(line.split() for line in printed.splitlines() if line.startswith("verdict"))
    assert row[1:6] == ["≥0.25", "0.50", "0.33", "100%", "1.0"]
    page = (tmp_path / "pages" / "ads-evaluation.html").read_text()
    assert all(text in page for text in ("7 days won over the default", "on 80 planted faults"))
    assert all(text in page for text in ("Kept round 2 of 3", "No weight: neural", "&lt;b&gt;cost"))
    assert (page.count("<svg"), page.count("card empty"), page.count("http:")) == (12, 0, 0)


def test_a_day_takes_the_highest_of_its_hours(command, results):
    hours = [
        verdict("a", time=f"{DAY}T01:00:00+00:00"),
        alert("a", time=f"{DAY}T02:00:00+00:00"),
        verdict("a", time=f"{DAY}T03:00:00+00:00"),
    ]
    store(results, frame(*hours, verdict("b", score=2.0), verdict("c", status="warming_up")))
    command(f"labels add ads a real --from {DAY}")
    found = evaluate(find_monitor("ads"), Settings.from_environment(), None).comparison
    assert (found.verdict.confusion, found.verdict.roc_auc.value) == ((1, 0, 0, 1), 1)


def test_alerts_that_no_detector_could_raise_use_up_no_false_alarms(command, results):
    offline = {"score": float("nan"), "status": "no_data", "reason": "offline"}
    rows = [alert("b", day, **offline) if day.day % 4 else verdict("b", day) for day in DAYS]
    rows += [(alert if day == DAY else verdict)("a", day) for day in DAYS]
    store(results, frame(*rows))
    command(f"labels add ads a real --from {DAY}")
    found = evaluate(find_monitor("ads"), Settings.from_environment(), None, DAYS.first)
    own = found.comparison.verdict
    assert (own.caught_at_fixed_rate.value, own.precision.value, own.roc_auc.value) == (1, 1, 1)
    printed = command(f"evaluate ads --from {DAYS.first}").out
    assert f"Left out: {sum(bool(day.day % 4) for day in DAYS)} alerts without a score" in printed


def test_labels_on_days_that_were_never_judged_are_not_dropped_in_silence(command, results):
    store(results, frame(verdict("a"), verdict("b")))
    command("labels add ads a real --from 2026-01-05 --to 2026-01-06")
    for options, advice in [("", "2026-01-05"), ("--from 2026-01-06", "2026-01-06")]:
        printed = command(f"evaluate ads {options}").out
        assert f"'mihari run ads --from {advice}'" in " ".join(printed.split())
    assert "mihari run" not in command("evaluate ads --from 2026-01-07").out
