"""A login that is stale, missing or has expired."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import enter_as, incident_of, link_to, log_in, open_as

pytestmark = pytest.mark.browser


def test_a_stale_cookie_leads_to_the_login_and_then_to_the_incident(site, window):
    page = window()
    page.context.add_cookies([{"name": "_token", "value": "a.b.c", "url": site.airflow.url}])
    frame = open_as(page, link_to(site, "mats", "Coffee beans"), "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text("Coffee beans")


def test_the_address_without_its_slash_opens_the_overview(site, window):
    frame = open_as(window(), f"{site.airflow.url}/mihari", "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text("Overview")


def test_an_action_after_the_login_expired_says_that_nothing_was_saved(site, window):
    page = window()
    frame = enter_as(page, site, link_to(site, "mats", "Coffee beans"), "aiko")
    page.wait_for_load_state("networkidle")
    page.context.clear_cookies()
    frame.get_by_role("button", name="Acknowledge").click()
    expect(frame.get_by_role("heading", level=1)).to_have_text("Nothing was saved")
    assert incident_of(site, "mats", "Coffee beans").acknowledged_by is None

    frame.get_by_role("link", name="Log in").click()
    log_in(frame, "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text("Coffee beans")
