"""The charts, the keyboard, the dark theme and a phone's width."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import enter_as, incident_of, link_to

pytestmark = pytest.mark.browser

_SPAN_DAYS = """plot => {
    const [first, last] = plot.layout.xaxis.range.map(time => Date.parse(time));
    return Math.round((last - first) / 86400000);
}"""


def open_butter(site, page):
    frame = enter_as(page, site, link_to(site, "mats", "Butter"), "aiko")
    expect(frame.locator("#weights .scatterlayer .trace").first).to_be_attached()
    return frame


def test_charts_zoom_and_an_action_is_undone_by_keyboard(site, window):
    page = window()
    frame = open_butter(site, page)
    plot = frame.locator("#bands .plot")
    drawn = frame.locator("#weights .plot").evaluate("plot => plot.data.map(one => one.x.length)")
    assert drawn[0] > 200
    assert plot.evaluate(_SPAN_DAYS) == 56

    frame.get_by_role("button", name="Zoom in").press("Enter")
    assert plot.evaluate(_SPAN_DAYS) == 28
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 100, steps=5)
    page.mouse.up()
    page.frames[1].wait_for_function(
        f"plot => ({_SPAN_DAYS})(plot) < 14", arg=plot.element_handle()
    )

    acknowledge = frame.get_by_role("button", name="Acknowledge")
    acknowledge.press("Enter")
    expect(frame.locator(".notice")).to_be_focused()
    assert incident_of(site, "mats", "Butter").acknowledged_by == "aiko"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(acknowledge).to_have_attribute("aria-pressed", "false")
    assert incident_of(site, "mats", "Butter").acknowledged_by is None


def test_it_follows_airflows_theme_and_fits_a_phone(site, window):
    page = window(viewport={"width": 390, "height": 800}, color_scheme="light")
    page.add_init_script("localStorage.setItem('theme', 'dark')")
    frame = open_butter(site, page)
    expect(frame.locator("html")).to_have_css("color-scheme", "dark")

    for tab in (None, "Incidents", "Series", "Models", "Activity"):
        if tab:
            with page.frames[1].expect_navigation():
                frame.get_by_role("link", name=tab, exact=True).click()
        assert frame.locator("html").evaluate("root => root.scrollWidth - root.clientWidth") == 0
