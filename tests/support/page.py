"""The real page on real stores, mounted as Airflow mounts it. Only the login is a stand-in.

tests/browser covers Airflow's own.
"""

import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

import yaml
from fastapi import FastAPI, HTTPException, Request
from fastapi.testclient import TestClient

from mihari.config.loading import load_monitor
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.store.results import open_results
from mihari.web.app import create_app
from mihari.web.host import DagRun, Host
from mihari.web.paths import Paths
from mihari.web.signing import Signer
from tests.support.judging import LAST, UNLEARNED
from tests.support.verdicts import frame, scores_of

NOW = datetime.combine(LAST + timedelta(1), time(9), UTC)
PATHS = Paths("")
# The monitors that each may read, and edit.
_RIGHTS = {
    "aiko": ("ads mats", "ads mats"),
    "ben": ("ads", "ads"),
    "vera": ("ads", ""),
    "sam": ("shop", ""),
}


@dataclass(frozen=True)
class User:
    name: str

    def may_read(self, monitor):
        return monitor in _RIGHTS[self.name][0].split()

    def may_write(self, monitor):
        return monitor in _RIGHTS[self.name][1].split()

    def is_paused(self, monitor):
        return False

    def run(self, monitor, run=None):
        return DagRun("daily", "failed", NOW) if run in (None, "daily") else None


def _admit(request: Request):
    if "user" not in request.headers:
        raise HTTPException(401, "Not authenticated")
    if request.headers["user"] == "stale":
        raise HTTPException(403, "Invalid JWT token")
    return User(request.headers["user"])


class Page:
    def __init__(self, settings, folder):
        self.settings = settings
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.host = Host(
            _admit, "secret", folder, settings, AirflowConnections(), True, lambda: NOW
        )
        server = FastAPI()
        server.mount("/mihari", create_app(self.host))
        self.client = TestClient(server, headers={"user": "aiko"})

    @property
    def results(self):
        return open_results(self.settings)

    def monitor(self, name="ads", **keys):
        plain = {"kind": name, "source": {"table": name}} | UNLEARNED
        (path := self.folder / f"{name}.yaml").write_text(yaml.safe_dump(plain | keys))
        return load_monitor(path)

    def publish(self, *rows, monitor="ads"):
        verdicts = frame(*rows)
        days = DayRange(verdicts["day"].min(), verdicts["day"].max())
        self.results.replace(monitor, days, verdicts, run="daily")
        self.results.replace_scores(monitor, days, [scores_of(verdicts)])

    def incident(self, series, monitor="ads"):
        return PATHS.incident(monitor, self.results.incidents(monitor).find(series=series)[0].id)

    def get(self, url, user="aiko"):
        return self.client.get(url, headers={"user": user})

    def read(self, url, user="aiko"):
        answer = self.get(url, user)
        assert answer.status_code == 200, words(answer.text)
        return words(answer.text)

    def token(self, user="aiko"):
        return Signer(self.host.secret, user).token()

    def post(self, url, user="aiko", **form):
        """Follows the redirect, as a browser does."""
        return self.client.post(
            url, data={"token": self.token(user)} | form, headers={"user": user}
        )

    def undo(self, answer):
        """Press Undo in the notice of an answer, as the user who got it."""
        form = r'class="notice.*?action="([^"]+)".*?name="token" value="([^"]+)"'
        url, token = re.search(form, answer.text, re.S).groups()
        return self.post(url, answer.request.headers["user"], token=token)


def words(markup):
    """What a reader sees."""
    markup = re.sub(
        r"<(script|head)\b.*?</\1>|</?(time|b|q|code|a)\b[^>]*>", "", markup, flags=re.S
    )
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def names(answer):
    """Those that a list links to, in order."""
    return [html.unescape(one) for one in re.findall(r'<a class="name"[^>]*>([^<]*)', answer.text)]


def ago(days):
    return LAST - timedelta(days)
