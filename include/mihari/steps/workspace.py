"""A run's working files in the object store. Tasks on different workers meet here."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from mihari.config.families import FAMILIES
from mihari.days import DayRange
from mihari.detectors.series.scores import Scores
from mihari.errors import MihariError
from mihari.judging.batches import batch_numbers
from mihari.judging.block import BLOCK_DAYS, Block, days_needed
from mihari.judging.families import FamilyScores
from mihari.judging.verdicts import keys
from mihari.kinds.panel import Panel
from mihari.periods import Periods
from mihari.steps.run import Run
from mihari.store.objects import open_objects


class Size(NamedTuple):
    series: int
    batches: int


class Workspace:
    """Files are kept by block and batch. A shard takes every batch whose number falls to it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._objects = open_objects(run.settings.objects_url)
        self._folder = f"runs/{run.monitor.name}/{run.id}/"

    def clear(self) -> None:
        for entry in list(self._objects.list(self._folder)):
            self._objects.delete(entry.key)

    def put_size(self, size: Size) -> None:
        self._objects.put(f"{self._folder}size.json", json.dumps(size).encode())

    @cached_property
    def size(self) -> Size:
        return Size(*json.loads(self._required("size.json", "extract")))

    def put_block(self, block: Block) -> None:
        panel = block.panel
        arrays = {"series": panel.series.astype(str), "reported": panel.reported, **panel.values}
        batch = {"own": block.own, "pool": panel.pool, "arrived": panel.loaded}
        self._put_arrays(_place(block) + "panel", arrays | batch)

    def blocks(self) -> Iterator[Block]:
        return (self._block(days, batch) for days in self._spans() for batch in self._batches())

    def last_block_with(self, series: str) -> Block:
        *_, days = self._spans()
        (batch,) = batch_numbers(self._run.monitor, [series], self.size.batches)
        return self._block(days, int(batch))

    def put_scores(self, block: Block, family: str, scores: FamilyScores) -> None:
        arrays = {name: np.stack(found) for name, found in scores.items()}
        self._put_arrays(_place(block) + family, arrays)

    def family_scores(self, block: Block) -> dict[str, FamilyScores]:
        """The scores of each family that has finished the block."""
        stored = {f: self._objects.get(self._folder + _place(block) + f) for f in FAMILIES}
        return {
            family: {name: Scores(x[0], x[1] > 0) for name, x in _arrays(content).items()}
            for family, content in stored.items()
            if content is not None
        }

    def scores(self) -> Iterator[pd.DataFrame]:
        for block in self.blocks():
            for family, found in self.family_scores(block).items():
                for detector, (score, flag) in found.items():
                    known = ~np.isnan(score) & block.listed
                    names = {"family": family, "detector": detector}
                    values = {"score": score[known], "flag": flag[known]}
                    yield pd.DataFrame({**keys(block, known), **names, **values})

    def put_draft(self, block: Block, draft: pd.DataFrame) -> None:
        self._put_frame(_place(block) + "draft", draft)

    def drafts(self, days: DayRange) -> Iterator[pd.DataFrame]:
        return (self._frame(f"{days.first}/{batch}/draft") for batch in self._batches())

    def put_bands(self, block: Block, bands: pd.DataFrame) -> None:
        self._put_frame(_place(block) + "bands", bands)

    def bands(self) -> Iterator[pd.DataFrame]:
        for days in self._spans():
            yield from (self._frame(f"{days.first}/{batch}/bands") for batch in self._batches())

    def put_verdicts(self, verdicts: pd.DataFrame) -> None:
        self._put_frame("verdicts", verdicts)

    def verdicts(self) -> pd.DataFrame:
        return self._frame("verdicts")

    def _spans(self) -> Iterator[DayRange]:
        return self._run.days.split(BLOCK_DAYS)

    def _batches(self) -> range:
        shard, count = self._run.shard, self.size.batches
        return range(count) if shard is None else range(shard, count, self._run.monitor.shards)

    def _block(self, days: DayRange, batch: int) -> Block:
        monitor = self._run.monitor
        arrays = _arrays(self._required(f"{days.first}/{batch}/panel", "extract"))
        periods = Periods(days_needed(monitor, days), monitor.timezone, monitor.grain)
        series, reported = arrays.pop("series").astype(object), arrays.pop("reported")
        own, pool, arrived = arrays.pop("own"), int(arrays.pop("pool")), arrays.pop("arrived")
        panel = Panel(series, periods, reported, arrays, pool=pool, arrived=arrived)
        return Block(monitor, panel, days.first, batch, own)

    def _put_frame(self, name: str, frame: pd.DataFrame) -> None:
        self._objects.put(f"{self._folder}{name}.parquet", frame.to_parquet(index=False))

    def _frame(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self._required(f"{name}.parquet", "decide")))

    def _put_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        """NumPy's own compression takes longer than judging does."""
        plain, packed = io.BytesIO(), pa.BufferOutputStream()
        np.savez(plain, **arrays)
        with pa.CompressedOutputStream(packed, "zstd") as stream:
            stream.write(plain.getbuffer())
        self._objects.put(self._folder + name, packed.getvalue().to_pybytes())

    def _required(self, name: str, step: str) -> bytes:
        content = self._objects.get(self._folder + name)
        if content is None:
            raise MihariError(
                f"{self._run.monitor.name}: this run has no output of '{step}'. Clear the run "
                "from that task on. Workers that share no folder need MIHARI_OBJECTS_URL on S3"
            )
        return content


def _place(block: Block) -> str:
    return f"{block.first_day}/{block.batch}/"


def _arrays(content: bytes) -> dict[str, NDArray[Any]]:
    plain = pa.CompressedInputStream(pa.BufferReader(content), "zstd").read()
    with np.load(io.BytesIO(plain)) as stored:
        return dict(stored)
