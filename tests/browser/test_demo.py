"""From a link in the demo's outbox, through what people then do on the page."""

import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from demo import history
from demo.home import MONITORS
from mihari.config.loading import load_monitor
from mihari.store.results import open_results
from mihari.web.paths import Paths
from tests.browser.project import AWKWARD
from tests.browser.steps import enter_as, findings_in, incident_of, labels_on, link_to, open_as
from tests.support.runs import write_rows

pytestmark = pytest.mark.browser

_VIEW = "plot => plot.layout.xaxis.range"
_PIXEL = """(plot, day) => {
    const {xaxis, yaxis} = plot._fullLayout;
    return {x: xaxis._offset + xaxis.d2p(day), y: yaxis._offset + yaxis._length / 2};
}"""


def press(frame, name, notice):
    frame.get_by_role("button", name=name, exact=True).first.click()
    expect(frame.locator(".notice")).to_contain_text(notice)


def expect_to_say(place, finding):
    for words in (finding.title, finding.summary, finding.at_stake, finding.advice):
        expect(place).to_contain_text(words, ignore_case=True)


def test_a_link_leads_through_the_login_to_its_incident_and_to_weeks_of_history(site, window):
    page = window()
    frame = open_as(page, link_to(site, "ads", "Brand search"), "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text("Brand search")
    expect(frame.locator("#sent")).to_contain_text("Announced · Email, to the outbox")

    frame.get_by_role("link", name="Incidents", exact=True).click()
    expect(frame.locator(".weeks .day:not(.outside)").nth(27)).to_be_attached()
    frame.get_by_label("State").select_option(label="Resolved")
    frame.get_by_role("button", name="Filter").click()
    expect(frame.locator(".incidents li", has_text="Real · demo").nth(2)).to_be_visible()


def test_each_incident_says_what_its_message_says(site, window):
    page = window()
    findings = [one for name in ("ads", "mats") for one in findings_in(*site.mails(name))]
    assert len(findings) >= 5
    frame = enter_as(page, site, findings[0].url, "vera")
    for finding in findings:
        page.frames[1].goto(finding.url)
        expect_to_say(frame.locator(".lead"), finding)


def test_a_message_and_its_incident_name_the_segment_behind_an_overspend(site, window):
    [where] = re.findall(r"Where: Mobile in Kitchen: [^\r\n]*", "".join(site.mails("ads")))
    page = window(viewport={"width": 390, "height": 800}, color_scheme="dark")
    frame = enter_as(page, site, link_to(site, "ads", "Retargeting"), "vera")
    causes = frame.locator("#causes")
    expect(causes).to_contain_text(where)
    expect(causes.get_by_role("rowheader")).to_have_text(
        ["Mobile in Kitchen", "All others", "Clicks", "CPC", "Cost"]
    )
    assert frame.locator("html").evaluate("root => root.scrollWidth - root.clientWidth") == 0


def test_the_worst_finding_leads_and_its_figures_are_those_of_the_rows(site):
    for monitor in ("ads", "mats"):
        findings = findings_in(*site.mails(monitor))
        severities = [one.severity for one in findings]
        assert severities == sorted(severities, key=["Critical", "Warning"].index)
        subjects = [mail["subject"] for mail in site.outbox(monitor)]
        assert any(findings[0].title in subject for subject in subjects)

    said = {one.name: one for one in findings_in(*site.mails("ads"))}
    day = incident_of(site, "ads", "Brand search").last_day
    rows = history.simulate(load_monitor(MONITORS / "ads.yaml"), day).rows
    sums = rows[rows["time"] == str(day)].groupby("series")[["cost"]].sum()
    assert f"spent ¥{sums.loc['Retargeting', 'cost']:,.0f};" in said["Retargeting"].summary
    broken = said["Brand search"]
    figures = r"(\d+) conversions? from ([\d,]+) clicks(?: over (\d) days)?; about (\d+)"
    seen, clicks, days, expected = re.search(figures, broken.summary).groups("1")
    own = rows[
        (rows["series"] == "Brand search") & (rows["time"] > str(day - timedelta(int(days))))
    ]
    assert (seen, clicks) == tuple(f"{own[name].sum():,.0f}" for name in ("conversions", "clicks"))
    assert f"About {int(expected) - int(seen)} conversions lost" in broken.at_stake


def test_a_scans_report_says_what_its_message_says(site, window, command, tmp_path):
    rows = history.simulate(load_monitor(MONITORS / "ads.yaml"), site.yesterday).rows
    write_rows(rows, "ads", tmp_path / "ads.csv")
    assert command("scan ads.csv --kind ads --last 1 --out results").code == 0
    findings = findings_in((tmp_path / "results" / "messages.txt").read_text())
    assert any("conversions lost, worth" in one.at_stake for one in findings)

    page = window()
    page.set_content((tmp_path / "results" / "report.html").read_text())
    for finding in findings:
        expect_to_say(page.locator(".finding", has_text=finding.summary), finding)
        expect_to_say(page.locator(".cards .card", has_text=finding.summary), finding)


def test_a_point_without_a_verdict_gives_its_own_figures_and_keeps_the_view(site, window):
    page = window()
    frame = enter_as(page, site, link_to(site, "ads", "Brand search"), "aiko")
    plot = frame.locator("#bands .plot")
    expect(plot.locator(".scatterlayer .trace").first).to_be_attached()
    for button in ("Clicks", "Zoom out"):
        frame.get_by_role("button", name=button, exact=True).click()
    view = plot.evaluate(_VIEW)
    # A first run stores earlier bands than it has verdicts for.
    day = incident_of(site, "ads", "Brand search").last_day - timedelta(60)
    plot.hover(position=(point := plot.evaluate(_PIXEL, str(day))))
    expect(plot.locator(".hoverlayer")).to_contain_text(str(day))
    plot.click(position=point)

    expect(frame.locator(".lead")).to_contain_text(f"No verdicton {day}")
    expect(frame.locator(".lead")).not_to_contain_text("conversions")
    rows = history.simulate(load_monitor(MONITORS / "ads.yaml"), day + timedelta(60)).rows
    clicks = rows[(rows["series"] == "Brand search") & (rows["time"] == str(day))]["clicks"].sum()
    shown = frame.locator("#figures tr", has_text="Clicks").locator("td").first
    expect(shown).to_have_text(f"{clicks:,.0f}")
    expect(frame.locator("#bands [aria-pressed=true]")).to_have_text("Clicks")
    assert plot.evaluate(_VIEW) == view

    page.evaluate("history.back()")
    expect(frame.locator(".lead")).to_contain_text("conversions lost")
    expect(frame.locator("#bands [aria-pressed=true]")).to_have_text("Clicks")


@pytest.mark.parametrize("from_a_message", [True, False])
def test_back_retraces_every_step_after_a_reload(site, window, from_a_message):
    page = window()
    outside = f"{site.airflow.url}/api/v2/version"
    page.goto(outside)
    overview = f"{site.airflow.url}/plugin/mihari"
    start = link_to(site, "ads", "Retargeting") if from_a_message else overview
    frame = enter_as(page, site, start, "aiko")
    heading = frame.get_by_role("heading", level=1)
    titles = ["Retargeting" if from_a_message else "Overview", "Incidents of ads", "Activity"]
    for link, title in zip(("ads", "Activity"), titles[1:], strict=True):
        frame.get_by_role("link", name=link, exact=True).click()
        expect(heading).to_have_text(title)
        if title == "Incidents of ads" and from_a_message:
            press(frame, "Real", "is marked as real")
            press(frame, "Undo", "taken back")
    expect(page).to_have_url(re.compile("/activity$"))

    page.reload()
    for title in reversed(titles):
        expect(heading).to_have_text(title)
        page.frames[1].wait_for_load_state()
        page.evaluate("history.back()")
    expect(page).to_have_url(outside)


def test_a_search_finds_titles_accents_and_past_days(site, window):
    page = window()
    frame = enter_as(page, site, link_to(site, "ads", "Retargeting"), "vera")
    frame.get_by_role("link", name="Incidents", exact=True).click()
    names = frame.locator(".incidents .name")

    def search(box, text):
        field = frame.locator(f"[role=search] input[name={box}]")
        field.fill(text)
        with page.frames[1].expect_navigation():
            field.press("Enter")
        return set(names.all_inner_texts())

    assert "Retargeting" in search("q", "Overspend")
    assert "Shopping feed" in search("q", "tracking")
    [brand] = (one for one in findings_in(*site.mails("ads")) if one.name == "Brand search")
    assert "Brand search" in search("q", brand.title)
    past = incident_of(site, "ads", "Retargeting").last_day - timedelta(11)
    found = search("q", str(past))
    assert ("Shopping feed" in found, "Retargeting" in found) == (True, False)
    assert search("q", "") != found
    assert search("day", str(past)) == found

    frame.get_by_role("link", name="Mihari").click()
    expect(frame.get_by_role("heading", level=1)).to_have_text("Overview")
    assert search("q", "été") == {AWKWARD}


def test_the_latest_label_and_silence_replace_the_earlier(site, window):
    def standing():
        labels = labels_on(site, "ads")
        own = labels[(labels["series"] == "Generic search") & (labels["author"] == "aiko")]
        return own.loc[own["retracted_by"].isna(), "label"].tolist()

    page = window()
    frame = enter_as(page, site, link_to(site, "ads", "Generic search"), "aiko")
    press(frame, "Real", "is marked as real")
    press(frame, "False alarm", "is marked as a false alarm, no longer as real")
    assert standing() == ["false_alarm"]
    press(frame, "False alarm", "The label is taken back")
    expect(frame.locator(".lead")).not_to_contain_text("· aiko")
    assert standing() == []

    quiet = incident_of(site, "ads", "Generic search").last_day - timedelta(5)
    for _ in range(2):
        frame.locator("#teach input[name=day]").fill(str(quiet))
        with page.frames[1].expect_navigation():
            frame.get_by_role("button", name="Mark as missed").click()
    assert standing() == ["missed"]
    press(frame, "Undo", "The label is taken back")
    assert standing() == []

    until = frame.get_by_label("Until")
    week = date.fromisoformat(until.input_value())
    press(frame, "Silence", f"is silenced until {week}")
    until.fill(str(week - timedelta(4)))
    press(frame, "Silence", f"until {week - timedelta(4)}, no longer until {week}")
    expect(frame.locator("#teach").get_by_role("button", name="End")).to_have_count(1)
    expect(frame.locator("#teach")).not_to_contain_text(str(week))


def test_the_second_to_acknowledge_is_told_so_and_cannot_undo_the_first(site, window):
    link = link_to(site, "ads", "App installs")
    first, second = (enter_as(window(), site, link, user) for user in ("aiko", "ben"))
    press(first, "Acknowledge", "so its reminders stop")
    for _ in range(2):
        press(second, "Acknowledge", "is acknowledged already, by aiko")
        expect(second.locator(".notice").get_by_role("button", name="Undo")).to_have_count(0)
        second.get_by_role("button", name="Dismiss").click()
    assert incident_of(site, "ads", "App installs").acknowledged_by == "aiko"


def test_the_preview_lists_no_alert_that_never_happened(site, window):
    page = window()
    frame = enter_as(page, site, link_to(site, "mats", "Milk"), "aiko")
    verdicts = open_results(site.settings).verdicts("mats")
    quiet = verdicts[(verdicts["status"] == "ok") & (verdicts["score"] < verdicts["threshold"])]
    nearest = quiet.loc[quiet["score"].idxmax(), "series"]
    page.frames[1].goto(Paths(site.airflow.url).series("mats", nearest))
    added = set()
    for _ in range(2):
        frame.get_by_role("link", name="Alert more").click()
        expect(frame.get_by_role("heading", level=1)).to_have_text("Alert more?")
        added |= set(frame.locator("#changed th[scope]").all_inner_texts())
        press(frame, "Save: alert more", "From the next run")
    assert added
    for _ in range(2):
        frame.get_by_role("link", name="Alert less").click()
        expect(frame.get_by_role("heading", level=1)).to_have_text("Alert less?")
        assert not added & set(frame.locator("#changed th[scope]").all_inner_texts())
        press(frame, "Save: alert less", "From the next run")
