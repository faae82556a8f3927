"""Mean squared error of a row rebuilt through a bottleneck.

    columns → hidden → bottleneck → hidden → columns

Training stops once the error on held-out rows no longer falls. Hidden units are bounded, so the
network cannot follow a row far from the training data, and the error grows with the distance.

Catches a broken relation between columns, curved ones included. Misses a row that is mildly
extreme in a way the bottleneck can express, and has little to learn from unrelated columns.
"""

from functools import partial
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import PositiveInt

from mihari.detectors.learned.algorithm import Algorithm, Arrays, Floats, Learned, Scorer
from mihari.detectors.learned.networks import (
    Dense,
    Progress,
    drawn_batches,
    from_arrays,
    in_batches,
)

BATCH = 64
OPTIMISER = optax.adam(3e-3)

Layers = list[Dense]
Training = tuple[Layers, optax.OptState]


class Autoencoder(Algorithm):
    hidden: PositiveInt = 64
    bottleneck: PositiveInt | None = None
    rounds: PositiveInt = 60

    def learn(self, rows: Floats, held_out: Floats) -> Learned:
        random = np.random.default_rng(self.seed)
        layers = self._drawn(rows.shape[1], random)
        training = (layers, OPTIMISER.init(layers))
        progress = Progress()
        for _ in range(self.rounds):
            training, error = _train_round(training, drawn_batches(rows, BATCH, random))
            held_out_error = in_batches(_errors, training[0], held_out).mean()
            progress.record(training[0], held_out_error, training_error=error)
            if progress.stalled:
                break
        return Learned(progress.best, progress.metrics)

    def scorer(self, arrays: Arrays) -> Scorer:
        like = self._drawn(1, np.random.default_rng(self.seed))
        return partial(in_batches, _errors, from_arrays(like, arrays))

    def as_distance(self, scores: Floats) -> Floats:
        return np.sqrt(scores)

    def _drawn(self, columns: int, random: np.random.Generator) -> Layers:
        bottleneck = self.bottleneck or max(1, min(columns, self.hidden) // 2)
        widths = [columns, self.hidden, bottleneck, self.hidden, columns]
        return [Dense.drawn(inputs, outputs, random) for inputs, outputs in pairwise(widths)]


@jax.jit
def _errors(layers: Layers, rows: jax.Array) -> jax.Array:
    values = rows
    for layer in layers[:-1]:
        values = jnp.tanh(layer(values))
    return ((layers[-1](values) - rows) ** 2).mean(axis=1)


@jax.jit
def _train_round(training: Training, batches: jax.Array) -> tuple[Training, jax.Array]:
    def step(training: Training, batch: jax.Array) -> tuple[Training, jax.Array]:
        layers, state = training
        error, gradient = jax.value_and_grad(lambda one: _errors(one, batch).mean())(layers)
        updates, state = OPTIMISER.update(gradient, state)
        return (eqx.apply_updates(layers, updates), state), error

    training, errors = jax.lax.scan(step, training, batches)
    return training, errors.mean()
