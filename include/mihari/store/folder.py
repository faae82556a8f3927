"""The object store in a local or mounted folder."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from mihari.errors import MihariError
from mihari.store.keys import Entry, checked

_PARTIAL = ".mihari-partial"


class FolderObjects:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes) -> None:
        path = self._root / checked(key)
        partial = path.with_name(uuid.uuid4().hex + _PARTIAL)
        with self._explained():
            try:
                _write_durably(partial, content)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError, IsADirectoryError):
            return (self._root / checked(key)).read_bytes()
        return None

    def list(self, prefix: str = "") -> Iterator[Entry]:
        folder = prefix.rpartition("/")[0]
        entries = []
        for parent, _, names in os.walk(self._root / (folder and checked(folder))):
            for path in (Path(parent, name) for name in names if not name.endswith(_PARTIAL)):
                key = path.relative_to(self._root).as_posix()
                # Another run may delete the file at any moment.
                with suppress(FileNotFoundError):
                    if key.startswith(prefix):
                        entries.append(
                            Entry(key, datetime.fromtimestamp(path.stat().st_mtime, UTC))
                        )
        return iter(sorted(entries, key=lambda entry: entry.key))

    def delete(self, key: str) -> None:
        with self._explained():
            (self._root / checked(key)).unlink(missing_ok=True)
        # As on S3, a folder lasts only while it holds something.
        with suppress(OSError):
            for parent in Path(key).parents[:-1]:
                (self._root / parent).rmdir()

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
