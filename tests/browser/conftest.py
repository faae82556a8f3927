"""One Airflow and one Chromium for all the tests. Each user gets a window of their own."""

import shutil
import threading
from urllib.parse import urlsplit

import pytest

from tests.support.slack import SlackStandIn

_PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        line = "Run .ci/install-chromium, or: apt-get install chromium fonts-noto-cjk"
        pytest.fail(f"chromium is missing. {line}", pytrace=False)
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def channel():
    with SlackStandIn() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def site(chromium, channel, tmp_path_factory):
    from tests.browser.project import running_site

    with running_site(tmp_path_factory.mktemp("project"), channel) as found:
        yield found


@pytest.fixture
def window(chromium):
    """Opens windows that reach only loopback. The page may raise no error and ask for no more."""
    contexts = []
    faults = []

    def note_outside(route):
        if "/mihari/" in route.request.frame.url:
            faults.append(f"asked for {route.request.url}")
        route.abort()

    def note_error(error):
        if "/mihari/" in (error.stack or ""):
            faults.append(error.stack)

    def note_refusal(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_window(**options):
        contexts.append(context := chromium.new_context(**options))
        context.set_default_timeout(_PATIENCE_MS)
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", note_outside)
        page = context.new_page()
        page.on("pageerror", note_error)
        page.on("console", note_refusal)
        return page

    yield open_window
    for context in contexts:
        context.close()
    assert faults == []
