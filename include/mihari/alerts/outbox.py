"""Messages as files, for a monitor that has no channel yet."""

import hashlib
import re
from datetime import datetime
from pathlib import Path

from mihari.alerts import blocks, mail
from mihari.alerts.message import Message
from mihari.store.folder import FolderObjects


def write(message: Message, channel: str, folder: Path, now: datetime) -> Path:
    """Slack's message as text, or the email as a file that any mail reader opens."""
    text = message.as_text(blocks.MAX_SHOWN)
    # Named after its content, so that a later message about the same day does not replace it.
    digest = hashlib.sha256(repr(message).encode()).hexdigest()[:6]
    stem = re.sub(r"[^\w-]+", "_", f"{message.title} {digest}")
    if channel == "slack":
        name, content = f"{stem}.txt", text.encode()
    else:
        email = mail.compose(message, "mihari@localhost", ["you@localhost"], now, "8bit")
        name, content = f"{stem}.eml", email.as_bytes()
    FolderObjects(folder).put(name, content)
    return folder / name
