"""Simulate the daily use of stock in many shops at once, as varied as can be, for pretraining.

Every parameter is drawn from a wide range, for each shop or item. None is fitted to data.
"""

import numpy as np

from mihari.core.arrays import Floats
from mihari.simulation.draws import Draws, Simulated, draw_accounts

_PORTION_G = 100.0
_ERROR_G = 10.0


def simulate_shops(count: int, days: int, rng: np.random.Generator) -> Simulated:
    """Simulate shops with busy and sparse items, bulk buyers, promotions and closed days."""
    shop = draw_accounts(count, rng)
    shared = Draws(rng, count, days)
    draw = Draws(rng, len(shop), days)
    wildness = shared.scale(0.3, 2)
    wild = wildness[shop] * draw.scale(0.6, 1.6)

    footfall = shared.level(0.02 * wildness, 0.08 * wildness) + shared.noise(0.12 * wildness)
    footfall += shared.week(shared.scale(0.05, 0.6))
    footfall += shared.spells(0.02, 2) * shared.between(-1.5, 0.7)
    demand = footfall[shop] * draw.between(0.5, 1.3) + draw.week(draw.scale(0.02, 0.3))
    demand += draw.level(0.02 * wild, 0.12 * wild) + draw.trend(0.004 * wild)
    demand += draw.noise(0.12 * wild) + shared.some(0.4)[shop] * _promotions(draw)

    weekly = shared.some(0.25) & ((shared.day + shared.between(0, 7).astype(int)) % 7 == 0)
    closed = weekly | shared.days(shared.scale(0.001, 0.03))
    buyers = shared.scale(1, 150)[shop] * draw.scale(0.4, 2.5) * np.exp(demand.clip(-6, 4))
    visits = rng.poisson(buyers * ~closed[shop])
    # Some buyers take several portions, and a few take very many.
    extra = rng.poisson(rng.gamma(visits * draw.scale(0.1, 1), draw.scale(0.1, 3)))
    launch = draw.some(0.2) * draw.between(0, 0.6 * days)
    reported = (draw.day >= launch) & ~draw.days(0.003)
    values = {
        "use": np.where(reported, _PORTION_G * (visits + extra), np.nan),
        "coverage": np.ones(draw.shape),
        "carried": np.zeros(draw.shape),
        "error": np.full(draw.shape, _ERROR_G),
    }
    return Simulated(shop, reported, values)


def _promotions(draw: Draws) -> Floats:
    """Draw the log of the lift of promotions, and of the lull while buyers use what they bought."""
    lift = draw.spells(draw.scale(0.004, 0.03), 14, shortest=4) * draw.between(0.5, 2.5)
    return lift - draw.between(0, 0.03) * draw.remembered(lift, 0.85)
