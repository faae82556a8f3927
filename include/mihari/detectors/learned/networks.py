"""Trains and runs networks on fixed shapes, so that JAX compiles once for each width of row.

Training runs in rounds, each a fixed number of fixed-size batches.
Random numbers come from NumPy, because JAX would compile its generator anew for every shape.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self, TypeVar

import equinox as eqx
import jax
import numpy as np
import optax

from mihari.detectors.learned.algorithm import Arrays, Floats, Learned

Network = TypeVar("Network")

STEPS_PER_ROUND = 50
SCORING_BATCH = 256


class Dense(eqx.Module):
    weight: jax.Array
    bias: jax.Array

    @classmethod
    def drawn(cls, inputs: int, outputs: int, random: np.random.Generator) -> Self:
        return cls(drawn_weights((inputs, outputs), random), on_device(np.zeros(outputs)))

    def __call__(self, rows: jax.Array) -> jax.Array:
        return rows @ self.weight + self.bias


def on_device(values: Floats) -> jax.Array:
    array: jax.Array = jax.device_put(values.astype(np.float32))
    return array


def drawn_weights(shape: tuple[int, ...], random: np.random.Generator) -> jax.Array:
    """Draw starting weights that keep the variance of their input. The last axis is the output."""
    return on_device(random.normal(0, np.prod(shape[:-1]) ** -0.5, shape))


def drawn_batches(rows: Floats, size: int, random: np.random.Generator) -> Floats:
    """Draw one round's batches with replacement, so their shape is the same for any sample."""
    return rows[random.integers(len(rows), size=(STEPS_PER_ROUND, size))].astype(np.float32)


def in_batches(
    function: Callable[[Network, jax.Array], jax.Array], network: Network, rows: Floats
) -> Floats:
    """Apply a compiled function to any number of rows, padded to whole batches."""
    padding = np.zeros((-len(rows) % SCORING_BATCH, *rows.shape[1:]))
    padded = np.concatenate([rows, padding], dtype=np.float32)
    batches = padded.reshape(-1, SCORING_BATCH, *rows.shape[1:])
    results = [np.asarray(function(network, batch)) for batch in batches]
    return np.concatenate(results, dtype=float)[: len(rows)]


def to_arrays(network: Any) -> Arrays:
    return {f"leaf{n}": np.asarray(leaf) for n, leaf in enumerate(jax.tree.leaves(network))}


def from_arrays(like: Network, arrays: Arrays) -> Network:
    """Build a network with the structure of `like` and the stored weights."""
    structure = jax.tree.structure(like)
    leaves = [on_device(arrays[f"leaf{n}"]) for n in range(structure.num_leaves)]  # type: ignore[attr-defined]
    network: Network = jax.tree.unflatten(structure, leaves)
    return network


class Progress:
    """Records learning curves, and the weights of the round with the lowest held-out error."""

    def __init__(self) -> None:
        self._curves: dict[str, list[float]] = {}
        self._best_round = 0
        self.best: Arrays = {}

    def record(self, network: Any, held_out_error: float, **losses: Any) -> None:
        for name, figure in {"held_out_error": held_out_error, **losses}.items():
            self._curves.setdefault(name, []).append(float(f"{float(figure):.5g}"))
        errors = self._curves["held_out_error"]
        if not self.best or errors[-1] < errors[self._best_round - 1]:
            self._best_round = len(errors)
            self.best = to_arrays(network)

    @property
    def rounds_since_best(self) -> int:
        return len(self._curves["held_out_error"]) - self._best_round

    @property
    def metrics(self) -> dict[str, Any]:
        return {"best_round": self._best_round, "curves": self._curves}


# Rounds without a lower held-out error before training stops.
PATIENCE = 8
OPTIMISER = optax.adam(3e-3)

# From a network and a batch to what is minimised, and the error to show in the learning curve.
Loss = Callable[[Any, Any], tuple[jax.Array, jax.Array]]
Training = tuple[Any, optax.OptState]


def descend(
    network: Network,
    loss: Loss,
    rounds: Iterable[Any],
    errors: Callable[[Network, jax.Array], jax.Array],
    held_out: Floats,
) -> Learned:
    """Train on each round's batches, and keep the network with the lowest held-out `errors`."""
    training = (network, jax.jit(OPTIMISER.init)(network))
    progress = Progress()
    for batches in rounds:
        training, error = _train_round(loss, training, batches)
        held_out_error = in_batches(errors, training[0], held_out).mean()
        progress.record(training[0], held_out_error, training_error=error)
        if progress.rounds_since_best >= PATIENCE:
            break
    return Learned(progress.best, progress.metrics)


@partial(jax.jit, static_argnames="loss")
def _train_round(loss: Loss, training: Training, batches: Any) -> tuple[Training, jax.Array]:
    def step(training: Training, batch: Any) -> tuple[Training, jax.Array]:
        network, state = training
        gradient, error = jax.grad(loss, has_aux=True)(network, batch)
        updates, state = OPTIMISER.update(gradient, state)
        return (eqx.apply_updates(network, updates), state), error

    training, errors = jax.lax.scan(step, training, batches)
    return training, errors.mean()
