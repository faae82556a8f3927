"""Train the sequence detector on simulated data, and write its weights: `make pretrain`."""

import sys
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import optax

from mihari.config.kinds import KindName
from mihari.detectors.pretrained import network
from mihari.detectors.pretrained.network import Array, Weights
from mihari.detectors.pretrained.sequence import RARE, weights_file
from mihari.kinds.spec import kind_of
from mihari.training.simulated_examples import SIMULATORS, Examples, simulate_examples

_BATCHES = 18_000
_BATCH_SIZE = 512
_REPORT_EVERY = 2000
_HELD_OUT_LOTS = 10
# Simulating takes longer than training, so each lot of accounts is drawn from for a while.
_ACCOUNTS_PER_LOT = 80
_LOTS_KEPT = 16
_LOTS_IN_BATCH = 4
_BATCHES_PER_LOT = 120


def pretrain(kind: KindName, batches: int, seed: int, held_out: int = _HELD_OUT_LOTS) -> Weights:
    """Train the network, and shift its score so that 1 in 100 simulated healthy days is rare."""
    rng = np.random.default_rng(seed)
    unseen = simulate_examples(kind, held_out * _ACCOUNTS_PER_LOT, rng)
    shapes = network.weight_shapes(unseen.windows.shape[1], len(kind_of(kind).faults) + 1)
    weights: Weights = {name: _drawn(shape, rng) for name, shape in shapes.items()}
    schedule = optax.warmup_cosine_decay_schedule(0, 4e-3, batches // 20, batches)
    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=0.2))

    @jax.jit
    def step(weights: Weights, state: optax.OptState, batch: Examples) -> tuple[Array, ...]:
        loss, gradient = jax.value_and_grad(_loss)(weights, batch)
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state, loss

    state = optimiser.init(weights)
    losses: deque[float] = deque(maxlen=_REPORT_EVERY)
    for number, batch in enumerate(islice(_batches(kind, rng), batches), start=1):
        weights, state, loss = step(weights, state, batch)
        losses.append(float(loss))
        if number % _REPORT_EVERY == 0:
            print(f"{kind}, batch {number} of {batches}: loss {np.mean(losses):.4f}", flush=True)

    weights = {name: np.array(array) for name, array in weights.items()}
    scores = network.fault_log_odds(weights, unseen.windows[unseen.label == 0])
    return network.shifted(weights, RARE - np.quantile(scores, 0.99))


def _drawn(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draw a matrix that keeps the variance of its input. A bias starts at zero."""
    spread = shape[0] ** -0.5 if len(shape) > 1 else 0
    return rng.normal(0, spread, shape).astype(np.float32)


def _batches(kind: KindName, rng: np.random.Generator) -> Iterator[Examples]:
    lots: deque[Examples] = deque(maxlen=_LOTS_KEPT)
    while True:
        lots.append(simulate_examples(kind, _ACCOUNTS_PER_LOT, rng))
        for _ in range(_BATCHES_PER_LOT):
            parts = [_sample(lots[n], rng) for n in rng.integers(len(lots), size=_LOTS_IN_BATCH)]
            yield Examples._make(map(np.concatenate, zip(*parts, strict=True)))


def _sample(lot: Examples, rng: np.random.Generator) -> Examples:
    rows = rng.integers(len(lot.label), size=_BATCH_SIZE // _LOTS_IN_BATCH)
    return Examples(lot.windows[rows], lot.label[rows], lot.weight[rows])


def _loss(weights: Weights, batch: Examples) -> Array:
    logits = network.logits(weights, batch.windows, jnp)
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.label)
    return (losses * batch.weight).sum() / batch.weight.sum()


if __name__ == "__main__":
    for name in sys.argv[1:] or SIMULATORS:
        np.savez(weights_file(name), **pretrain(cast(KindName, name), _BATCHES, seed=0))
