import pandas as pd
import pytest

from tests.support import histories as h
from tests.support.judging import day
from tests.support.runs import write_rows

HEADER = "date,campaign,impressions,clicks,cost,conversions\n"


def test_a_file_becomes_verdicts_a_report_and_a_few_lines(command, tmp_path):
    broken = h.altered(h.campaign(), clicks=412, conversions=0)
    series = {"[bold]Brand <b>": broken, "=1+1": h.campaign(1), "New": h.campaign(0, 4, count=2)}
    write_rows(h.ad_rows(series), "ads", tmp_path / "ads.csv")
    code, out, _ = command("scan ads.csv --kind ads --out new/report --last 3")
    assert code == 0
    assert f"{day(0)}  [bold]Brand <b>: 0 conversions from 412 clicks; about" in out
    verdicts = pd.read_csv(tmp_path / "new/report/verdicts.csv")
    public = "series time score alert status reason signal observed expected low high"
    assert set(verdicts.columns) >= set(public.split())
    assert verdicts["status"].value_counts().to_dict() == {"ok": 5, "warming_up": 2, "alert": 1}
    assert not verdicts["series"].str.startswith("=").any()
    assert "Brand &lt;b&gt;" in (tmp_path / "new/report/report.html").read_text()
    assert not (tmp_path / "home").exists()


def test_messages_are_dated_and_findings_can_be_in_japanese(command, tmp_path):
    broken = h.altered(h.campaign(), clicks=412, conversions=0)
    write_rows(h.ad_rows({"Brand": broken}), "ads", tmp_path / "ads.csv")
    assert command("scan ads.csv --kind ads --out out --last 1 --language ja").code == 0
    messages = (tmp_path / "out/messages.txt").read_text("utf-8")
    assert messages.startswith(f"===== {day(-1)} =====")
    for text in (messages, (tmp_path / "out/report.html").read_text("utf-8")):
        assert "クリック412回に対しコンバージョンが0件" in text


def test_last_counts_hours_at_hourly_grain(command, tmp_path):
    times = pd.date_range("2026-03-02", periods=130, freq="30min")
    pd.DataFrame({"timestamp": times, "value": 2}).to_csv(tmp_path / "a.csv", index=False)
    line = "scan a.csv --kind metrics --out out --grain hour --aggregate sum --last 2"
    assert command(line).code == 0
    verdicts = pd.read_csv(tmp_path / "out/verdicts.csv")
    assert list(pd.to_datetime(verdicts["time"]).dt.hour) == [15, 16]
    assert list(verdicts["observed"]) == [4, 4]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ads", HEADER + "2026-03-09,a,0,0,0,0"),
        ("mats", "mat_id,measured_at,weight_g\na,2026-03-09 10:00,-3"),
        ("metrics", "timestamp,value\n2026-03-09,1"),
        ("metrics", "timestamp,value\n2025-03-09,1\n2026-03-09,1"),
    ],
)
def test_next_to_no_data_is_reported_but_not_judged(command, tmp_path, kind, text):
    (tmp_path / "a.csv").write_text(text)
    assert command(f"scan a.csv --kind {kind} --out out").code == 0
    verdicts = pd.read_csv(tmp_path / "out/verdicts.csv")
    assert verdicts["time"].iloc[-1] == "2026-03-09"
    assert not verdicts["status"].isin(["ok", "alert"]).any()


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (None, "", ["a.csv", "No such file"]),
        ("", "", ["a.csv"]),
        (HEADER, "", ["a.csv", "no rows"]),
        ("date,campaign,cost\n2026-03-09,a,1", "", ["a.csv", "clicks"]),
        (HEADER + "2026-03-09,a,9,many,1,0", "", ["a.csv", "line 2", "clicks", "many"]),
        (HEADER + "2026-03-09,a,9,1,1,0", "--grain hour", ["--grain", "metrics"]),
        (HEADER + "2026-03-09,a,9,1,1,0", "--timezone Tokio", ["Tokio"]),
        (HEADER + "2026-03-09,a,9,1,1,0", "--last 0", ["--last"]),
        (HEADER + "2026-03-09,a,9,1,1,0", "--out a.csv", ["a.csv", "cannot write"]),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(command, tmp_path, text, options, words):
    if text is not None:
        (tmp_path / "a.csv").write_text(text)
    code, _, err = command(f"scan a.csv --kind ads --out out {options}")
    assert code != 0
    assert [word for word in words if word not in err] == []
    assert not (tmp_path / "out").exists()


def test_every_familys_scores_are_written_if_asked_for_and_move_no_verdict(command, tmp_path):
    write_rows(
        h.ad_rows({f"c{n}": h.campaign(n, count=30) for n in range(3)}), "ads", tmp_path / "ads.csv"
    )
    assert command("scan ads.csv --kind ads --out plain --last 2").code == 0
    assert command("scan ads.csv --kind ads --out all --last 2 --scores").code == 0
    assert not (tmp_path / "plain/scores.csv").exists()
    scores = pd.read_csv(tmp_path / "all/scores.csv")
    assert set(scores["family"]) == {"statistical", "forecast", "ewm", "pretrained"}
    assert set(scores.groupby("detector").size()) == {3 * 2}
    assert len({(tmp_path / out / "verdicts.csv").read_text() for out in ("plain", "all")}) == 1
