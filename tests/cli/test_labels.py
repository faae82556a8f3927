import csv
from datetime import UTC, datetime

import pytest

from mihari.config.loading import find_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.steps.labels import add_label, labels_of
from mihari.store.results import open_results
from tests.support.verdicts import DAY, frame, verdict

AWKWARD = [
    "[red]広告",
    "=1+1",
    "'=1+1",
    "'90s",
    "-5",
    "'-5",
    "007",
    "NA",
    'a,"b"\nc;d',
    "@x\x1b[2J",
]
TODAY = DayRange(DAY, DAY)


@pytest.fixture
def settings(command, tmp_path):
    for name in ("ads", "copy"):
        (tmp_path / f"{name}.yaml").write_text("kind: ads\nsource: {table: rows}\n")
    settings = Settings.from_environment()
    open_results(settings).replace("ads", TODAY, frame(*map(verdict, AWKWARD)))
    return settings


def test_adds_lists_and_retracts(command, settings):
    assert "No labels" in command("labels list ads").out
    added = command("labels add ads [red]広告 real --from 2026-03-08 --to 2026-03-09 --note [b]tag")
    assert added.out.startswith("Label 1: '[red]広告', 2026-03-08 to 2026-03-09, real.")
    command("labels add ads @x\x1b[2J missed --from 2026-03-01 --author ben")
    listed = command("labels list ads").out
    assert all(text in listed for text in ("[red]広告", "[b]tag", "ben", "@x [2J"))
    assert command("labels retract ads 1 --author aiko").code == 0
    assert "広告" not in command("labels list ads").out
    assert "by aiko" in command("labels list ads --all --series [red]広告").out
    assert "no id 99999999999999999999" in command("labels retract ads 99999999999999999999").err
    assert "mihari run copy" in command("labels add copy 007 real").err


def test_an_export_is_safe_and_imports_unchanged(command, settings, tmp_path):
    ads = find_monitor("ads")
    now = datetime(2026, 3, 20, tzinfo=UTC)
    for text in AWKWARD:
        add_label(ads, settings, text, TODAY, "real", author=text, note=f"{text}\r\n.", now=now)
    assert command("labels export ads out.csv").out == "Wrote 10 labels to out.csv\n"
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as text:
        cells = [cell for row in csv.reader(text) for cell in row]
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-5"}
    assert command("labels import ads out.csv").out == "Imported 0 labels; 10 seen before.\n"
    assert command("labels import copy out.csv").out.startswith("Imported 10 labels")
    assert labels_of(find_monitor("copy"), settings, None).equals(labels_of(ads, settings, None))


def test_a_file_of_something_else_is_refused(command, settings, tmp_path):
    (tmp_path / "rows.csv").write_text("date,campaign\n2026-03-09,007\n")
    assert "need the columns series, first and label" in command("labels import ads rows.csv").err


def test_feedback_is_given_listed_and_taken_back(command, settings):
    assert "No feedback" in command("feedback ads").out
    assert "'007' alerts 1 step less" in command("feedback ads 007 less --author aiko").out
    assert "did you mean 'less'" in command("feedback ads 007 les").err
    assert "did you mean '007'" in command("feedback ads 07 less").err
    assert command("feedback ads --retract 1 --author ben").code == 0
    assert all(text in command("feedback ads 007").out for text in ("aiko", "by ben", "as usual"))


def test_a_series_goes_by_its_name_or_its_id_in_every_command(command, settings, tmp_path):
    named = {"m-1": "Butter*", "m-2": "Butter2", "m-3": "Milk", "m-4": "Milk"}
    rows = [verdict(key, name=name, series_id=f"id{key}") for key, name in named.items()]
    open_results(settings).replace("ads", TODAY, frame(*rows))
    (tmp_path / "labels.csv").write_text("series,first,label\nButter*,2026-03-04,real\n")
    assert command("labels import ads labels.csv").code == 0
    for day, text in enumerate(("m-1", "Butter*", "idm-1"), 1):
        assert command(f"labels add ads {text} real --from 2026-03-0{day}").code == 0
    assert labels_of(find_monitor("ads"), settings, None)["series"].tolist() == ["m-1"] * 4
    assert command("labels list ads --series Butter*").out.count("m-1     Butter*") == 4
    assert "1 step less" in command("feedback ads Butter* less").out
    assert "m-1     Butter*" in command("feedback ads Butter*").out
    assert "give one of ['m-3', 'm-4']" in command("labels add ads Milk real").err
    assert "did you mean 'Butter2'" in command("labels add ads butter2 real").err

    planned = "--from 2999-01-01 --reason sale --to 2999-01-0"
    assert "matches 2 of" in command(f"silence add ads Milk {planned}9").out
    assert "matches 1 of" in command(f"silence add ads Butter* {planned}9").out
    assert "replaces silence 2" in command(f"silence add ads m-1 {planned}3").out
    assert command("silence list ads").out.count("m-1     Butter*") == 1
