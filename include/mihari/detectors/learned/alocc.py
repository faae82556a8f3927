"""ALOCC, the adversarially learned one-class classifier (Sabokrou et al., CVPR 2018)."""

from functools import partial
from typing import Literal, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from pydantic import PositiveFloat, PositiveInt

from mihari.detectors.learned.algorithm import Algorithm, Arrays, Floats, Learned, Scorer
from mihari.detectors.learned.alocc_networks import Discriminator, Moments, Rebuilder
from mihari.detectors.learned.networks import (
    Progress,
    drawn_batches,
    from_arrays,
    in_batches,
    on_device,
)

BATCH = 32
AVERAGING = 0.02
OPTIMISER = optax.adam(1e-3, b1=0.5)


class Pair(eqx.Module):
    rebuilder: Rebuilder
    moments: Moments
    discriminator: Discriminator


class Training(NamedTuple):
    pair: Pair
    average: Pair
    rebuilder_state: optax.OptState
    discriminator_state: optax.OptState


class Alocc(Algorithm):
    judge: Literal["rebuilt", "input"] = "rebuilt"
    noise: PositiveFloat = 1.0
    reconstruction_weight: PositiveFloat = 1.0
    rounds: PositiveInt = 12

    def arranged(self, images: Floats) -> Floats:
        return images

    def learn(self, rows: Floats, held_out: Floats) -> Learned:
        random = np.random.default_rng(self.seed)
        training = _started(_drawn(rows.shape[1:], random))
        progress = Progress("held_out_error")
        for _ in range(self.rounds):
            clean = drawn_batches(rows, BATCH, random)
            noise = on_device(self.noise * random.standard_normal(clean.shape, np.float32))
            training, losses = _train_round(training, clean, noise, self.reconstruction_weight)
            error = ((in_batches(_rebuilt, training.average, held_out) - held_out) ** 2).mean()
            progress.record(training.average, **losses, held_out_error=error)
        return Learned(progress.best | {"shape": np.array(rows.shape[1:], float)}, progress.metrics)

    def scorer(self, arrays: Arrays) -> Scorer:
        like = _drawn(tuple(map(int, arrays["shape"])), np.random.default_rng(self.seed))
        return partial(self._scores, from_arrays(like, arrays))

    def as_distance(self, scores: Floats) -> Floats:
        return np.sqrt(scores)

    def _scores(self, pair: Pair, images: Floats) -> Floats:
        judged = in_batches(_rebuilt, pair, images) if self.judge == "rebuilt" else images
        return in_batches(_doubt, pair, judged)


def _drawn(shape: tuple[int, ...], random: np.random.Generator) -> Pair:
    rebuilder = Rebuilder.drawn(shape, random)
    moments = [(block.shift, block.gain) for block in [*rebuilder.encoder, *rebuilder.decoder]]
    return Pair(rebuilder, moments, Discriminator.drawn(shape, random))


@jax.jit
def _started(pair: Pair) -> Training:
    return Training(pair, pair, OPTIMISER.init(pair.rebuilder), OPTIMISER.init(pair.discriminator))


@jax.jit
def _rebuilt(pair: Pair, images: jax.Array) -> jax.Array:
    return pair.rebuilder(images, pair.moments)[0]


@jax.jit
def _doubt(pair: Pair, images: jax.Array) -> jax.Array:
    """−log D, from the logit, so that it does not saturate."""
    return jax.nn.softplus(-pair.discriminator(images))


def _step(
    weight: float, training: Training, batch: tuple[jax.Array, jax.Array]
) -> tuple[Training, dict[str, jax.Array]]:
    (clean, noise), pair = batch, training.pair

    def rebuilder_loss(rebuilder: Rebuilder) -> tuple[jax.Array, tuple[jax.Array, Moments]]:
        rebuilt, moments = rebuilder(clean + noise, None)
        loss = _doubt(pair, rebuilt).mean() + weight * ((rebuilt - clean) ** 2).mean()
        return loss, (rebuilt, moments)

    def discriminator_loss(discriminator: Discriminator, rebuilt: jax.Array) -> jax.Array:
        real, fake = discriminator(clean), discriminator(rebuilt)
        return (jax.nn.softplus(-real) + jax.nn.softplus(fake)).mean()

    (r_loss, (rebuilt, moments)), r_gradient = jax.value_and_grad(rebuilder_loss, has_aux=True)(
        pair.rebuilder
    )
    d_loss, d_gradient = jax.value_and_grad(discriminator_loss)(pair.discriminator, rebuilt)
    r_updates, r_state = OPTIMISER.update(r_gradient, training.rebuilder_state)
    d_updates, d_state = OPTIMISER.update(d_gradient, training.discriminator_state)
    moved = Pair(
        eqx.apply_updates(pair.rebuilder, r_updates),
        moments,
        eqx.apply_updates(pair.discriminator, d_updates),
    )
    average = optax.incremental_update(moved, training.average, AVERAGING)
    losses = {"rebuilder_loss": r_loss, "discriminator_loss": d_loss}
    return Training(moved, average, r_state, d_state), losses


@jax.jit
def _train_round(
    training: Training, clean: jax.Array, noise: jax.Array, weight: float
) -> tuple[Training, dict[str, jax.Array]]:
    training, losses = jax.lax.scan(partial(_step, weight), training, (clean, noise))
    return training, {name: values.mean() for name, values in losses.items()}
