"""A message as Slack's blocks. Users' text is only ever plain text, which has no markup."""

import html
import json
from collections.abc import Iterator
from typing import Any

from mihari.alerts.message import Finding, Link, Message, one_line

SlackBlock = dict[str, Any]

MAX_SHOWN = 10
_MAX_IN_FULL = 40
# Slack documents limits per block, but also refuses about 13,000 characters of blocks in all.
_MAX_CHARACTERS = 12_000
_MAX_BLOCKS = 50
_MAX_TEXT = 3000
_MAX_HEADER = 150
_LEAST_LINE = 30
_MARKS = {"critical": "🔴", "warning": "🟠"}


def payload(message: Message) -> dict[str, Any]:
    for shown in range(_MAX_IN_FULL if message.in_full else MAX_SHOWN, -1, -1):
        blocks = list(_blocks(message, shown))
        size = len(json.dumps(blocks, ensure_ascii=False))
        if len(blocks) <= _MAX_BLOCKS and size <= _MAX_CHARACTERS:
            break
    # The text is what a phone's notification shows.
    first = [one_line(one.lines[0], 300) for one in message.findings[:1]]
    text = _fitted("\n".join([message.subject, *first]), _MAX_TEXT)
    return {"text": text, "mrkdwn": False, "blocks": blocks}


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _blocks(message: Message, shown: int) -> Iterator[SlackBlock]:
    yield {"type": "header", "text": _plain(one_line(message.title, _MAX_HEADER), _MAX_HEADER)}
    yield from map(_section, message.notes)
    for finding in message.findings[:shown]:
        yield from _finding(finding)
    if rest := message.rest(len(message.findings), shown):
        yield _context(_plain(rest))
    for listing in message.listings:
        lines = [f"• {item}" for item in listing.items[:shown]]
        while len(escaped("\n".join(lines))) > _MAX_TEXT - 50:
            lines.pop()
        yield _heading(listing.heading)
        yield _section("\n".join([*lines, message.rest(len(listing.items), len(lines))]).strip())
    if message.link:
        yield _context(_link(message.link))


def _finding(finding: Finding) -> Iterator[SlackBlock]:
    # A title is Mihari's own words, or a rule's name, which has only letters, digits and spaces.
    yield _heading(finding.title, _MARKS[finding.severity])
    yield _section(_within_a_section(finding.lines))
    small_print = [_plain(finding.small_print)] if finding.small_print else []
    yield _context(*small_print, _link(finding.link))


def _within_a_section(lines: list[str]) -> str:
    """Join lines, shortening each if need be. The last, which may count the rest, stays whole."""
    *others, last = lines
    if others and len(escaped("\n".join(lines))) > _MAX_TEXT:
        share = max((_MAX_TEXT - len(escaped(last))) // len(others) - 1, _LEAST_LINE)
        others = [html.unescape(_fitted(line, share)) for line in others]
    return "\n".join([*others, last])


def _heading(text: str, mark: str = "") -> SlackBlock:
    return {"type": "section", "text": _markup(f"{mark} *{escaped(text)}*".lstrip())}


def _section(text: str) -> SlackBlock:
    return {"type": "section", "text": _plain(text)}


def _context(*elements: SlackBlock) -> SlackBlock:
    return {"type": "context", "elements": list(elements)}


def _link(link: Link) -> SlackBlock:
    return _markup(f"<{escaped(link.url)}|{link.label}>") if link.url else _plain(link.label)


def _markup(text: str) -> SlackBlock:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _plain(text: str, most: int = _MAX_TEXT) -> SlackBlock:
    """Show text as it is. Slack's markup has no escape for asterisks or underscores."""
    return {"type": "plain_text", "text": _fitted(text, most), "emoji": False}


def _fitted(text: str, most: int) -> str:
    """Escape text, cut so that it has at most `most` characters once escaped."""
    while len(escaped(text)) > most:
        text = text[: len(text) * 3 // 4] + "…"
    return escaped(text)
