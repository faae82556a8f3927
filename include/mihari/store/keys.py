"""The keys of the object store, which mean the same in a folder and on S3."""

from dataclasses import dataclass
from datetime import datetime

from mihari.errors import MihariError


@dataclass(frozen=True)
class Entry:
    key: str
    modified: datetime


def checked(key: str) -> str:
    """Keys may hold a run id that a user chose, and must not lead out of the store."""
    if {"", ".", ".."} & set(key.split("/")):
        raise MihariError(f"{key!r} cannot name a stored file: no part may be empty, '.' or '..'")
    return key
