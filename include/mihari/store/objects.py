"""Bytes under keys such as `runs/ads/rows.parquet`, in a folder or on S3."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from mihari.errors import MihariError
from mihari.store.folder import FolderObjects
from mihari.store.keys import Entry


class Objects(Protocol):
    def put(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    def get(self, key: str) -> bytes | None: ...

    def list(self, prefix: str = "") -> Iterator[Entry]:
        """Every key that starts with `prefix`, in order."""

    def delete(self, key: str) -> None:
        """Deleting a key that is not there does nothing."""

    def check(self) -> None:
        """Raise if the store is out of reach. Writes nothing."""


def open_objects(url: str, setting: str = "MIHARI_OBJECTS_URL") -> Objects:
    """The store at a folder's path or at `s3://bucket/prefix`. Errors name `setting`."""
    scheme, has_scheme, place = url.partition("://")
    if not has_scheme:
        return FolderObjects(Path(url).expanduser())
    bucket, _, prefix = place.partition("/")
    if scheme != "s3" or not bucket or "@" in bucket:
        raise MihariError(f"{setting}: give a folder's path or s3://bucket/prefix")
    from mihari.store.s3 import S3Objects  # boto3 is slow to import

    return S3Objects(bucket, prefix, setting)
