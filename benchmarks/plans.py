"""What the two planning backtests share: a file's baselines and plans, block by block."""

from collections.abc import Iterator
from pathlib import Path

from mihari.baseline.baselines import Baselines, compute_baselines
from mihari.baseline.batches import BlockPanels, SeriesIndex
from mihari.config.kinds import KindName
from mihari.config.monitor import Monitor
from mihari.config.source import Reading, Source
from mihari.core.days import BLOCK_DAYS
from mihari.kinds.spec import kind_of
from mihari.sources.rows import read_file


def read_index(file: Path, kind: KindName) -> SeriesIndex:
    """Read a file under default settings."""
    monitor = Monitor(name="backtest", kind=kind, source=Source(file=file))
    rows = read_file(file, monitor.layout, monitor.timezone, Reading())
    return SeriesIndex(monitor, kind_of(kind).reduce([rows], monitor))


def baselines_by_block(index: SeriesIndex, of_totals: bool = False) -> Iterator[Baselines]:
    """Yield the baselines of all series, or of the totals, as a daily run would have had them."""
    totals = kind_of(index.monitor.kind).totals
    for block in index.span.split(BLOCK_DAYS):
        panels = BlockPanels(index, block)
        if of_totals and totals:
            panel = panels.build_totals(totals)
        else:
            panel = panels.build(index.batch_numbers >= 0)
        yield compute_baselines(index.monitor, panel, block.first, with_optional=False)
