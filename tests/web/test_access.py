import re
from dataclasses import replace

import pytest

from mihari.store.activity import latest_entries
from mihari.web import actions, details, downloads, lists, models_view
from mihari.web.paths import key_of
from tests.support.page import PATHS, Page, ago, words
from tests.support.ports import refusing_port
from tests.support.verdicts import alert

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)

_PARTS = {"number": 1, "key": key_of("Large"), "direction": "less", "kind": "label"}
_FORM = {"label": "real", "day": str(ago(1)), "until": str(ago(-1)), "steps": "0"}


def routes(method, monitor="ads"):
    """Every address that the page answers, so that a new one is tested too."""
    found = [
        "/mihari" + route.path.format(monitor=monitor, **_PARTS)
        for module in (lists, details, models_view, downloads, actions)
        for route in module.router.routes
        if method in route.methods
    ]
    assert len(found) >= 6
    return found


def recorded(page, monitor="ads"):
    with page.results.database.reading() as connection:
        return latest_entries(connection, monitor, 99)


def test_a_stranger_is_refused_everywhere_and_a_browser_is_sent_to_log_in(page):
    del page.client.headers["user"]
    for method in ("GET", "POST"):
        for url in routes(method):
            answer = page.client.request(method, url)
            assert (answer.status_code, "Large" in answer.text) == (401, False)
    url = page.incident("Large")
    answer = page.client.get(url, headers={"accept": "text/html"}, follow_redirects=False)
    assert answer.headers["location"] == PATHS.login(url)


def test_a_stale_token_leads_to_the_login_and_an_action_without_one_saves_nothing(page):
    url = page.incident("Large")
    stale = {"user": "stale", "accept": "text/html", "referer": f"http://testserver{url}"}
    answer = page.client.get(url, headers=stale, follow_redirects=False)
    assert answer.headers["location"] == PATHS.login(url)
    answer = page.client.post(f"{url}/acknowledge", headers=stale)
    assert "Nothing was saved Your login has expired" in words(answer.text)
    assert PATHS.login(url) in answer.text


def test_a_monitor_that_may_not_be_read_looks_like_none(page):
    page.monitor("mats")
    page.publish(alert("Large", ago(0)), monitor="mats")
    assert "mats" not in page.read(PATHS.home, "ben")
    missing = page.get(PATHS.monitor("none"), "ben").text
    for url in routes("GET", "mats")[1:]:
        assert page.get(url, "ben").text == missing
    assert {page.post(url, "ben", **_FORM).status_code for url in routes("POST", "mats")} == {404}
    assert recorded(page, "mats") == []


def test_a_viewer_sees_no_button_and_no_write_of_theirs_is_taken(page):
    for url in (PATHS.home, page.incident("Large")):
        assert 'method="post"' not in page.get(url, "vera").text
    preview = page.get(PATHS.series("ads", "Large", "alert/less"), "vera").text
    form = _FORM | {"token": re.search(r'name="token" value="([^"]+)"', preview)[1]}
    for url in routes("POST"):
        answer = page.client.post(url, data=form, headers={"user": "vera"})
        assert (answer.status_code, "right to edit" in answer.text) == (403, True)
    assert recorded(page) == []


def test_a_write_needs_the_users_own_token_and_this_site(page):
    own = page.token()
    cases = [
        ("", {}),
        (own[1:], {}),
        (page.token("ben"), {}),
        (own, {"sec-fetch-site": "same-site"}),
    ]
    for url in routes("POST"):
        for token, headers in cases:
            answer = page.client.post(url, data=_FORM | {"token": token}, headers=headers)
            assert answer.status_code == 403
    assert recorded(page) == []


def test_a_link_alone_changes_nothing(page):
    query = _FORM | {"token": page.token()}
    for url in (*routes("GET"), *routes("POST")):
        page.client.get(url, params=query)
    assert recorded(page) == []


@pytest.mark.parametrize("back", ["https://example.com/mihari/", "//example.com", "/mihari/\r\nx"])
def test_a_form_leads_back_only_into_the_page(page, back):
    answer = page.post(f"{page.incident('Large')}/acknowledge", back=back)
    assert answer.history[0].headers["location"] == PATHS.monitor("ads")


def test_a_message_link_in_its_own_window_goes_into_airflows_frame(page):
    url = page.incident("Large")
    own_window = {"sec-fetch-dest": "document"}
    answer = page.client.get(url, headers=own_window, follow_redirects=False)
    assert answer.headers["location"] == f"/plugin/mihari{url}"


def test_nothing_is_loaded_from_elsewhere_and_only_files_are_cached(page):
    answer = page.get(page.incident("Large"))
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert answer.headers["cache-control"] == "no-store"
    assert not re.search(r'(src|href|action)="(\w+:|//)', answer.text)
    files = re.findall(r'(?:src|href)="([^"]*edition=[^"]*)"', answer.text)
    assert len(files) > 5
    assert all("immutable" in page.client.head(url).headers["cache-control"] for url in files)


def test_bad_addresses_get_a_plain_page(page):
    series = PATHS.series("ads", "Large")
    statuses = {
        PATHS.incident("ads", 99): 404,
        PATHS.incident("ads", 10**30): 404,
        PATHS.monitor("ads", "series/%FF"): 404,
        PATHS.series("ads", "large"): 404,
        f"{series}/weights?last={ago(0)}": 404,
        f"{series}?time=soon": 400,
        f"{series}?time=0001-01-01": 400,
        f"{series}?time=1999-01-01": 200,
        PATHS.monitor("ads", page=-1): 400,
        PATHS.monitor("ads", day="31/12"): 400,
        PATHS.monitor("ads", "verdicts.csv", first=ago(0), last=ago(1)): 400,
    }
    assert {url: page.get(url).status_code for url in statuses} == statuses
    for kind in ("label", "feedback", "silence", "acknowledgement"):
        assert page.post(PATHS.monitor("ads", f"undo/{kind}/99")).status_code == 400


def test_a_store_that_is_down_is_named_without_its_password(settings, tmp_path):
    with refusing_port() as port:
        url = f"postgresql+psycopg://me:s3cret@127.0.0.1:{port}/results"
        answer = Page(replace(settings, results_url=url), tmp_path / "monitors").get(PATHS.home)
    assert answer.status_code == 503
    assert "cannot connect" in words(answer.text)
    assert "s3cret" not in answer.text
