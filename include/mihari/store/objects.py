"""The keys of the object store, which mean the same in a folder and in a bucket."""

import errno
import mmap
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Protocol

from mihari.errors import MihariError


@dataclass(frozen=True)
class StoredObject:
    key: str
    modified: datetime


def checked_key(key: str) -> str:
    """Refuse a key that leads out of the store. It may hold a run id that a user chose."""
    if {"", ".", ".."} & set(key.split("/")):
        raise MihariError(f"{key!r} cannot name a stored file: no part may be empty, '.' or '..'")
    return key


def run_folder(monitor: str, run: str) -> str:
    """Return the prefix of a run's working files."""
    return f"runs/{monitor}/{run}/"


class Objects(Protocol):
    def put(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    def get(self, key: str) -> bytes | None: ...

    def view(self, key: str) -> memoryview | None:
        """Get the content as writable memory. Writing to that changes no object."""
        content = self.get(key)
        return None if content is None else memoryview(bytearray(content))

    def list(self, prefix: str = "") -> Iterator[StoredObject]:
        """Every key that starts with `prefix`, in order."""

    def delete(self, key: str) -> None:
        """Deleting a key that is not there does nothing."""

    def check(self) -> None:
        """Raise if the store is out of reach. Writes nothing."""


def open_objects(url: str, setting: str = "MIHARI_OBJECTS_URL") -> Objects:
    """Open the store at a folder's path or a bucket's URL. Errors name `setting`."""
    scheme, has_scheme, place = url.partition("://")
    if not has_scheme:
        return FolderObjects(Path(url).expanduser())
    bucket, _, prefix = place.partition("/")
    if scheme not in ("s3", "gs") or not bucket or "@" in bucket:
        raise MihariError(
            f"{setting}: give a folder's path, s3://bucket/prefix or gs://bucket/prefix"
        )
    # Both clients are slow to import.
    if scheme == "s3":
        from mihari.store.s3 import S3Objects

        return S3Objects(bucket, prefix, setting)
    try:
        from mihari.store.gcs import GcsObjects
    except ImportError:
        raise MihariError(f"{setting}: for gs://, install Mihari's extra 'gcs'") from None
    return GcsObjects(bucket, prefix, setting)


_PARTIAL = ".mihari-partial"


class FolderObjects:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes) -> None:
        path = self._root / checked_key(key)
        partial = path.with_name(uuid.uuid4().hex + _PARTIAL)
        with self._explained():
            try:
                _write_durably(partial, content)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError, IsADirectoryError):
            return (self._root / checked_key(key)).read_bytes()
        return None

    def view(self, key: str) -> memoryview | None:
        """Map the file into memory, so that only the parts which are used are read."""
        path = self._root / checked_key(key)
        missing = suppress(FileNotFoundError, IsADirectoryError)
        with self._explained(), missing, path.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                return memoryview(bytearray())
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return None

    def list(self, prefix: str = "") -> Iterator[StoredObject]:
        folder = prefix.rpartition("/")[0]
        entries = []
        for parent, _, names in os.walk(self._root / (folder and checked_key(folder))):
            for path in (Path(parent, name) for name in names if not name.endswith(_PARTIAL)):
                key = path.relative_to(self._root).as_posix()
                # Another run may delete the file at any moment.
                with suppress(FileNotFoundError):
                    if key.startswith(prefix):
                        entries.append(
                            StoredObject(key, datetime.fromtimestamp(path.stat().st_mtime, UTC))
                        )
        return iter(sorted(entries, key=lambda entry: entry.key))

    def delete(self, key: str) -> None:
        with self._explained():
            (self._root / checked_key(key)).unlink(missing_ok=True)
        # As on S3, a folder lasts only while it holds something.
        with suppress(OSError):
            for parent in Path(key).parents[:-1]:
                (self._root / parent).rmdir()

    def delete_partial_files(self, before: datetime) -> None:
        """Delete what writers that were killed before that time left behind."""
        for parent, _, names in os.walk(self._root):
            for path in (Path(parent, name) for name in names if name.endswith(_PARTIAL)):
                with self._explained(), suppress(FileNotFoundError):
                    if path.stat().st_mtime < before.timestamp():
                        self.delete(path.relative_to(self._root).as_posix())

    def check(self) -> None:
        with self._explained():
            root = self._root.absolute()
            nearest = next(path for path in (root, *root.parents) if path.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, f"cannot write in {nearest}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MihariError(
                f"{self._root}: {error.strerror}. Mihari needs a folder here that it can write to"
            ) from None


def _write_durably(path: Path, content: bytes) -> None:
    with _create(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _create(path: Path, attempts: int = 8) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
    except (FileNotFoundError, FileExistsError):
        # A delete elsewhere found the new folder empty and removed it.
        if attempts == 1:
            raise
        return _create(path, attempts - 1)
