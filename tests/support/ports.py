import socket
from contextlib import contextmanager


@contextmanager
def refusing_port():
    """A loopback port that is ours for the block, with nothing listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
