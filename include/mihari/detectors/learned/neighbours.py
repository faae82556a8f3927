"""Provides the search that kNN and LOF share."""

import math

import numpy as np
from numpy.typing import NDArray

from mihari.detectors.learned.algorithm import Floats

TIE_BREAK = 1e-9
# The k nearest rows all lie in the k groups whose best rows are nearest, and only those are sorted.
_GROUP = 8
# Few enough to stay in the processor's cache.
_DISTANCES_AT_ONCE = 2**17
_LEAST_QUERIES = 16


class Neighbours:
    """Finds the `k` nearest of `rows`, or all of them if there are fewer.

    Which of two equally near rows wins would hang on rounding, and so on the batch. The index
    therefore holds each row moved by a fixed hair.
    """

    def __init__(self, rows: Floats, k: int) -> None:
        self._k = min(k, len(rows))
        self._groups = max(math.ceil(len(rows) / _GROUP), self._k)
        moved = rows + np.random.default_rng(0).normal(0, TIE_BREAK, rows.shape)
        # A query and a 1, times this, give its squared distances less its own squared length.
        self._terms = np.zeros((rows.shape[1] + 1, _GROUP * self._groups))
        self._terms[:-1, : len(rows)] = -2 * moved.T
        self._terms[-1, : len(rows)] = (moved**2).sum(axis=1)
        self._terms[-1, len(rows) :] = np.finfo(float).max

    def query(self, rows: Floats) -> tuple[Floats, NDArray[np.intp]]:
        """Return distances, good to about 1e-7, and positions, as (rows, k), nearest first."""
        queries = np.column_stack([rows, np.ones(len(rows))])
        size = max(_DISTANCES_AT_ONCE // self._terms.shape[1], _LEAST_QUERIES)
        found = [self._nearest(queries[at : at + size]) for at in range(0, len(rows), size)]
        squares, positions = map(np.concatenate, zip(*found, strict=True))
        return np.sqrt(np.maximum(squares + (rows**2).sum(axis=1, keepdims=True), 0)), positions

    def _nearest(self, queries: Floats) -> tuple[Floats, NDArray[np.intp]]:
        squares = queries @ self._terms
        each = np.arange(len(queries))[:, None]
        if self._k == 1:
            positions = squares.argmin(axis=1, keepdims=True)
            return squares[each, positions], positions
        best = squares.reshape(len(queries), _GROUP, self._groups).min(axis=1)
        groups = np.argpartition(best, self._k - 1, axis=1)[:, None, : self._k]
        members = (groups + self._groups * np.arange(_GROUP)[:, None]).reshape(len(queries), -1)
        near = squares.take(members + each * squares.shape[1])
        order = near.argsort(axis=1)[:, : self._k]
        return near[each, order], members[each, order]
