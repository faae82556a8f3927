"""Wraps every learned detector in input checks, scaling, a held-out split and a threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mihari.detectors.learned.algorithm import LARGEST, Algorithm, Arrays, Floats, Scaling, Scorer
from mihari.errors import MihariError

MIN_ROWS = 10
HELD_OUT_SHARE = 0.2
# Rows scored at a time, which bounds the memory taken by distances.
CHUNK = 8192


@dataclass(frozen=True)
class Model:
    """Holds everything that fitting found."""

    row_shape: tuple[int, ...]
    columns: Scaling
    scores: Scaling
    threshold: float
    arrays: Arrays
    metrics: dict[str, Any]


class Detector:
    """Fit it on normal rows, then score any others. Higher is more anomalous."""

    def __init__(self, name: str, algorithm: Algorithm) -> None:
        self.name = name
        self.algorithm = algorithm
        self._model: Model | None = None
        self._scorer: Scorer

    def __repr__(self) -> str:
        parameters = "".join(f", {key}={value!r}" for key, value in self.parameters.items())
        return f"create({self.name!r}{parameters})"

    @property
    def parameters(self) -> dict[str, Any]:
        return self.algorithm.model_dump(mode="json")

    @property
    def model(self) -> Model:
        if self._model is None:
            raise MihariError(f"Detector {self.name} is not fitted. Call fit(train) first.")
        return self._model

    @property
    def threshold(self) -> float:
        """Return the `quantile` of the scores of training rows that were held out."""
        return self.model.threshold

    @property
    def metrics(self) -> dict[str, Any]:
        return self.model.metrics

    def fit(self, train: ArrayLike) -> Self:
        values = self._training_values(train)
        rows, held_out = self._split(values)
        # Held-out rows must be new to the scaling too, or they would score lower than new rows do.
        columns = Scaling.from_columns(_as_images(rows))
        rows = self._prepared(rows, columns)
        held_out = self._prepared(held_out, columns)
        learned = self.algorithm.learn(rows, held_out)
        scorer = self.algorithm.scorer(learned.arrays)
        scores = np.concatenate([scorer(chunk) for chunk in _chunks(held_out)], dtype=float)
        metrics = {
            "rows": len(values),
            "held_out_rows": len(held_out),
            "held_out_median": float(np.median(scores)),
            "held_out_max": float(scores.max()),
        }
        model = Model(
            row_shape=values.shape[1:],
            columns=columns,
            scores=Scaling.from_scores(self.algorithm.as_distance(scores)),
            threshold=_threshold(scores, self.algorithm.quantile),
            arrays=self.algorithm.extended(learned.arrays, held_out),
            metrics=metrics | learned.metrics,
        )
        return self.adopt(model)

    def adopt(self, model: Model) -> Self:
        """Score with a model that was fitted under the same name and parameters."""
        self._scorer = self.algorithm.scorer(model.arrays)
        self._model = model
        return self

    def score(self, rows: ArrayLike) -> Floats:
        model = self.model
        values = self._numbers(rows)
        if values.shape[1:] != model.row_shape:
            raise MihariError(
                f"Detector {self.name} was fitted on rows of shape {model.row_shape}, "
                f"but these have shape {values.shape[1:]}. Pass the same columns."
            )
        scores = [self._scorer(self._prepared(chunk, model.columns)) for chunk in _chunks(values)]
        return np.concatenate([np.empty(0), *scores])

    def flag(self, rows: ArrayLike) -> NDArray[np.bool_]:
        return self.score(rows) > self.threshold

    def normalised(self, rows: ArrayLike) -> Floats:
        """Score in about standard deviations of the held-out rows, alike across detectors."""
        return self.normalise(self.score(rows))

    def normalise(self, scores: Floats) -> Floats:
        """Put scores already in hand on the scale of `normalised`."""
        return self.model.scores.apply(self.algorithm.as_distance(scores))

    def _numbers(self, rows: ArrayLike) -> Floats:
        try:
            values = np.asarray(rows, dtype=float, order="C")
        except (TypeError, ValueError) as error:
            raise MihariError(
                f"Detector {self.name} takes numbers only, with NaN for a missing one: {error}"
            ) from None
        if not 2 <= values.ndim <= 4 or 0 in values.shape[1:]:
            raise MihariError(
                f"Detector {self.name} got shape {values.shape}. Pass (rows, columns), "
                "or images as (rows, height, width) or (rows, height, width, channels)."
            )
        return values

    def _training_values(self, train: ArrayLike) -> Floats:
        """Drop infinities and rows with no values, which say nothing of what is normal."""
        values = self._numbers(train)
        known = np.abs(values) < LARGEST
        usable = known.any(axis=tuple(range(1, values.ndim)))
        if usable.sum() < MIN_ROWS:
            raise MihariError(
                f"Detector {self.name} needs at least {MIN_ROWS} training rows with values, "
                f"but got {usable.sum()}."
            )
        return np.where(known[usable], values[usable], np.nan)

    def _prepared(self, values: Floats, columns: Scaling) -> Floats:
        return self.algorithm.arranged(columns.standardised(_as_images(values)))

    def _split(self, rows: Floats) -> tuple[Floats, Floats]:
        shuffled = np.random.default_rng(self.algorithm.seed).permutation(rows)
        held_out = round(HELD_OUT_SHARE * len(rows))
        return shuffled[held_out:], shuffled[:held_out]


def _threshold(scores: Floats, quantile: float) -> float:
    """Take the quantile, raised by a hair so that rounding never flags rows tied at it."""
    threshold = float(np.quantile(scores, quantile, method="weibull"))
    return threshold + 1e-5 * abs(threshold) + 1e-12


def _as_images(values: Floats) -> Floats:
    """Reshape to images. A row of a table is one pixel with a channel for each column."""
    return np.expand_dims(values, {2: (1, 2), 3: (3,), 4: ()}[values.ndim])


def _chunks(rows: Floats) -> list[Floats]:
    return [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]
