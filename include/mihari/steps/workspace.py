"""A run's working files in the object store. Tasks on different workers meet here."""

import io
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.config.families import FAMILIES
from mihari.days import DayRange
from mihari.detectors.series.scores import Scores
from mihari.errors import MihariError
from mihari.judging.block import BLOCK_DAYS, Block, days_needed
from mihari.judging.families import FamilyScores
from mihari.judging.verdicts import keys
from mihari.kinds.panel import Panel
from mihari.periods import Periods
from mihari.steps.run import Run
from mihari.store.objects import open_objects


class Workspace:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._objects = open_objects(run.settings.objects_url)
        self._folder = f"runs/{run.monitor.name}/{run.id}/"

    def clear(self) -> None:
        for entry in list(self._objects.list(self._folder)):
            self._objects.delete(entry.key)

    def put_block(self, block: Block) -> None:
        panel = block.panel
        arrays = {"series": panel.series.astype(str), "reported": panel.reported, **panel.values}
        self._put_arrays(f"{block.first_day}/panel.npz", arrays)

    def blocks(self) -> Iterator[Block]:
        monitor = self._run.monitor
        for days in self._spans():
            arrays = _arrays(self._required(f"{days.first}/panel.npz", "extract"))
            periods = Periods(days_needed(monitor, days), monitor.timezone, monitor.grain)
            series, reported = arrays.pop("series").astype(object), arrays.pop("reported")
            yield Block(monitor, Panel(series, periods, reported, arrays), days.first)

    def put_scores(self, block: Block, family: str, scores: FamilyScores) -> None:
        arrays = {name: np.stack(found) for name, found in scores.items()}
        self._put_arrays(f"{block.first_day}/{family}.npz", arrays)

    def family_scores(self, first_day: date) -> dict[str, FamilyScores]:
        """The scores of each family that has finished the block."""
        stored = {f: self._objects.get(f"{self._folder}{first_day}/{f}.npz") for f in FAMILIES}
        return {
            family: {name: Scores(x[0], x[1] > 0) for name, x in _arrays(content).items()}
            for family, content in stored.items()
            if content is not None
        }

    def scores(self) -> Iterator[pd.DataFrame]:
        for block in self.blocks():
            for family, found in self.family_scores(block.first_day).items():
                for detector, (score, flag) in found.items():
                    known = ~np.isnan(score)
                    names = {"family": family, "detector": detector}
                    values = {"score": score[known], "flag": flag[known]}
                    yield pd.DataFrame({**keys(block, known), **names, **values})

    def put_bands(self, block: Block, bands: pd.DataFrame) -> None:
        name = f"{block.first_day}/bands.parquet"
        self._objects.put(self._folder + name, bands.to_parquet(index=False))

    def bands(self) -> Iterator[pd.DataFrame]:
        for days in self._spans():
            content = self._required(f"{days.first}/bands.parquet", "decide")
            yield pd.read_parquet(io.BytesIO(content))

    def put_verdicts(self, verdicts: pd.DataFrame) -> None:
        self._objects.put(f"{self._folder}verdicts.parquet", verdicts.to_parquet(index=False))

    def verdicts(self) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self._required("verdicts.parquet", "decide")))

    def _spans(self) -> Iterator[DayRange]:
        return self._run.days.split(BLOCK_DAYS)

    def _put_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        self._objects.put(self._folder + name, content.getvalue())

    def _required(self, name: str, step: str) -> bytes:
        content = self._objects.get(self._folder + name)
        if content is None:
            raise MihariError(
                f"{self._run.monitor.name}: this run has no output of '{step}'. Clear the run "
                "from that task on. Workers that share no folder need MIHARI_OBJECTS_URL on S3"
            )
        return content


def _arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content)) as stored:
        return dict(stored)
