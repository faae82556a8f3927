"""A run's working files, through which its steps hand on what they compute."""

import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from mihari.baseline.baselines import Baselines
from mihari.baseline.batches import Batch, days_needed
from mihari.baseline.storage import (
    baselines_from_arrays,
    baselines_to_arrays,
    panel_from_arrays,
    panel_to_arrays,
)
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.detectors.families import FamilyScores
from mihari.detectors.series.inputs import Scores
from mihari.errors import MihariError
from mihari.store.array_files import pack_arrays, unpack_arrays
from mihari.store.objects import Objects, run_folder

_Value = TypeVar("_Value")


class Workspace:
    """Keeps working files in the object store, where tasks on different workers meet.

    Without an object store it keeps the values themselves in memory, for steps in one process.
    """

    def __init__(self, monitor: Monitor, objects: Objects | None = None, run: str = "") -> None:
        self._monitor = monitor
        self._objects = objects
        self._folder = run_folder(monitor.name, run)
        self._memory: dict[str, Callable[[], Any]] = {}

    def clear(self, prefix: str = "") -> None:
        """Delete the files whose names start with `prefix`."""
        for name in [name for name in list(self._memory) if name.startswith(prefix)]:
            del self._memory[name]
        for entry in list(self._objects.list(self._folder + prefix)) if self._objects else ():
            cast(Objects, self._objects).delete(entry.key)

    def has(self, name: str) -> bool:
        return name in self._memory or self._find(name, bool) is not None

    def release(self, batch: Batch) -> None:
        """Delete what only led up to a batch's draft verdicts."""
        self.clear(batch_file("extract", batch))
        self.clear(batch_file("baseline", batch, "baselines"))
        self.clear(batch_file("detect", batch, "arrays/"))

    def put_json(self, name: str, value: Any) -> None:
        self._put(name, lambda: value, lambda value: json.dumps(value).encode())

    def find_json(self, name: str) -> Any:
        return self._find(name, _read_json)

    def get_json(self, name: str) -> Any:
        return self._get(name, _read_json)

    def put_frame(self, name: str, frame: pd.DataFrame) -> None:
        self._put(name, lambda: frame, _write_frame)

    def find_frame(self, name: str) -> pd.DataFrame | None:
        return self._find(name, _read_frame)

    def get_frame(self, name: str) -> pd.DataFrame:
        return self._get(name, _read_frame)

    def put_panel(self, name: str, build: Callable[[], Panel]) -> None:
        """Store a panel. In memory it is built when asked for, so that few are held at a time."""
        self._put(name, build, lambda panel: pack_arrays(panel_to_arrays(panel)))

    def get_panel(self, name: str, days: DayRange) -> Panel:
        periods = Periods(days, self._monitor.timezone, self._monitor.grain)
        return self._get(name, lambda content: panel_from_arrays(unpack_arrays(content), periods))

    def batches(self, block: DayRange, shard: int | None = None) -> list[Batch]:
        """List a block's batches, or those that fall to one shard."""
        numbers = self.get_json("extract/size")["batches"]
        own = (
            numbers if shard is None else [n for n in numbers if n % self._monitor.shards == shard]
        )
        return [Batch(block, number) for number in own]

    def batch_panel(self, batch: Batch) -> Panel:
        return self.get_panel(
            batch_file("extract", batch, "panel"), days_needed(self._monitor, batch.days)
        )

    def put_baselines(self, batch: Batch, baselines: Baselines) -> None:
        """Store a batch's baselines. Compressing them would be slow and save little."""
        name = batch_file("baseline", batch, "baselines")

        def encode(baselines: Baselines) -> bytes:
            for field, arrays in baselines_to_arrays(baselines):
                key = f"{self._folder}{name}.{field}"
                cast(Objects, self._objects).put(key, pack_arrays(arrays))
            # This file comes last, and only says that the others are there.
            return b""

        self._put(name, lambda: baselines, encode)

    def baselines(self, batch: Batch) -> Baselines:
        name = batch_file("baseline", batch, "baselines")

        def decode(_: memoryview) -> Baselines:
            return baselines_from_arrays(
                load=lambda field: self._get(f"{name}.{field}", unpack_arrays),
                monitor=self._monitor,
                panel=self.batch_panel(batch),
                first_day=batch.days.first,
            )

        return self._get(name, decode)

    def put_scores(self, batch: Batch, family: str, scores: FamilyScores) -> None:
        def encode(scores: FamilyScores) -> bytes:
            return pack_arrays({name: np.stack(found) for name, found in scores.items()})

        self._put(batch_file("detect", batch, f"arrays/{family}"), lambda: scores, encode)

    def scores(self, batch: Batch) -> dict[str, FamilyScores]:
        """Return the scores of each deciding family that has finished the batch."""

        def decode(content: memoryview) -> FamilyScores:
            return {name: Scores(x[0], x[1] > 0) for name, x in unpack_arrays(content).items()}

        found = {
            family: self._find(batch_file("detect", batch, f"arrays/{family}"), decode)
            for family in self._monitor.deciding_families
        }
        return {family: scores for family, scores in found.items() if scores is not None}

    def _put(
        self, name: str, build: Callable[[], _Value], encode: Callable[[_Value], bytes]
    ) -> None:
        if self._objects:
            self._objects.put(self._folder + name, encode(build()))
        else:
            self._memory[name] = build

    def _find(self, name: str, decode: Callable[[memoryview], _Value]) -> _Value | None:
        if self._objects:
            content = self._objects.view(self._folder + name)
            return None if content is None else decode(content)
        return self._memory[name]() if name in self._memory else None

    def _get(self, name: str, decode: Callable[[memoryview], _Value]) -> _Value:
        found = self._find(name, decode)
        if found is None:
            raise MihariError(
                f"{self._monitor.name}: this run has no output of '{name.partition('/')[0]}'. "
                "Clear the run from that task on. "
                "Workers that share no folder need MIHARI_OBJECTS_URL on S3"
            )
        return found


def batch_file(step: str, batch: Batch, what: str = "") -> str:
    """Name a batch's working file. Every name starts with the step that writes it."""
    return f"{step}/{batch.days.first}/{batch.number}/{what}"


def _read_json(content: memoryview) -> Any:
    return json.loads(bytes(content))


def _write_frame(frame: pd.DataFrame) -> bytes:
    # Measured numbers neither repeat nor compress, and trying takes most of the time.
    texts = list(frame.select_dtypes(exclude=float))
    return frame.to_parquet(
        index=False, use_dictionary=texts, compression=None, write_statistics=False
    )


def _read_frame(content: memoryview) -> pd.DataFrame:
    return pd.read_parquet(pa.BufferReader(content))
