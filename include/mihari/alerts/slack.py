"""Messages to a Slack incoming webhook. Its URL is a secret, so no error here quotes any other."""

import html
import json
import logging
import re
import time
from contextlib import suppress
from http.client import HTTPException
from typing import Any

from slack_sdk.webhook import WebhookClient, WebhookResponse

from mihari.alerts.message import Message
from mihari.config.channels import SlackChannel
from mihari.connections import Connections
from mihari.errors import MihariError, UnavailableError

log = logging.getLogger(__name__)

MAX_ITEMS = 20
# Slack documents limits per block, but also refuses about 13,000 characters of blocks in all.
_MAX_CHARACTERS = 12_000
_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 120
_URL = re.compile(r"https?://[!-~]+")
_FIX = "Put a working webhook URL in the connection's password"


def payload(message: Message) -> dict[str, Any]:
    shown = min(len(message.items), MAX_ITEMS)
    while shown and len(json.dumps(_blocks(message, shown), ensure_ascii=False)) > _MAX_CHARACTERS:
        shown -= 1
    # The text is what a phone's notification shows.
    text = "\n".join([message.title, *map(str, message.items[:1])])
    return {"text": _escaped(text), "mrkdwn": False, "blocks": _blocks(message, shown)}


def open_webhook(channel: SlackChannel, connections: Connections) -> WebhookClient:
    client = connections.slack_webhook(channel.connection)
    if not _URL.fullmatch(client.url):
        raise MihariError(f"connection {channel.connection!r}: not a webhook's URL. {_FIX}")
    # Some releases of the client log its URL.
    client.logger = logging.Logger("silent", logging.CRITICAL)
    # A request that broke off may have been posted, so repeating it is left to the task's retry.
    client.retry_handlers = []
    return client


def send(message: Message, channel: SlackChannel, connections: Connections) -> None:
    place = f"connection {channel.connection!r}"
    client, body = open_webhook(channel, connections), payload(message)
    answer = _post(client, body, place)
    for _ in range(_ATTEMPTS - 1):
        if answer.status_code != 429 or (wait := _retry_after(answer)) > _LONGEST_WAIT_SECONDS:
            break
        log.info("Slack asks for a pause of %d s", wait)
        time.sleep(wait)
        answer = _post(client, body, place)
    _check(answer, place)


def _blocks(message: Message, shown: int) -> list[dict[str, Any]]:
    lines = [*message.notes, *map(str, message.items[:shown])]
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(message.title)}]
    blocks += [{"type": "section", "text": _plain(line)} for line in lines]
    if rest := message.rest(shown):
        blocks.append({"type": "context", "elements": [_plain(rest)]})
    return blocks


def _plain(text: str) -> dict[str, Any]:
    """Slack's markup has no escape for asterisks or underscores, so it is not used at all."""
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _post(client: WebhookClient, body: dict[str, Any], place: str) -> WebhookResponse:
    try:
        return client.send_dict(body)
    except (OSError, HTTPException, ValueError) as error:
        cause = type(getattr(error, "reason", error)).__name__
    # Raised out here, so that the first error is not chained to this one.
    raise UnavailableError(f"{place}: Slack did not answer ({cause})")


def _retry_after(answer: WebhookResponse) -> int:
    with suppress(KeyError, ValueError):
        return max(0, int(answer.headers["Retry-After"]))
    return 1


def _check(answer: WebhookResponse, place: str) -> None:
    status, body = answer.status_code, answer.body.strip()
    # Slack's own answers are short codes such as no_service. A proxy's page may echo the URL.
    code = f" {body}" if re.fullmatch(r"[a-z_]{1,60}", body) else ""
    if status in (408, 429) or status >= 500:
        raise UnavailableError(f"{place}: Slack answered {status}{code}")
    if status >= 300:
        raise MihariError(f"{place}: Slack refused the message ({status}{code}). {_FIX}")
    if body.startswith("<"):
        raise MihariError(f"{place}: the URL leads to a web page, not a webhook. {_FIX}")
