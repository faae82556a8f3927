"""An SMTP server on loopback that asks for a login and keeps what it is given."""

import email
import email.policy
import json

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.ports import refusing_port


class SmtpStandIn:
    connection = "test_smtp"
    password = "s3cretMailPassword"

    def __init__(self, port):
        self.fields = {
            "conn_type": "smtp",
            "host": "127.0.0.1",
            "port": port,
            "login": "mihari",
            "password": self.password,
            "extra": {"disable_ssl": True, "disable_tls": True, "from_email": "mihari@example.com"},
        }
        self.messages = []
        self.recipients = []
        # Replies such as "451 try later": for the next messages, and for certain addresses.
        self.refusals = []
        self.refused_recipients = {}

    @property
    def environment(self):
        """Defines the Airflow connection."""
        return {f"AIRFLOW_CONN_{self.connection.upper()}": json.dumps(self.fields)}

    @property
    def texts(self):
        return [message.get_body("plain").get_content() for message in self.messages]

    def authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == self.password.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refused_recipients:
            envelope.rcpt_tos.append(address)
        return self.refused_recipients.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop(0)
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"


@pytest.fixture
def smtp(monkeypatch):
    """The server, reachable through the Airflow connection `smtp.connection`."""
    with refusing_port() as port:
        server = SmtpStandIn(port)
    controller = Controller(
        server,
        hostname="127.0.0.1",
        port=port,
        server_hostname="localhost",
        authenticator=server.authenticate,
        auth_require_tls=False,
    )
    controller.start()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    yield server
    controller.stop()
