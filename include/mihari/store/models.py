"""A monitor's models: files in the object store, each vouched for by a record in the results."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.metadata import version as installed

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Date,
    DateTime,
    Integer,
    RowMapping,
    Table,
    UnicodeText,
    select,
)
from sqlalchemy.dialects.mysql import LONGTEXT

from mihari.learning.records import ModelRecord, Stored
from mihari.store.objects import Objects
from mihari.store.results import Results
from mihari.store.tables import metadata
from mihari.store.types import CHARSET, Name, stored_time

log = logging.getLogger(__name__)

KEPT_AFTER_BOUNDARY = timedelta(days=365)
# A backfill of old days may still be using what it has just fitted.
KEPT_AFTER_FITTING = timedelta(days=7)

_LIBRARIES = ("mihari", "numpy", "scipy", "scikit-learn", "jax")
_AS_JSON = ("parameters", "metrics", "libraries")
# MySQL's plain text ends at 64 kB.
_LONG_TEXT = UnicodeText().with_variant(LONGTEXT(), "mysql", "mariadb")

models = Table(
    "mihari_models",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("name", Name(64), primary_key=True),
    Column("boundary", Date, primary_key=True),
    Column("version", Name(64), primary_key=True),
    Column("family", Name(32), nullable=False),
    Column("trained_from", Date),
    Column("trained_to", Date),
    Column("rows", Integer, nullable=False),
    Column("parameters", _LONG_TEXT, nullable=False),
    Column("metrics", _LONG_TEXT, nullable=False),
    Column("status", Name(32), nullable=False),
    Column("note", UnicodeText, nullable=False),
    Column("checksum", Name(64), nullable=False),
    Column("libraries", UnicodeText, nullable=False),
    Column("fitted_at", DateTime, nullable=False),
    **CHARSET,
)


@dataclass(frozen=True)
class ModelStore:
    """A file is named by its checksum and written before its record, so readers need no lock."""

    results: Results
    objects: Objects
    monitor: str

    def get(self, name: str, boundary: date, version: str) -> Stored | None:
        """None if the model was never fitted, has been pruned or is damaged."""
        with self.results.database.reading() as connection:
            found = self._records(connection, self._one(name, boundary, version))
        return self._with_content(found[0]) if found else None

    def put(
        self,
        name: str,
        boundary: date,
        version: str,
        content: bytes,
        record: ModelRecord,
        fitted_at: datetime,
        unloadable: Stored | None = None,
    ) -> Stored:
        """Store a fit and return the one to use, which is another run's if that came first.

        A sound model is replaced only if it is the one passed as `unloadable`.
        """
        record = replace(
            record,
            name=name,
            boundary=boundary,
            version=version,
            checksum=_checksum(content),
            libraries=_libraries(),
        )
        this = self._one(name, boundary, version)
        with self.results.database.writing(self._lock) as connection:
            for earlier in self._records(connection, this):
                first = self._with_content(earlier)
                if first and not (unloadable and unloadable.record.checksum == earlier.checksum):
                    return first
            if content:
                self.objects.put(self._key(record), content)
            connection.execute(models.delete().where(models.c.monitor == self.monitor, this))
            connection.execute(models.insert(), self._row(record, fitted_at))
            log.info("Stored %s of %s: %s, %d bytes", name, boundary, record.status, len(content))
            return Stored(content, self._records(connection, this)[0])

    def records(self) -> list[ModelRecord]:
        """Ordered by boundary, then by the time of fitting."""
        with self.results.database.reading() as connection:
            return self._records(connection)

    def prune(self, today: date) -> int:
        """Delete old files and those that no record names. Returns how many."""
        with self.results.database.writing(self._lock) as connection:
            kept = {self._key(record) for record in _in_use(self._records(connection), today)}
            keys = [entry.key for entry in self.objects.list(self._folder) if entry.key not in kept]
            for key in keys:
                self.objects.delete(key)
        log.info("Pruned %d model files of %s", len(keys), self.monitor)
        return len(keys)

    @property
    def _lock(self) -> str:
        return f"models of {self.monitor}"

    @property
    def _folder(self) -> str:
        return f"models/{self.monitor}/"

    def _key(self, record: ModelRecord) -> str:
        return f"{self._folder}{record.name}/{record.boundary}-{record.checksum}"

    def _one(self, name: str, boundary: date, version: str) -> ColumnElement[bool]:
        column = models.c
        return (column.name == name) & (column.boundary == boundary) & (column.version == version)

    def _records(self, connection: Connection, *where: ColumnElement[bool]) -> list[ModelRecord]:
        query = select(models).where(models.c.monitor == self.monitor, *where)
        query = query.order_by(models.c.boundary, models.c.fitted_at, models.c.name)
        return [_record(row) for row in connection.execute(query).mappings()]

    def _row(self, record: ModelRecord, fitted_at: datetime) -> dict[str, object]:
        row = asdict(record)
        for name in _AS_JSON:
            row[name] = json.dumps(row[name], default=lambda array: array.tolist())
        moment = stored_time(fitted_at)
        return row | {"monitor": self.monitor, "rows": int(record.rows), "fitted_at": moment}

    def _with_content(self, record: ModelRecord) -> Stored | None:
        if record.checksum == _checksum(b""):
            return Stored(b"", record)
        key = self._key(record)
        content = self.objects.get(key)
        if content is None:
            log.info("The model file %s has been pruned or removed", key)
            return None
        if _checksum(content) != record.checksum:
            log.warning("The model file %s is damaged: its checksum does not match", key)
            return None
        return Stored(content, record)


def _in_use(records: list[ModelRecord], today: date) -> list[ModelRecord]:
    """However old, the latest fitted model of a name stands in for later ones that failed."""
    fitted = [record for record in records if record.status == "fitted"]
    latest = {record.name: record.boundary for record in fitted if record.boundary <= today}
    return [
        record
        for record in records
        if record.boundary == latest.get(record.name)
        or today - record.boundary <= KEPT_AFTER_BOUNDARY
        or (record.fitted_at and today - record.fitted_at.date() <= KEPT_AFTER_FITTING)
    ]


def _record(row: RowMapping) -> ModelRecord:
    fields = {str(name): value for name, value in row.items() if name != "monitor"}
    fields |= {name: json.loads(row[name]) for name in _AS_JSON}
    return ModelRecord(**fields | {"fitted_at": row["fitted_at"].replace(tzinfo=UTC)})


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def _libraries() -> dict[str, str]:
    return {name: installed(name) for name in _LIBRARIES}
