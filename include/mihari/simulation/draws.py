"""Draw the parameters and paths from which wild accounts and shops are simulated."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from mihari.core.arrays import Bools, Floats, Ints

_MOST_SERIES = 24


class Simulated(NamedTuple):
    # The account or shop of each series, in rising order.
    account: Ints
    # These are series by days.
    reported: Bools
    values: dict[str, Floats]


class Draws:
    """Draws parameters as (rows, 1), and paths as (rows, days) of logarithms."""

    def __init__(self, rng: np.random.Generator, rows: int, days: int) -> None:
        self.rng = rng
        self.shape = rows, days
        self.day = np.arange(days)

    def between(self, least: float, most: float) -> Floats:
        return self.rng.uniform(least, most, (self.shape[0], 1))

    def scale(self, least: float, most: float) -> Floats:
        return np.exp(self.between(np.log(least), np.log(most)))

    def some(self, share: float) -> Bools:
        return self.between(0, 1) < share

    def days(self, rate: Floats | float) -> Bools:
        return self.rng.random(self.shape) < rate

    def normal(self) -> Floats:
        return self.rng.standard_normal(self.shape)

    def remembered(self, shocks: Floats, memory: float) -> Floats:
        return np.asarray(lfilter([1], [1, -memory], shocks))

    def level(self, step: Floats, jump: Floats) -> Floats:
        """Draw a level that wanders, and now and then jumps, as when somebody edits a setting."""
        jumps = self.days(self.scale(0.004, 0.06)) * jump * self.rng.laplace(0, 0.7, self.shape)
        return self.remembered(step * self.normal() + jumps, 0.985)

    def trend(self, size: Floats) -> Floats:
        """Draw slow swells, as when a season or automatic bidding moves one way for weeks."""
        slope = self.remembered(size * self.between(0, 1) * self.normal(), 0.85)
        return self.remembered(slope, 0.96)

    def noise(self, size: Floats) -> Floats:
        """Draw heavy-tailed noise that lingers for a few days, and whose size itself drifts."""
        unrest = np.exp(self.remembered(self.between(0.03, 0.16) * self.normal(), 0.95))
        shocks = self.rng.standard_t(self.between(3.5, 12), self.shape) * unrest * size * 0.8
        lingering = self.between(0, 1)
        return (1 - lingering) * shocks + lingering * self.remembered(shocks, 0.65)

    def spells(self, rate: Floats | float, longest: int, shortest: int = 1) -> Floats:
        """Draw spells of `shortest` to `longest` days, each with its own strength from 0 to 1."""
        starts = self.days(rate)
        strength = self.rng.random(self.shape) * starts
        length = shortest * ((longest + 1) / shortest) ** self.rng.random(self.shape) // 1
        start = np.maximum.accumulate(np.where(starts, self.day, 0), axis=1)
        going = self.day - start < np.take_along_axis(length, start, axis=1)
        return np.asarray(going * np.take_along_axis(strength, start, axis=1))

    def week(self, size: Floats) -> Floats:
        weekday = (self.day + self.between(0, 7).astype(int)) % 7
        pattern = 0.5 * self.rng.standard_normal((self.shape[0], 7))
        pattern[:, 5:] += self.between(-2.5, 1)
        return size * np.take_along_axis(pattern, weekday, axis=1)


def draw_accounts(count: int, rng: np.random.Generator) -> Ints:
    """Give the account of each series, for accounts of 1 to 24 series. Most are small."""
    sizes = (_MOST_SERIES + 1) ** rng.random(count) ** 0.8
    return np.repeat(np.arange(count), sizes.astype(int))
