"""From the demo's pacing alert and reorder list to the same lines on the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import enter_as

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("monitor", "tab", "status", "name"),
    [
        ("ads", "Budgets", "over budget", "Shopping feed"),
        ("mats", "Stock", "to order", "Coffee beans"),
    ],
)
def test_a_messages_link_and_the_overview_show_its_line(site, window, monitor, tab, status, name):
    [mail] = (text for text in site.mails(monitor) if f"All {tab.lower()}: " in text)
    assert status in mail.lower()
    [line] = re.findall(rf"^- {name}: (.*?)\r?$", mail, re.M)
    [url] = re.findall(rf"All {tab.lower()}: (\S+)", mail)

    page = window(viewport={"width": 390, "height": 800}, color_scheme="dark")
    frame = enter_as(page, site, url, "vera")
    expect(frame.get_by_role("heading", level=1)).to_have_text(tab)
    expect(frame.locator(".plan li", has_text=name)).to_contain_text(line)
    assert frame.locator("html").evaluate("root => root.scrollWidth - root.clientWidth") == 0

    frame.get_by_role("link", name="Mihari").click()
    expect(frame.get_by_label(f"Totals of {monitor}")).to_contain_text("against the week before")
    panel = frame.get_by_label(f"{tab} of {monitor}")
    expect(panel.locator("li", has_text=name)).to_contain_text(status, ignore_case=True)
    assert frame.locator("html").evaluate("root => root.scrollWidth - root.clientWidth") == 0
    panel.get_by_role("link", name=name).click()
    expect(frame.get_by_role("heading", level=1)).to_have_text(name)
