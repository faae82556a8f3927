"""Gradient descent with early stopping, for the autoencoder and the RBM."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import optax

from mihari.detectors.learned.algorithm import Floats, Learned
from mihari.detectors.learned.networks import Network, Progress, in_batches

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
    training, progress = (network, jax.jit(OPTIMISER.init)(network)), Progress()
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
