"""Simulate many small ad accounts at once, as wild and varied as can be, for pretraining.

Every parameter is drawn from a wide range, for each account or campaign. None is fitted to data.
"""

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.simulation.draws import Draws, Simulated, draw_accounts


def simulate_accounts(count: int, days: int, rng: np.random.Generator) -> Simulated:
    """Simulate accounts with launches, pauses, sales and capped budgets."""
    account = draw_accounts(count, rng)
    shared = Draws(rng, count, days)
    draw = Draws(rng, len(account), days)
    wildness = shared.scale(0.3, 1.8)
    # In a busy season, or while somebody reworks the account, every campaign is wilder.
    unrest = shared.remembered(shared.between(0, 0.15) * shared.normal(), 0.93)
    unrest += shared.spells(0.04, 5) * shared.between(0, 1.3)
    wild = wildness[account] * draw.scale(0.6, 1.6) * np.exp(unrest - 0.1)[account]

    def path(step: float, jump: float, noise: float) -> Floats:
        own = wild * draw.scale(0.6, 1.6)
        common = shared.level(step * wildness, jump * wildness) + shared.noise(noise * wildness)
        follows = shared.between(0, 0.9)[account] * draw.between(0.3, 1.5)
        alone = draw.level(step * own, jump * own) + draw.noise(noise * own)
        return alone + follows * common[account]

    sale = shared.spells(0.006, 7)[account] * draw.between(0.2, 1.3)
    week = shared.week(shared.scale(0.02, 0.35))[account] * draw.between(0.3, 1.5)
    dips = draw.spells(draw.scale(0.001, 0.04) * wild, 3) * draw.between(0.5, 3)
    demand = path(0.05, 0.3, 0.15) + week + draw.week(draw.scale(0.01, 0.15)) + sale - dips
    demand += draw.trend(0.03 * wild) + shared.trend(0.015 * wildness)[account]
    # Automatic bidding backs off at once, and feels its way up again over days.
    demand -= draw.remembered(draw.spells(draw.scale(0.002, 0.05) * wild, 1) * 2.2, 0.75)
    # An edit of bids, keywords or audiences moves volume and every ratio on the same day.
    edited = draw.days(draw.scale(0.003, 0.04) * wild)

    def edits(size: float) -> Floats:
        return draw.remembered(edited * size * draw.rng.laplace(0, 0.7, draw.shape), 0.985)

    demand += edits(0.7)
    # Automatic placement moves between dear clicks that convert and cheap ones that do not.
    cheap = draw.some(0.5) * (path(0.04, 0.25, 0.12) + draw.spells(0.015 * wild, 6))
    price = path(0.025, 0.08, 0.08) + edits(0.3) + draw.between(-0.15, 0.5) * demand + 0.3 * sale
    price -= draw.between(0.3, 1) * cheap
    # Under a budget, dearer clicks are fewer clicks.
    volume = demand + draw.between(0, 0.5) * cheap - draw.between(-0.5, 1.5).clip(0, 1) * price
    volume -= draw.some(0.3) * _over_budget(draw, volume + price)
    appeal = path(0.03, 0.12, 0.1) + edits(0.4) + draw.between(-0.6, 0.15) * demand
    appeal += draw.between(-1, 1) * cheap
    yields = path(0.03, 0.1, 0.14) + edits(0.3) + draw.between(-0.5, 0.1) * demand
    yields += draw.between(0, 1.2) * sale
    yields += draw.between(0, 0.6) * price - draw.between(0.3, 1) * cheap

    alive, ramp = _lives(draw)
    due = alive * draw.scale(6, 1500) * np.exp(np.clip(volume + ramp, -8, 5))
    values = _counts(draw, due, appeal, price, yields)
    for column, share in (("impressions", 0.05), ("conversions", 0.05)):
        values[column][shared.some(share)[account, 0]] = np.nan
    return Simulated(account, alive & (due > 0.02), values)


def _over_budget(draw: Draws, spend: Floats) -> Floats:
    """Give the part of spend that a budget cuts off. A platform may overshoot it on some days."""
    budget = draw.level(np.zeros(1), draw.between(0.2, 0.6)) + draw.between(-0.8, 0.3)
    return np.asarray(np.maximum(spend - budget - draw.noise(draw.scale(0.02, 0.3)), 0))


def _lives(draw: Draws) -> tuple[Bools, Floats]:
    """Draw the days on which campaigns run, and the log of how far a new one has ramped up."""
    days = len(draw.day)
    age = draw.day - np.floor(draw.some(0.5) * draw.between(0, 0.6 * days))
    ended = draw.some(0.1) & (age > draw.between(20, days))
    paused = draw.spells(np.where(draw.some(0.15), 0.01, 0.0), 20) > 0
    ramp = draw.between(-2.5, 0.7) * np.exp(-np.maximum(age, 0) / draw.scale(1, 12))
    return (age >= 0) & ~ended & ~paused, draw.some(0.5) * ramp


def _counts(
    draw: Draws, due: Floats, appeal: Floats, price: Floats, yields: Floats
) -> dict[str, Floats]:
    """Draw the day's figures, given the clicks that are due and the logs of the three ratios."""
    rng = draw.rng
    clicks = rng.poisson(due).astype(float)
    ctr = np.minimum(draw.scale(0.003, 0.25) * np.exp(appeal.clip(-5, 5)), 0.8)
    # Each click has its own auction price, so the mean of few clicks varies more.
    evenness = draw.scale(0.4, 6)
    cost = rng.gamma(evenness * clicks, 1 / evenness) * np.exp(price.clip(-5, 5))
    rate = np.minimum(draw.scale(0.003, 0.12) * np.exp(yields.clip(-5, 5)), 0.8)
    # One click can bring several conversions, or a part of one.
    lump = 1 + draw.some(0.4) * draw.between(0, 1)
    orders = rng.poisson(clicks * rate / lump)
    whole = orders + rng.poisson(orders * (lump - 1))
    shares = draw.scale(1.5, 20)
    parts = rng.gamma(shares * rng.poisson(1.5 * clicks * rate), 1 / (1.5 * shares))
    return {
        "impressions": clicks + rng.poisson(due * (1 / ctr - 1)),
        "clicks": clicks,
        "cost": cost,
        "conversions": np.where(draw.some(0.4), parts, whole),
    }
