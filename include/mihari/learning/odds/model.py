"""The odds of a fault, from a kind's traffic signals and its scarce count."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from mihari.arrays import Bools, Floats
from mihari.expectation.evidence import Evidence
from mihari.judging.block import Block
from mihari.learning.odds.effects import Effects
from mihari.learning.odds.forecast import Forecast, Terms
from mihari.learning.odds.scarce import one_period_odds, scarce_odds
from mihari.learning.odds.traffic import Errors, traffic_odds
from mihari.learning.views import Cells

# Forecasts start this many periods before a block, whichever of its days are being judged.
_RUN_UP = 56
_CELLS_AT_ONCE = 2000
# Healthy history imitates a fault in the scarce count less often than one in the traffic.
_SCARCE_WEIGHT = 2.0
# Odds below this say nothing more, and a period without signals has these.
_LEAST = -12.0


class Odds(NamedTuple):
    """One row of `leans` and `widths` for each traffic signal. A kind with none has no odds."""

    leans: Floats
    widths: Floats
    products: Floats
    shifts: Floats
    chances: Floats

    @classmethod
    def untrained(cls, block: Block) -> Self | None:
        if not (signals := len(_places(block.evidence, "traffic"))):
            return None
        leans, widths = (np.tile(weights, (signals, 1)) for weights in Forecast.untrained())
        return cls(leans, widths, np.eye(signals), *Effects.of(block))

    @classmethod
    def fit(cls, block: Block, cells: Bools) -> Self | None:
        if (odds := cls.untrained(block)) is None:
            return None
        forecasts = [Forecast.fit(terms, cells) for terms in _terms(block.evidence, 0)]
        leans, widths = (np.stack(weights) for weights in zip(*forecasts, strict=True))
        odds = odds._replace(leans=leans, widths=widths)
        row, period = np.nonzero(cells)
        errors = odds._errors(block.evidence, 0).at((row, period))
        return odds._replace(products=errors.pooled_products())

    def of(self, evidence: Evidence, cells: Cells) -> Floats:
        """Two rows of log odds: of one of the kind's faults, and of any other fault.

        They are on the scale where a fault and health are equally likely beforehand.
        """
        first = max(min(evidence.start, evidence.siblings.settled - _RUN_UP), 0)
        errors = self._errors(evidence, first)
        correlations = errors.correlations(self.products)
        found = np.empty((2, len(cells[0])))
        for begin in range(0, len(cells[0]), _CELLS_AT_ONCE):
            part = slice(begin, begin + _CELLS_AT_ONCE)
            some = cells[0][part], cells[1][part]
            found[:, part] = self._of_some(evidence, some, first, errors, correlations)
        return np.maximum(found, _LEAST)

    def _errors(self, evidence: Evidence, first: int) -> Errors:
        each = zip(self.leans, self.widths, _terms(evidence, first), strict=True)
        found = [Forecast(leans, widths).errors(terms) for leans, widths, terms in each]
        return Errors(*(np.stack(values, axis=-1) for values in zip(*found, strict=True)))

    def _of_some(
        self, evidence: Evidence, cells: Cells, first: int, errors: Errors, correlations: Floats
    ) -> Floats:
        traffic, scarce = _places(evidence, "traffic"), _places(evidence, "scarce")
        effects = Effects(self.shifts, self.chances)
        views = [evidence.expectations[place] for place in scarce]
        moves_traffic = np.asarray(self.shifts[:, traffic].any(axis=1))
        loud, quiet = effects.keep(moves_traffic), effects.keep(~moves_traffic)
        row, period = cells
        days = (row, period - 1), cells
        others = np.stack([one_period_odds(views[0], d, loud.shifts[:, scarce[0]]) for d in days])
        today, yesterday = (row, period - first), (row, period - first - 1)
        each = traffic_odds(
            *(errors.at(today), errors.at(yesterday), correlations[today]),
            *(loud.shifts[:, traffic], others),
        )
        alone = scarce_odds(views, cells, quiet.shifts[:, scarce[0]], quiet.chances)
        together = [logsumexp(each[:, c > 0] + np.log(c[c > 0]), axis=1) for c in loud.chances]
        return np.asarray(np.logaddexp(together, alone + np.log(_SCARCE_WEIGHT)))


def _places(evidence: Evidence, role: str) -> list[int]:
    return [i for i, e in enumerate(evidence.expectations) if e.signal.traits.role == role]


def _terms(evidence: Evidence, first: int) -> Iterator[Terms]:
    for place in _places(evidence, "traffic"):
        yield Terms.of(evidence.expectations[place], evidence.siblings.pool, first)
