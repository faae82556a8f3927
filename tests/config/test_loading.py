import re
from pathlib import Path

import pytest

from mihari.config.channels import Alerts, EmailChannel, Route, SlackChannel
from mihari.config.judging import Rule
from mihari.config.loading import find_monitor, load_monitor, monitor_files
from mihari.config.mats import Mat, Mats
from mihari.config.monitor import Monitor
from mihari.config.source import Wait
from mihari.errors import MihariError

ADS = "kind: ads\nsource: {table: ads}\n"
MATS = "kind: mats\nsource: {table: mats}\n"
DOCS = Path(__file__).parents[2] / "docs"


def load(folder, text, name="shop.yaml"):
    (folder / name).write_text(text)
    return load_monitor(folder / name)


def test_two_keys_make_a_monitor_named_after_its_file(tmp_path):
    monitor = load(tmp_path, ADS)
    assert (monitor.name, monitor.timezone.key, monitor.grain) == ("shop", "UTC", "day")


def test_paths_are_relative_to_the_monitor_file(tmp_path):
    assert load(tmp_path, "kind: ads\nsource: {file: a.csv}").source.file == tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "at least 'kind' and 'source'"),
        ("- kind: ads", "at least 'kind' and 'source'"),
        ("kind: ads", "add the key 'source'"),
        ("kind: ads\nsource: [", "line 2: not valid YAML"),
        ("kind: ads\nsource: ads", "source: expected indented keys"),
        ("kind: adverts\nsource: {table: a}", "kind: .*'adverts'"),
        ("kind: ads\nsource: {table: a, file: b.csv}", "exactly one of"),
        ("kind: ads\nsource: {table: a, columns: {click: c}}", "did you mean 'clicks'"),
        (ADS + "kind: mats", "line 3: .*'kind' is given twice"),
        (ADS + "name: other", "remove the key 'name'"),
        (ADS + "timzone: UTC", "did you mean 'timezone'"),
        (ADS + "timezone: Asia/Tokio", "timezone: .*Asia/Tokio"),
        (ADS + "timezone: Asia", "timezone: .*Asia"),
        (ADS + "grain: hour", "only metrics"),
        (ADS + "mats: {error_g: 5}", "only for the kind mats"),
        (ADS + "description: 2026-02-30", "not a valid date"),
        (ADS + "rules: [{signal: cpa}]", "rules.0: give exactly one"),
        (ADS + "rules: [{above: 3}]", "need a 'signal'"),
        (ADS + "rules: [{signal: cpa, above: '1,200'}]", "rules.0.above: .*'1,200'"),
        (ADS + "rules: [{signal: cpa, above: .nan}]", "rules.0.above"),
        (ADS + "rules: [{signal: costs, above: 1}]", "did you mean 'cost'"),
        (ADS + "rules: [{days_without_use: 3}]", "only for mats"),
        (ADS + "email: {to: 'a@example.com, b@example.com'}", "put several in a list"),
        (MATS + "mats: {error_g: -1}", "mats.error_g"),
        (MATS + "mats: {error_g_by_size: {A3: 5}, by_id: {a: {size: A4}}}", "unknown size 'A4'"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, text, problem):
    with pytest.raises(MihariError, match=f"shop.yaml.*{problem}"):
        load(tmp_path, text)


def test_a_mat_id_with_leading_zeros_is_not_read_as_another_number(tmp_path):
    monitor = load(tmp_path, MATS + "mats: {by_id: {0123: {error_g: 50}}}")
    assert monitor.mats.error_of("0123") == 50


@pytest.mark.parametrize(
    "text",
    [
        "kind: ads\nsource: {url: 'postgresql://me:hunter2@localhost/db'}",
        "kind: ads\nsource: postgresql://me:hunter2@localhost/db",
        "kind: ads\nsource: {url: 'postgresql://me:hunter2@localhost/db}",
        ADS + "slack: {connection: 'http://localhost/services/hunter2'}",
    ],
)
def test_errors_do_not_quote_secrets(tmp_path, text):
    with pytest.raises(MihariError) as caught:
        load(tmp_path, text)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__suppress_context__


def test_file_names_must_be_usable_and_unique(tmp_path):
    with pytest.raises(MihariError, match="rename the file"):
        load(tmp_path, ADS, "my shop.yaml")
    load(tmp_path, ADS, "shop.yml")
    with pytest.raises(MihariError, match="rename one"):
        load(tmp_path, ADS)


def test_a_monitor_is_found_by_name_beside_a_broken_one(tmp_path, monkeypatch):
    monkeypatch.setenv("MIHARI_MONITORS", str(tmp_path))
    for name, text in {"shop.yaml": ADS, "bad.yaml": "[", ".draft.yaml": "", "q.sql": ""}.items():
        (tmp_path / name).write_text(text)
    assert [path.name for path in monitor_files(tmp_path)] == ["bad.yaml", "shop.yaml"]
    assert find_monitor("shop") == find_monitor(str(tmp_path / "shop.yaml"))
    with pytest.raises(MihariError, match="did you mean 'shop'"):
        find_monitor("shops")
    with pytest.raises(MihariError, match="no such folder"):
        monitor_files(tmp_path / "absent")


def test_the_manual_has_every_key_and_its_whole_examples_load(tmp_path):
    pages = "monitors", "mats", "alerts", "clients", "quickstart"
    manual = "".join((DOCS / f"{page}.md").read_text() for page in pages)
    sections = Monitor, Rule, Mats, Mat, Wait, Alerts, Route, SlackChannel, EmailChannel
    keys = [key for section in sections for key in section.model_fields]
    assert [key for key in keys if f"`{key}`" not in manual] == []
    examples = re.findall(r"```yaml\n(kind:.*?)```", manual, re.DOTALL)
    assert {load(tmp_path, text).kind for text in examples} == {"ads", "mats", "metrics"}
