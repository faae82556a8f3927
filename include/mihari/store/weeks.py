"""The weeks of a source that daily runs have kept, as Parquet files in the object store."""

import io
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

import pandas as pd

from mihari.store.objects import Objects

_FOLDER = "history/"


@dataclass(frozen=True)
class Weeks:
    """A week goes by its Monday."""

    objects: Objects
    kind: str
    monitor: str
    # Stands for the settings that rows are read with. Weeks of another version are never used.
    version: str

    def get(self, table: str, week: date) -> pd.DataFrame | None:
        content = self.objects.get(f"{self._folder}{table}/{week}.parquet")
        return None if content is None else pd.read_parquet(io.BytesIO(content))

    def put(self, table: str, week: date, rows: pd.DataFrame) -> None:
        self.objects.put(f"{self._folder}{table}/{week}.parquet", rows.to_parquet(index=False))

    @property
    def catalogue_key(self) -> str:
        return f"{self._folder}catalogue.json"

    def prune(self, before: date) -> None:
        for entry in list(self.objects.list(f"{_FOLDER}{self.kind}/{self.monitor}/")):
            if not entry.key.startswith(self._folder) or (_week(entry.key) or before) < before:
                self.objects.delete(entry.key)

    @property
    def _folder(self) -> str:
        return f"{_FOLDER}{self.kind}/{self.monitor}/{self.version}/"


def forget_weeks(objects: Objects, since: date, kind: str, monitor: str | None = None) -> None:
    """The week of a day and all later ones: of one monitor, or of every monitor of the kind."""
    for entry in list(objects.list(f"{_FOLDER}{kind}/" + (f"{monitor}/" if monitor else ""))):
        if (week := _week(entry.key)) and (since - week).days < 7:
            objects.delete(entry.key)


def _week(key: str) -> date | None:
    path = PurePosixPath(key)
    return date.fromisoformat(path.stem) if path.suffix == ".parquet" else None
