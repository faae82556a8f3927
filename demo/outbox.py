"""Point the links in the demo's messages at the Airflow that shows them."""

import re
from pathlib import Path

DEFAULT_PORT = 8080

_ADDRESS = re.compile(rb"(?<=http://127\.0\.0\.1:)\d+")


def relink(outbox: Path, port: int) -> None:
    """Change the port of every link to loopback. The outbox's files hold links unencoded."""
    for path in outbox.iterdir():
        path.write_bytes(_ADDRESS.sub(b"%d" % port, path.read_bytes()))
