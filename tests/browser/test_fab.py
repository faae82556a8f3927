"""Access by DAG under the FAB auth manager, on an Airflow that is served under a path."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import incident_of, labels_on, open_as, token_of

pytestmark = pytest.mark.browser

CAMPAIGN = "Retargeting"


@pytest.fixture(scope="module")
def fab(site):
    return site.serve_with_fab()


@pytest.fixture
def link(site, fab):
    return f"{fab}/mihari/monitors/ads/incidents/{incident_of(site, 'ads', CAMPAIGN).id}"


def test_a_stranger_logs_in_and_sees_only_their_own_dag(site, fab, link, window):
    page = window()
    assert page.request.get(link).status == 401

    frame = open_as(page, link, "aiko", site.password)
    expect(frame.get_by_role("heading", level=1)).to_have_text(CAMPAIGN)
    expect(frame.locator("#bands .scatterlayer .trace").first).to_be_attached()
    frame.get_by_role("button", name="Acknowledge").click()
    expect(frame.locator(".lead")).to_contain_text("Acknowledged · aiko")
    frame.get_by_role("status").get_by_role("button", name="Undo").click()
    expect(frame.get_by_role("status")).to_contain_text("taken back")

    frame.get_by_role("link", name="Mihari").click()
    expect(frame.locator(".summary h2")).to_have_text(["ads"])
    assert page.request.get(f"{fab}/mihari/monitors/mats/incidents.csv").status == 404


def test_the_right_to_edit_one_dag_does_not_reach_another(site, fab, link, window):
    page = window()
    before = len(labels_on(site, "ads"))
    frame = open_as(page, f"{fab}/plugin/mihari", "milo", site.password)
    expect(frame.locator(".summary h2")).to_have_text(["ads", "mats"])
    expect(frame.get_by_role("region", name="ads").get_by_role("button")).to_have_count(0)

    form = {"token": token_of(frame), "label": "real"}
    assert page.request.post(f"{link}/label", form=form).status == 403
    assert len(labels_on(site, "ads")) == before


@pytest.mark.parametrize(("user", "reading", "writing"), [("vera", 200, 403), ("nina", 404, 404)])
def test_a_viewer_only_reads_and_a_user_without_dags_does_neither(
    site, fab, link, window, user, reading, writing
):
    request = window().request
    login = request.post(f"{fab}/auth/token", data={"username": user, "password": site.password})
    headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

    for url in (link, f"{fab}/mihari/"):
        assert (CAMPAIGN in request.get(url, headers=headers).text()) == (reading == 200)
    assert request.get(link, headers=headers).status == reading
    refusal = request.post(f"{link}/label", form={"label": "real"}, headers=headers)
    assert refusal.status == writing
    assert "form has expired" not in refusal.text()
