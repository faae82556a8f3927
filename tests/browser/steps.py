"""What a user does in a window."""

import re
from typing import NamedTuple

from playwright.sync_api import expect

_FINDING = re.compile(
    r"^\[(?P<severity>\w+)\] (?P<title>.*)\n(?P<name>.*?): (?P<summary>.*)\n"
    r"(?P<at_stake>.*)\n(?:.+\n)*?"
    r"(?:(?P<advice>Check [^·\n]*\w).*\n)?Incident \d+(?:: (?P<url>\S+))?$",
    re.M,
)


class Finding(NamedTuple):
    severity: str
    title: str
    name: str
    summary: str
    at_stake: str
    advice: str
    url: str


def findings_in(*messages):
    """Read the findings of messages in plain text."""
    texts = (text.replace("\r\n", "\n") for text in messages)
    return [Finding(**one.groupdict("")) for text in texts for one in _FINDING.finditer(text)]


def link_to(site, monitor, name):
    """The link that the demo's message about a series has."""
    [url] = (one.url for one in findings_in(*site.mails(monitor)) if one.name == name)
    return url


def log_in(page, user, password):
    """On the login page of either auth manager."""
    page.locator("input[name=username]").fill(user)
    page.locator("input[name=password]").fill(password)
    page.locator("input[name=password]").press("Enter")


def open_as(page, url, user, password):
    """Returns the page's frame, once it has loaded."""
    page.goto(url)
    log_in(page, user, password)
    return _loaded_frame(page)


def enter_as(page, site, url, user):
    """The same for a user who has logged in before, which is quicker."""
    login = {"username": user, "password": site.password}
    token = page.request.post(f"{site.airflow.url}/auth/token", data=login).json()["access_token"]
    page.context.add_cookies([{"name": "_token", "value": token, "url": site.airflow.url}])
    page.goto(url)
    return _loaded_frame(page)


def _loaded_frame(page):
    frame = page.frame_locator("iframe[title=Mihari]")
    expect(frame.get_by_role("main")).to_be_visible()
    return frame


def token_of(frame):
    return frame.locator("input[name=token]").first.get_attribute("value")


def incident_of(site, monitor, series):
    from mihari.store.results import open_results

    [incident] = open_results(site.settings).incidents(monitor).find(["open"], series)
    return incident


def labels_on(site, monitor):
    from mihari.store.ledger import Ledger
    from mihari.store.results import open_results
    from mihari.store.schema import labels

    return Ledger(open_results(site.settings).database, labels, monitor).entries()
