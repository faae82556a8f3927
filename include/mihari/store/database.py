"""Transactions on the results database, which many tasks use at once."""

import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, exc, func, make_url, select

from mihari.errors import MihariError, UnavailableError
from mihari.sources.databases import connect
from mihari.store.objects import FolderObjects

# How long a writer waits for a lock. A replay may hold it for minutes.
_WAIT_SECONDS = 600
_BACKENDS = ("sqlite", "postgresql", "mysql", "mariadb")
_FIX = "check MIHARI_RESULTS_URL, and that Mihari may create and write tables there"


class ResultsDatabase:
    """The results database. It holds no connection between transactions, so needs no closing."""

    def __init__(self, url: str) -> None:
        self._url = _parse(url)
        self._embedded = self._url.get_backend_name() == "sqlite"
        try:
            self._engine = create_engine(
                self._url,
                poolclass=NullPool,
                hide_parameters=True,
                connect_args={"timeout": _WAIT_SECONDS} if self._embedded else {},
            )
        except (ImportError, exc.NoSuchModuleError) as error:
            raise MihariError(f"{self}: {error}. Install that driver, or name another") from None
        self._unprepared = self._embedded

    def __str__(self) -> str:
        # A password may also come in the query string.
        return f"the results store {self._url.set(query={}).render_as_string(hide_password=True)}"

    def is_yet_to_be_made(self) -> bool:
        """Tell whether it is a SQLite file that the first use will create."""
        if not self._embedded or (file := Path(self._url.database or "")).exists():
            return False
        FolderObjects(file.parent).check()
        return True

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if self._unprepared:
            self._prepare_file()
        with connect(self._engine, str(self), _FIX) as connection:
            yield connection

    @contextmanager
    def writing(self, lock: str) -> Iterator[Connection]:
        """Open one transaction. Writers that name the same lock run one at a time."""
        with self.reading() as connection, connection.begin():
            self._acquire_lock(connection, zlib.crc32(f"{self._url.database} {lock}".encode()))
            yield connection

    @contextmanager
    def holding(self, lock: str) -> Iterator[None]:
        """Hold a lock through slow work elsewhere, and keep no other writer waiting."""
        # SQLite has one lock for the whole file, so this one is that of a file beside it.
        database = (
            ResultsDatabase(f"sqlite:///{self._url.database}-lock") if self._embedded else self
        )
        with database.writing(lock):
            yield

    def _acquire_lock(self, connection: Connection, key: int) -> None:
        if self._embedded:
            # A deferred transaction that reads before it writes would fail instead of waiting.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            # In KiB. Each day's verdicts touch all of the index by series.
            connection.exec_driver_sql("PRAGMA cache_size = -200000")
        elif connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'")
            connection.execute(select(func.pg_advisory_xact_lock(key)))
        else:
            # Without this, writers of different monitors deadlock on the gaps between rows.
            connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            # MySQL's lock lasts until the connection closes, just after the commit.
            if not connection.scalar(select(func.get_lock(f"mihari_{key}", _WAIT_SECONDS))):
                raise UnavailableError(f"{self}: another task kept it busy for {_WAIT_SECONDS} s")

    def _prepare_file(self) -> None:
        try:
            Path(self._url.database or "").parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MihariError(f"{self}: {error.strerror}. Give it a writable folder") from None
        with connect(self._engine, str(self), _FIX) as connection:
            # Rows are wide, and fill larger pages better. Only a new file takes this up.
            connection.exec_driver_sql("PRAGMA page_size = 16384")
            _switch_to_wal(connection)
        self._unprepared = False


def _parse(text: str) -> URL:
    fix = "MIHARI_RESULTS_URL: give the SQLAlchemy URL of a SQLite file, PostgreSQL or MySQL"
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise MihariError(fix) from None
    if url.get_backend_name() not in _BACKENDS or url.database in (None, "", ":memory:"):
        raise MihariError(f"{fix}, with the database's name")
    if "@" in (url.host or ""):
        raise MihariError(f"{fix}, writing any '@' in the password as %40")
    return url


def _switch_to_wal(connection: Connection, attempts: int = 200) -> None:
    """Turn on write-ahead logging, so readers never wait. SQLite's busy timeout skips this."""
    for left in reversed(range(attempts)):
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except exc.OperationalError as error:
            if not left or getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)
