"""From a delivered alert to a monitor that has learned, under the simple auth manager."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.project import AWKWARD, CONTROL
from tests.browser.steps import enter_as, incident_of, labels_on, open_as

pytestmark = pytest.mark.browser


def links_in(message):
    found = re.findall(r"<(http[^|>]*/incidents/(\d+))\|", json.dumps(message))
    return {int(number): url for url, number in found}


def test_a_false_alarm_and_alert_less_are_used_by_the_next_run(site, channel, window):
    taught, control = (incident_of(site, "sales", name).id for name in (AWKWARD, CONTROL))
    [announcement] = channel.messages
    page = window()

    frame = open_as(page, links_in(announcement)[taught], "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text(AWKWARD)
    expect(frame.locator("#sent")).to_contain_text("Announced · Slack")
    assert labels_on(site, "sales").empty

    frame.get_by_role("button", name="False alarm").dblclick()
    expect(frame.get_by_role("status")).to_contain_text("is marked as a false alarm")
    assert labels_on(site, "sales")["author"].tolist() == ["aiko"]
    frame.get_by_role("link", name="Alert less").click()
    expect(frame.locator(".facts")).to_contain_text(re.compile(r"2\.33.*2\.58", re.S))
    frame.get_by_role("button", name="Save: alert less").click()
    expect(frame.get_by_role("status")).to_contain_text("alerts above a score of 2.58")
    expect(frame.locator("#verdicts .threshold")).to_have_text(["2.33"])

    run = site.run(site.yesterday)

    # Both faults went on, and a reminder was due for both.
    [_, reminder] = channel.messages
    assert control in links_in(reminder)
    assert taught not in links_in(reminder)
    page.reload()
    expect(frame.locator("#verdicts .threshold")).to_have_text(["2.58", "2.33"])
    expect(frame.locator("#verdicts .pill")).to_have_text(["Alert", "Alert"])
    expect(frame.locator(".lead")).to_contain_text("False alarm · aiko")
    expect(frame.locator("#sent li")).to_have_count(1)
    expect(frame.locator("img[src=x]")).to_have_count(0)
    assert page.title() != "1337"

    frame.get_by_role("link", name="Open the run").click()
    expect(page.get_by_text(run).first).to_be_visible()
    page.get_by_role("link", name="Mihari", exact=True).click()
    expect(frame.get_by_role("region", name="sales", exact=True)).to_contain_text("Success")
    frame.get_by_role("link", name="sales", exact=True).click()
    frame.get_by_role("link", name="Models").click()
    expect(frame.locator("#precision")).to_contain_text("0% real: 0 of 1 labelled incident")
    expect(frame.locator("#precision .bars")).to_contain_text("0/1")


def test_a_series_named_with_html_and_japanese_is_found_and_downloaded(site, window):
    page = window()
    frame = enter_as(page, site, f"{site.airflow.url}/plugin/mihari", "aiko")
    frame.get_by_role("link", name="sales", exact=True).click()
    frame.get_by_role("link", name="Series", exact=True).click()
    # The view before has a search box too.
    expect(frame.get_by_role("heading", name="Series", exact=True)).to_be_visible()
    frame.get_by_role("searchbox").fill("春の/")
    frame.get_by_role("searchbox").press("Enter")
    expect(frame.locator(".standings .name")).to_have_text([AWKWARD])
    frame.locator(".standings .name").click()
    expect(frame.get_by_role("heading", level=1)).to_have_text(AWKWARD)

    with page.expect_download() as download:
        frame.get_by_role("link", name="Download CSV").click()
    assert "春の/../セール & 100%" in download.value.path().read_text("utf-8-sig")


def test_a_stranger_gets_nothing_and_a_viewer_cannot_write(site, window):
    number = incident_of(site, "sales", CONTROL).id
    before = len(labels_on(site, "sales"))
    page = window()
    base = f"{site.airflow.url}/mihari/monitors/sales"
    url = f"{base}/incidents/{number}"
    form = {"label": "real"}

    for answer in map(page.request.get, (url, f"{base}/incidents.csv")):
        assert (answer.status, CONTROL in answer.text()) == (401, False)
    assert page.request.post(f"{url}/label", form=form).status == 401

    frame = enter_as(page, site, url, "vera")
    expect(frame.get_by_role("heading", level=1)).to_have_text(CONTROL)
    expect(frame.get_by_text("Read only")).to_be_visible()
    expect(frame.locator("form[method=post]")).to_have_count(0)
    refusal = page.request.post(f"{url}/label", form=form)
    assert (refusal.status, "right to edit" in refusal.text()) == (403, True)
    assert len(labels_on(site, "sales")) == before
