"""A Slack incoming webhook on loopback, which refuses what is past Slack's documented limits."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class SlackStandIn(HTTPServer):
    connection = "test_slack"
    secret = "s3cretWebhookToken"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Webhook)
        self.url = f"http://127.0.0.1:{self.server_port}/services/T000/B000/{self.secret}"
        self.messages = []
        self.refusals = []

    @property
    def environment(self):
        """Defines the Airflow connection."""
        fields = {"conn_type": "slackwebhook", "password": self.url}
        return {f"AIRFLOW_CONN_{self.connection.upper()}": json.dumps(fields)}

    @property
    def texts(self):
        """What a reader would see of each accepted message."""
        return ["\n".join(_texts(message["blocks"])) for message in self.messages]

    def refuse_next(self, status, body="", headers=None):
        self.refusals.append((status, body, headers or {}))


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body, headers = self._answer(message)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def _answer(self, message):
        if not self.server.url.endswith(self.path):
            return 404, "no_service", {}
        if self.server.refusals:
            return self.server.refusals.pop(0)
        if not _within_limits(message):
            return 400, "invalid_blocks", {}
        self.server.messages.append(message)
        return 200, "ok", {}

    def log_message(self, *_):
        pass


def _within_limits(message):
    blocks = message["blocks"]
    return (
        len(message["text"]) < 4000
        and len(blocks) <= 50
        and len(json.dumps(blocks, ensure_ascii=False)) < 13_000
        and all(
            0 < len(text) <= (150 if block["type"] == "header" else 3000)
            for block in blocks
            for text in _texts(block)
        )
    )


def _texts(part):
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        yield part["text"]
    elif isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from _texts(child)


@pytest.fixture
def slack(monkeypatch):
    """The stand-in, reachable through the Airflow connection `slack.connection`."""
    with SlackStandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()
